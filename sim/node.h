// Clocks a Verilated hwres_node and moves bytes through it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "harness.h"

struct Node : Harness {
  int64_t cycle = 0;

  Node() { reset(); }

  void tick() {
    Harness::tick();
    ++cycle;
  }

  void reset() {
    top.rx_valid_i = top.link_bad_i = 0;
    top.tx_ready_i = top.rst_i = 1;
    tick();
    tick();
    top.rst_i = 0;
  }

  // Feeds `in` and fills `out` until the node is idle, `out` is full, or no byte has moved for
  // `patience` cycles. `between` runs before each clock edge.
  // Returns the bytes written, and leaves in `used` the bytes read.
  template <class Between>
  size_t run(const uint8_t* in, size_t size, size_t& used, uint8_t* out, size_t room, uint64_t patience,
             Between between) {
    size_t written = 0;
    used = 0;
    for (uint64_t quiet = 0; quiet < patience && written < room && (used < size || !top.idle_o); ++quiet) {
      between();
      top.rx_valid_i = used < size;
      if (used < size) top.rx_data_i = in[used];
      const bool takes = used < size && top.rx_ready_o;
      used += takes;
      if (top.tx_valid_o) out[written++] = top.tx_data_o;
      if (takes || top.tx_valid_o) quiet = 0;
      tick();
    }
    return written;
  }
};
