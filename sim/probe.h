// Reaches the flip-flops and memories of a Verilated design by name, and spoils their bits.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "Vtop.h"
#include "verilated.h"
#include "verilated_syms.h"

// Verilator's own start-up pass over all combinational logic, under its older and its newer name.
__attribute__((weak)) void Vtop___024root___eval_settle(Vtop___024root*);
__attribute__((weak)) bool Vtop___024root___eval_stl(Vtop___024root*, CData first_iteration);

// Brings the logic in line with flip-flops and memories that were changed from outside.
inline void settle(Vtop& top) {
  if (Vtop___024root___eval_settle) return Vtop___024root___eval_settle(top.rootp);
  for (bool first = true; Vtop___024root___eval_stl(top.rootp, first);) first = false;
}

// A register (one word) or a memory. Words are little-endian, `stride` bytes apart.
struct Site {
  std::string name;  // hierarchical, without the top module
  uint8_t* data;
  int width;
  int words;
  int stride;
  bool memory;

  uint8_t* byte(int word, int bit) const { return data + word * stride + bit / 8; }
};

// Every variable that probe.vlt made public, in a fixed order.
inline std::vector<Site> find_sites(VerilatedContext& context) {
  std::vector<Site> sites;
  for (const auto& [path, scope] : *context.scopeNameMap()) {
    if (!scope->varsp()) continue;
    // A path is TOP.<top module>, then the instances.
    const char* top = std::strchr(path, '.');
    if (!top) continue;
    const char* inner = std::strchr(top + 1, '.');
    const std::string prefix = inner ? std::string(inner + 1) + "." : "";
    for (const auto& [name, variable] : *scope->varsp()) {
      if (variable.isParam()) continue;
      const int stride = variable.entSize();
      int width = 1;
      for (const VerilatedRange& range : variable.packedRanges()) width *= range.elements();
      sites.push_back({prefix + name, static_cast<uint8_t*>(variable.datap()), width,
                       static_cast<int>(variable.totalSize()) / stride, stride, variable.udims() > 0});
    }
  }
  return sites;
}

// One line for each site: name, width, words, and 1 for a memory.
inline std::string describe_sites(const std::vector<Site>& sites) {
  std::string text;
  for (const Site& site : sites) {
    text += site.name + " " + std::to_string(site.width) + " " + std::to_string(site.words) + " " +
            std::to_string(site.memory) + "\n";
  }
  return text;
}

// The order is that of RAW_KINDS in hwres/faults/spec.py.
enum Kind { kFlip, kStuck0, kStuck1, kIntermittent };

// A fault in one bit. Call apply() between clock edges: once for a flip, else in every cycle.
// Then settle().
struct BitFault {
  uint8_t* byte;
  uint8_t mask;
  int kind;
  uint32_t noise;  // an intermittent bit inverts in one cycle of 256, by this xorshift

  BitFault(const Site& site, int word, int bit, int kind, uint32_t seed)
      : byte(site.byte(word, bit)), mask(1 << bit % 8), kind(kind), noise(seed | 1) {}

  void apply() {
    if (kind == kStuck0) {
      *byte &= ~mask;
    } else if (kind == kStuck1) {
      *byte |= mask;
    } else {
      noise ^= noise << 13;
      noise ^= noise >> 17;
      noise ^= noise << 5;
      if (kind == kFlip || noise >> 24 == 0) *byte ^= mask;
    }
  }
};
