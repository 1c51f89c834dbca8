// The fixed-point arithmetic of hwres, which the firmware and exported models share.
//
// `bits` is the word width: 12, 16 or 18. Pass a constant, and every shift and limit folds away.
// Nothing here depends on the width of int.
#ifndef HWRES_ARITHMETIC_H
#define HWRES_ARITHMETIC_H

#include <stdint.h>

// C99 leaves this to the compiler, so a compiler that chooses otherwise is stopped here.
typedef char hwres_right_shift_keeps_the_sign[(INT64_C(-3) >> 1) == -2 && (INT32_C(-3) >> 1) == -2 ? 1 : -1];

// The largest value of a word, which stands for 1.0 in states, inputs and outputs.
static inline int32_t hwres_one(int bits) { return (INT32_C(1) << (bits - 1)) - 1; }

// value / 2^shift, with halves rounded up.
static inline int64_t hwres_round(int64_t value, int shift) {
  return (value + (INT64_C(1) << (shift - 1))) >> shift;
}

static inline int32_t hwres_saturate(int64_t value, int bits) {
  const int32_t one = hwres_one(bits);
  return value > one ? one : value < -one ? -one : (int32_t)value;
}

// The size of tanh's argument, below 8.0, for a neuron's exact sum of products.
static inline int32_t hwres_magnitude(int64_t sum, int bits) {
  const int32_t argument = hwres_saturate(hwres_round(sum, bits - 3), bits + 3);
  return argument < 0 ? -argument : argument;
}

// Which of the tanh table's 256 entries that sum needs.
static inline uint8_t hwres_segment(int64_t sum, int bits) {
  return (uint8_t)(hwres_magnitude(sum, bits) >> (bits - 6));
}

// A neuron's new state. `entry` is its segment's {slope, base}, and the base has bits - 1 bits.
static inline int32_t hwres_neuron(int64_t sum, uint32_t entry, int32_t old, int32_t leak, int bits) {
  const int32_t base = (int32_t)entry & hwres_one(bits), slope = (int32_t)(entry >> (bits - 1));
  const int32_t along = hwres_magnitude(sum, bits) & hwres_one(bits - 5);
  const int32_t height = hwres_saturate(base + hwres_round(slope * along, bits - 6), bits);
  const int32_t gap = (sum < 0 ? -height : height) - old;
  return hwres_saturate(old + hwres_round((int64_t)leak * gap, bits - 2), bits);
}

// A readout's exact sum without its low bits - 1 bits, which cannot change how it rounds.
static inline int64_t hwres_carry(int64_t sum, int bits) { return sum >> (bits - 1); }

// An output, from a sum that has been through hwres_carry.
static inline int32_t hwres_output(int64_t carried, int bits) {
  return hwres_saturate(hwres_round(carried, bits / 2), bits);
}

#endif
