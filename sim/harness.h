// The one harness round a Verilated design.
//
// HWRES_WRAPPED is defined when the design is inside the module of hwres/toolchain/wrapper.py.
#pragma once

#include <cstdint>

#include "Vtop.h"
#include "verilated.h"

// Three of the passes that eval() makes, as the pinned Verilator names them. They only save time: with a
// Verilator that lacks them, the harness calls eval().
__attribute__((weak)) bool Vtop___024root___eval_ico(Vtop___024root*, CData first_iteration);
__attribute__((weak)) bool Vtop___024root___eval_act(Vtop___024root*);
__attribute__((weak)) bool Vtop___024root___eval_nba(Vtop___024root*);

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
    evaluate();
#else
    top.clk_i = 0;
    top.eval();
    top.clk_i = 1;
    top.eval();
#endif
  }

#ifdef HWRES_WRAPPED
  // Brings the logic in line with flip-flops and memories that were changed from outside.
  void settle() {
    top.settle_i ^= 1;
    top.eval();
  }
#endif

 private:
  // eval() without its lock and its empty regions, which take a fifth of a cycle's time.
  void evaluate() {
    if (!Vtop___024root___eval_ico || !Vtop___024root___eval_act || !Vtop___024root___eval_nba) return top.eval();
    for (bool first = true; Vtop___024root___eval_ico(top.rootp, first);) first = false;
    do {
      while (Vtop___024root___eval_act(top.rootp)) continue;
    } while (Vtop___024root___eval_nba(top.rootp));
  }
};
