// Runs one fault, and stops as soon as the rest of its window is known without the RTL.
//
// Two comparisons with the fault-free run can tell. In step, cycle for cycle: if only alarms and memory
// words differ, nothing else will until one of those words is read. Between steps, whatever their timing:
// once a whole step has run with sound control, only memories and settings can still hold damage.
#pragma once

#include <functional>

#include "reference.h"

// A bit to spoil once, or in every cycle if `held`. As Poke in hwres/campaign/damage.py.
struct Poke {
  int64_t site, word, bit, kind, held;
};

// As Method in hwres/campaign/simulation.py.
enum Method : int64_t {
  kRestart,   // from step 0 to the window's end
  kThrough,   // from a checkpoint to the window's end
  kEqual,     // until every bit is as in the fault-free run: this assumes nothing about the design
  kConverge,  // until the roles of the bits that differ say that they no longer matter
  kHandOver,  // or that the golden model can go on
};

// As _Order in hwres/campaign/simulation.py.
struct Order {
  int64_t method, cycle, horizon, last_request, seed;
  int64_t unchecked;  // memories have no check bits, so reading a bad word raises no alarm
};

// What the golden model needs to go on from the start of `step`, or a step of -1.
struct HandOver {
  static constexpr size_t kMostPatches = 8;
  int64_t step, patches;
  Difference patch[kMostPatches];  // of the model's memories
};

// The words of every state memory, then every setting.
inline void carry(const Board& board, int64_t* words) {
  for (const Role role : {kState, kSetting}) {
    for (size_t i = 0; i < board.sites.size(); ++i) {
      for (int word = 0; board.roles[i] == role && word < board.sites[i].words; ++word) {
        *words++ = int64_t(word_of(board.sites[i], word));
      }
    }
  }
}

class Trial {
 public:
  int64_t simulated = 0;  // cycles

  Trial(Board& board, const Workload& work, const Reference& reference, const Order& order, Judge& judge,
        HandOver& hand_over, int64_t* carried)
      : board_(board), work_(work), reference_(reference), order_(order), judge_(judge), hand_over_(hand_over),
        carried_(carried), end_(reference.requests[order.last_request + 1]) {}

  void add(const Poke& poke) {
    const BitFault fault(board_.sites[poke.site], poke.word, poke.bit, poke.kind, order_.seed);
    (poke.held ? held_ : once_).push_back(fault);
    // Nothing rewrites the model, so a stuck bit in it is just a word that differs.
    restless_ |= poke.held && (poke.kind == kIntermittent || board_.roles[poke.site] != kModel);
  }

  // `watch` is called in every cycle, before the clock edge.
  template <class Watch>
  void run(size_t first, Watch watch) {
    hand_over_.step = hand_over_.patches = 0;
    go_to(first, 0);
    for (;; ++simulated) {
      if (host_.cycle >= order_.cycle) {
        spoil();
        if (host_.request > order_.last_request) return finish();
        if (order_.method >= kEqual && !restless_ && host_.cycle > order_.cycle && decided()) break;
      }
      watch(host_.cycle);
      const int64_t alarms = board_.top.alarms_o, cycle = host_.cycle;
      host_.serve(board_.top, work_, judge_);
      if (alarms && !judge_.alarms) judge_.alarm_step = host_.begun - 1, judge_.alarm_cycles = cycle - order_.cycle;
      judge_.alarms |= alarms;
      if (judge_.hang) return finish();
      board_.tick();
    }
    judge_.latent |= !held_.empty();
    hand_over_.step = handing_ ? offered_ : -1;
  }

 private:
  static constexpr unsigned kAlarms = 1 << kAlarm;

  Board& board_;
  const Workload& work_;
  const Reference& reference_;
  const Order& order_;
  Judge& judge_;
  HandOver& hand_over_;
  int64_t* carried_;
  const size_t end_;  // the checkpoint at which the window's last request is over

  Host host_;
  std::vector<BitFault> once_, held_;
  std::vector<Difference> differences_;
  size_t upcoming_ = 0;    // the next checkpoint to compare with, while in step
  int64_t sound_ = -2;     // the last step that began with sound control
  int64_t offered_ = -1;   // the step from which the RTL is not needed, once the frame before it is in
  bool handing_ = false;   // damage is left at that step
  bool restless_ = false;  // the fault goes on changing bits, so no comparison can end its run

  void go_to(size_t number, unsigned except) {
    reference_.restore(board_, number, except);
    for (const Difference& each : differences_) {
      const Site& site = board_.sites[each.site];
      std::memcpy(site.byte(each.word, 0), &each.value, site.stride);
    }
    settle(board_.top);
    host_ = reference_.checkpoints[number].host;
    upcoming_ = number + 1;
    sound_ = -2;
    offered_ = -1;
  }

  void spoil() {
    bool changed = !once_.empty();
    for (BitFault& fault : once_) fault.apply();
    once_.clear();
    for (BitFault& fault : held_) {
      const uint8_t before = *fault.byte;
      fault.apply();
      changed |= before != *fault.byte;
    }
    if (changed) settle(board_.top);
  }

  void finish() {
    hand_over_.step = -1;
    if (judge_.hang) host_.pass(std::max(host_.next, judge_.horizon), judge_);
    reference_.compare_memories(board_, end_, differences_);
    const unsigned roles = board_.differing_roles(reference_.checkpoints[end_].registers);
    judge_.latent = judge_.hang || !held_.empty() || roles & (1 << kControl | 1 << kSetting);
    for (const Difference& word : differences_) judge_.latent |= board_.roles[word.site] != kBuffer;
  }

  bool decided() {
    const auto& checkpoints = reference_.checkpoints;
    while (upcoming_ < end_ && checkpoints[upcoming_].host.cycle < host_.cycle) ++upcoming_;
    if (upcoming_ < end_ && checkpoints[upcoming_].host.cycle == host_.cycle && decided_in_step(upcoming_)) return true;
    if (order_.method == kEqual) return false;
    if (host_.step_begins(board_.top)) compare_between_steps();
    return offered_ >= 0 && host_.next == offered_;
  }

  std::pair<Access, size_t> next_access(const Difference& word, size_t from) const {
    return reference_.next_access(word.site - board_.registers, word.word, from, end_);
  }

  // May instead skip ahead, to where the fault-free run next reads a word that differs.
  bool decided_in_step(size_t now) {
    const Checkpoint& same_time = reference_.checkpoints[now];
    const unsigned ignored = order_.method == kEqual ? 0 : kAlarms;
    if (!(host_ == same_time.host) || board_.differing_roles(same_time.registers) & ~ignored) return false;
    if (board_.top.alarms_o & ~judge_.alarms) return false;  // not noted yet
    reference_.compare_memories(board_, now, differences_);
    if (order_.method == kEqual && !(differences_.empty() && held_.empty())) return false;

    size_t read = end_;
    bool lingering = false;
    for (const Difference& word : differences_) {
      if (board_.sites[word.site].stride > int(sizeof word.value)) return false;
      const auto [access, when] = next_access(word, now);
      if (access == kRead) read = std::min(read, when);
      lingering |= access == kUntouched && board_.roles[word.site] != kBuffer;
    }
    if (read == end_) {
      judge_.latent = lingering;
      handing_ = false;
      return true;
    }
    // With no alarm to wait for, the golden model can start with the step that reads the word.
    const int64_t step = reference_.checkpoints[read + 1].host.begun - 1;
    const bool at_once = order_.method == kHandOver && order_.unchecked && step >= 0 && reference_.steps[step] >= now;
    const size_t target = at_once ? reference_.steps[step] : read;
    if (target > now) {
      const auto overwritten = [&](const Difference& word) { return next_access(word, now).second < target; };
      differences_.erase(std::remove_if(differences_.begin(), differences_.end(), overwritten), differences_.end());
      go_to(target, kAlarms);
    }
    if (!at_once || !within_golden_model(target)) return false;
    offer(step, 0);
    return offered_ >= 0;
  }

  void compare_between_steps() {
    const int64_t step = host_.begun;
    offered_ = -1;
    if (step >= work_.stop(order_.last_request)) return;
    const size_t number = reference_.steps[step];
    const Checkpoint& same_step = reference_.checkpoints[number];
    if (host_.request != same_step.host.request) return;
    const unsigned roles = board_.differing_roles(same_step.registers);
    if (roles & (1 << kControl | 1 << kIntake)) return;
    reference_.compare_memories(board_, number, differences_);
    if (!within_golden_model(number)) return;
    if (sound_ == step - 1) offer(step, roles);
    sound_ = step;
  }

  // Whether all that differs is in the golden model's memories, or will never be read.
  bool within_golden_model(size_t now) const {
    return std::all_of(differences_.begin(), differences_.end(), [&](const Difference& word) {
      const Role role = board_.roles[word.site];
      return role == kState || role == kModel || (role == kBuffer && next_access(word, now).first != kRead);
    });
  }

  void offer(int64_t step, unsigned roles) {
    handing_ = roles & 1 << kSetting;
    size_t patches = 0;
    for (const Difference& word : differences_) {
      handing_ |= board_.roles[word.site] != kBuffer;
      if (board_.roles[word.site] != kModel) continue;
      if (patches == HandOver::kMostPatches) return;
      hand_over_.patch[patches++] = word;
    }
    if (handing_ && order_.method != kHandOver) return;
    if (handing_) carry(board_, carried_);
    hand_over_.patches = int64_t(patches);
    offered_ = step;
  }
};
