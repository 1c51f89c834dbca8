// Reaches the flip-flops and memories of a Verilated design by name, and forces their bits.
//
// interface.h is generated from an interface that extends ProbeApi in hwres/device/probe.py.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "harness.h"
#include "interface.h"
#include "verilated_syms.h"

// A register (one word) or a memory. Words are little-endian, `stride` bytes apart.
struct Site : SiteShape {
  std::string name;  // hierarchical, without the top module
  uint8_t* data;

  uint8_t* byte(int64_t word, int64_t bit) const { return data + word * stride + bit / 8; }
  size_t bytes() const { return words * stride; }
};

class Probe {
 public:
  std::vector<Site> sites;  // every variable that a .vlt file made public, in a fixed order

  explicit Probe(Harness& harness) : harness_(harness) {
    for (const auto& [path, scope] : *harness.context.scopeNameMap()) {
      if (!scope->varsp()) continue;
      for (const auto& [name, variable] : *scope->varsp()) {
        if (variable.isParam()) continue;
        Site site{};
        site.name = below_top(path) + name;
        site.data = static_cast<uint8_t*>(variable.datap());
        site.width = 1;
        for (const VerilatedRange& range : variable.packedRanges()) site.width *= range.elements();
        site.stride = variable.entSize();
        site.words = variable.totalSize() / site.stride;
        site.memory = variable.udims() > 0;
        sites.push_back(site);
      }
    }
  }

  const char* site_names() {
    names_.clear();
    for (const Site& site : sites) names_ += site.name + "\n";
    return names_.c_str();
  }

  void site_shapes(Span<SiteShape> shapes) const { std::copy(sites.begin(), sites.end(), shapes.begin()); }

  void peek(int64_t site, Span<uint8_t> out) const { std::memcpy(out.data, sites[site].data, out.size); }

  // Inverts every flip-flop, which no TMR masks, and looks at the pins with no clock edge in between.
  bool flips_take_effect() {
    const Vtop& top = harness_.top;
    const auto pins = [&top] { return std::make_tuple(top.idle_o, top.busy_o, top.alarms_o); };
    const auto healthy = pins();
    invert_flip_flops();
    const auto faulty = pins();
    invert_flip_flops();
    return faulty != healthy && pins() == healthy;
  }

 private:
  Harness& harness_;
  std::string names_;

  // A scope's path is TOP, the wrapper, the top module, and then the instances.
  static std::string below_top(const char* path) {
    for (int skipped = 0; path && skipped < 3; ++skipped) path = std::strchr(path + 1, '.');
    return path ? std::string(path + 1) + "." : "";
  }

  void invert_flip_flops() {
    for (const Site& site : sites) {
      for (int bit = 0; !site.memory && bit < site.width; ++bit) *site.byte(0, bit) ^= 1 << bit % 8;
    }
    harness_.settle();
  }
};

// Faults in single bits, each of which acts in every clock cycle from its `begin` up to its `end`.
class Forces {
 public:
  void add(const Site& site, const TimedForce& force) {
    const Active active{force, site.byte(force.word, force.bit), uint8_t(1 << force.bit % 8), uint32_t(force.seed | 1)};
    waiting_.emplace(force.begin, active);
    next_ = std::min(next_, force.begin);
  }

  void release(int64_t tag) {
    const auto tagged = [tag](const Active& each) { return each.tag == tag; };
    active_.erase(std::remove_if(active_.begin(), active_.end(), tagged), active_.end());
    for (auto each = waiting_.begin(); each != waiting_.end();) {
      each = tagged(each->second) ? waiting_.erase(each) : std::next(each);
    }
  }

  // Call it between two clock edges. If it returns true, a bit has changed and the design must settle.
  bool apply(int64_t cycle) { return cycle >= next_ && apply_due(cycle); }

 private:
  struct Active : TimedForce {
    uint8_t* byte;
    uint8_t mask;
    uint32_t noise;

    void apply() {
      if (kind == kBitFaultStuck0) {
        *byte &= ~mask;
      } else if (kind == kBitFaultStuck1) {
        *byte |= mask;
      } else if (kind == kBitFaultFlip || recurs()) {
        *byte ^= mask;
      }
    }

    // True in one cycle of 256, by a 32-bit xorshift.
    bool recurs() {
      noise ^= noise << 13;
      noise ^= noise >> 17;
      noise ^= noise << 5;
      return noise >> 24 == 0;
    }
  };

  std::multimap<int64_t, Active> waiting_;  // by `begin`
  std::vector<Active> active_;
  int64_t next_ = kNever;  // the first cycle in which there is anything to do

  bool apply_due(int64_t cycle) {
    for (; !waiting_.empty() && waiting_.begin()->first <= cycle; waiting_.erase(waiting_.begin())) {
      active_.push_back(waiting_.begin()->second);
    }
    bool changed = false;
    for (Active& force : active_) {
      const uint8_t before = *force.byte;
      force.apply();
      changed |= before != *force.byte;
    }
    const auto over = [cycle](const Active& force) { return force.end <= cycle + 1; };
    active_.erase(std::remove_if(active_.begin(), active_.end(), over), active_.end());
    next_ = !active_.empty() ? cycle : waiting_.empty() ? kNever : waiting_.begin()->first;
    return changed;
  }
};
