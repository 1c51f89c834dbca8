// A node and the faults in it, as NodeApi in hwres/device/transports/simulator.py describes them.
#include "node.h"
#include "probe.h"

class Simulator : Node, public Probe {
 public:
  Simulator() : Probe(static_cast<Harness&>(*this)) {}

  int64_t cycles() const { return cycle; }

  void reset() {
    input_.clear();
    Node::reset();
  }

  void write(std::string_view data) { input_ += data; }

  int64_t read(Span<uint8_t> out, int64_t patience_cycles) {
    size_t used = 0;
    const size_t written = run(reinterpret_cast<const uint8_t*>(input_.data()), input_.size(), used, out.data,
                               out.size, patience_cycles, [this] { inject_due(); });
    // A hung device loses what it is sent, as it would behind a UART.
    input_.erase(0, written ? used : input_.size());
    return written;
  }

  void force(const TimedForce& force) { forces_.add(sites[force.site], force); }

  void force_in_next_step(const TimedForce& force) { before_step_.push_back(force); }

  void release(int64_t tag) {
    const auto tagged = [tag](const TimedForce& force) { return force.tag == tag; };
    before_step_.erase(std::remove_if(before_step_.begin(), before_step_.end(), tagged), before_step_.end());
    forces_.release(tag);
  }

 private:
  std::string input_;
  Forces forces_;
  std::vector<TimedForce> before_step_;  // whose cycles count from when the core next becomes busy

  void inject_due() {
    if (!before_step_.empty() && top.busy_o) {
      for (TimedForce& each : before_step_) {
        each.begin += cycle;
        each.end += cycle;
        force(each);
      }
      before_step_.clear();
    }
    if (forces_.apply(cycle)) settle();
  }
};

HWRES_EXPORT(Simulator)
