// The C interface that hwres/device/transports/simulator.py loads: a node, and faults in its registers.
#include <algorithm>
#include <map>

#include "node.h"
#include "probe.h"

namespace {

struct Pending {
  BitFault fault;
  int64_t tag;
  int64_t delay;  // cycles after the core next becomes busy; negative once the fault has begun
  bool counting;
};

struct Simulator : Node {
  std::vector<Site> sites = find_sites(context);
  std::string listing = describe_sites(sites);
  std::vector<Pending> faults;
  std::multimap<uint64_t, BitFault> flips;  // by the cycle in which they are due

  void inject() {
    bool changed = false;
    for (; !flips.empty() && flips.begin()->first <= cycles; flips.erase(flips.begin())) {
      flips.begin()->second.apply();
      changed = true;
    }
    for (auto each = faults.begin(); each != faults.end();) {
      each->counting |= top.busy_o;
      if (each->delay >= 0 && (!each->counting || each->delay-- > 0)) {
        ++each;
        continue;
      }
      const uint8_t before = *each->fault.byte;
      each->fault.apply();
      changed |= before != *each->fault.byte;
      each = each->fault.kind == kFlip ? faults.erase(each) : each + 1;
    }
    if (changed) settle(top);
  }
};

}  // namespace

extern "C" {

Simulator* hwres_open() { return new Simulator; }

void hwres_close(Simulator* sim) {
  // A model's scopes deregister from the thread's context, which may by now be another model's.
  Verilated::threadContextp(&sim->context);
  delete sim;
}

void hwres_reset(Simulator* sim) { sim->reset(); }

int64_t hwres_cycles(Simulator* sim) { return sim->cycles; }

int64_t hwres_run(Simulator* sim, const uint8_t* in, int64_t size, size_t* used, uint8_t* out, int64_t room,
                  int64_t patience) {
  return sim->run(in, size, *used, out, room, patience, [sim] { sim->inject(); });
}

const char* hwres_sites(Simulator* sim) { return sim->listing.c_str(); }

int64_t hwres_peek(Simulator* sim, int64_t site, int64_t word, int64_t bit) {
  return *sim->sites[site].byte(word, bit) >> bit % 8 & 1;
}

void hwres_inject(Simulator* sim, int64_t site, int64_t word, int64_t bit, int64_t kind, int64_t seed, int64_t delay,
                  int64_t tag) {
  sim->faults.push_back({BitFault(sim->sites[site], word, bit, kind, seed), tag, delay, false});
}

void hwres_flip(Simulator* sim, int64_t site, int64_t word, int64_t bit, int64_t cycle) {
  sim->flips.emplace(cycle, BitFault(sim->sites[site], word, bit, kFlip, 0));
}

void hwres_release(Simulator* sim, int64_t tag) {
  auto& faults = sim->faults;
  faults.erase(std::remove_if(faults.begin(), faults.end(), [tag](const Pending& each) { return each.tag == tag; }),
               faults.end());
}

}  // extern "C"
