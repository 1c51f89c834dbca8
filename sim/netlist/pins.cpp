// The host's side of the serial line to a Verilated hwres_board, for hwres/boards/netlist.py.
#include <cstdint>
#include <deque>

#include "Vtop.h"
#include "verilated.h"

namespace {

constexpr uint8_t kEnd = 0xC0, kEsc = 0xDB;
constexpr int kResetRun = 8, kRestBits = 12;

struct NoisyContext : VerilatedContext {
  NoisyContext() {
    randReset(2);
    randSeed(1);
  }
};

struct Pins {
  NoisyContext context;
  Vtop top{&context};
  int divisor;
  int age = 0;  // cycles since the start bit of the byte that is coming in
  uint8_t octet = 0;
  std::deque<uint8_t> received;

  explicit Pins(int divisor) : divisor(divisor) {
    hold(true, kRestBits);
    // The line is low from configuration until the reset takes hold, which looks like a byte.
    received.clear();
  }

  void tick() {
    top.clk_i = 0;
    top.eval();
    top.clk_i = 1;
    top.eval();
    if (!age && top.tx_o) return;
    const int bit = age / divisor;
    if (age++ % divisor != divisor / 2) return;
    if (bit < 9) {
      octet = octet >> 1 | top.tx_o << 7;
    } else {
      if (top.tx_o) received.push_back(octet);
      age = 0;
    }
  }

  void hold(bool level, int bits) {
    top.rx_i = level;
    for (int cycle = 0; cycle < bits * divisor; ++cycle) tick();
  }

  void send(uint8_t byte) {
    const int framed = 1 << 9 | byte << 1;
    for (int bit = 0; bit < 10; ++bit) hold(framed >> bit & 1, 1);
  }
};

}  // namespace

extern "C" {

Pins* pins_open(int64_t divisor) { return new Pins(divisor); }

void pins_close(Pins* pins) {
  Verilated::threadContextp(&pins->context);
  delete pins;
}

void pins_reset(Pins* pins) {
  pins->send(kEnd);
  for (int i = 0; i < kResetRun; ++i) pins->send(kEsc);
  pins->send(kEnd);
  pins->hold(true, kRestBits);
  pins->received.clear();
}

void pins_write(Pins* pins, const uint8_t* data, int64_t size) {
  for (int64_t i = 0; i < size; ++i) pins->send(data[i]);
}

// Runs until a frame has ended, `out` is full, or no byte has come for `patience` cycles.
int64_t pins_read(Pins* pins, uint8_t* out, int64_t room, int64_t patience) {
  int64_t size = 0;
  while (size < room && !(size && out[size - 1] == kEnd)) {
    for (int quiet = 0; pins->received.empty() && quiet < patience; ++quiet) pins->tick();
    if (pins->received.empty()) break;
    out[size++] = pins->received.front();
    pins->received.pop_front();
  }
  return size;
}

}  // extern "C"
