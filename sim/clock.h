// Takes a Verilated design through one clock cycle.
#pragma once

#include "Vtop.h"
#include "verilated.h"

// The passes that Vtop::eval() makes, as the pinned Verilator names them.
__attribute__((weak)) bool Vtop___024root___eval_ico(Vtop___024root*, CData first_iteration);
__attribute__((weak)) bool Vtop___024root___eval_act(Vtop___024root*);
__attribute__((weak)) bool Vtop___024root___eval_nba(Vtop___024root*);

// eval() without its locks and empty regions, which take a fifth of the time.
inline void evaluate(Vtop& top) {
  if (!Vtop___024root___eval_ico || !Vtop___024root___eval_act || !Vtop___024root___eval_nba) return top.eval();
  for (bool first = true; Vtop___024root___eval_ico(top.rootp, first);) first = false;
  do {
    while (Vtop___024root___eval_act(top.rootp)) continue;
  } while (Vtop___024root___eval_nba(top.rootp));
}

// top.eval() must have run once before.
inline void clock_once(Vtop& top) {
  top.clk_i = 0;
  evaluate(top);
  top.clk_i = 1;
  evaluate(top);
}
