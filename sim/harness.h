// The one harness round a Verilated design. It drives the design by eval() alone.
//
// HWRES_WRAPPED is defined when the design is inside the module of hwres/toolchain/wrapper.py.
#pragma once

#include <cstdint>

#include "Vtop.h"
#include "verilated.h"

struct Harness {
  struct Context : VerilatedContext {
    explicit Context(bool random_start) {
      threads(1);
      traceEverOn(VM_TRACE);
      if (random_start) {
        randReset(2);
        randSeed(1);
      }
    }
  };

  Context context;
  Vtop top{&context};

  // With `random_start`, flip-flops and memories begin with seeded noise, as they may on a board.
  explicit Harness(bool random_start = false) : context(random_start) { top.eval(); }

  // A model's scopes deregister from the thread's context, which may by now be another model's.
  ~Harness() { Verilated::threadContextp(&context); }

  // One clock cycle. A waveform needs a clock that stays high between two calls.
  void tick() {
#if defined(HWRES_WRAPPED) && !VM_TRACE
    top.cycle_i ^= 1;
#else
    top.clk_i = 0;
    top.eval();
    top.clk_i = 1;
#endif
    top.eval();
  }

#ifdef HWRES_WRAPPED
  // Brings the logic in line with flip-flops and memories that were changed from outside.
  void settle() {
    top.settle_i ^= 1;
    top.eval();
  }
#endif
};
