// Runs one fault, and stops as soon as the rest of its window is known without the RTL.
//
// Two comparisons with the fault-free run can tell. In step, cycle for cycle: if only alarms and memory
// words differ, nothing else will until one of those words is read. Between steps, whatever their timing:
// once a whole step has run with sound control, only memories and settings can still hold damage.
#pragma once

#include "reference.h"

// Where a trial leaves what the golden model needs to go on.
struct ResidualState {
  HandOver& hand_over;
  Span<WordDifference> patches;  // of the model's memories
  Span<int64_t> carried;
};

// The words of every state memory, then every setting.
inline void carry(const Board& board, int64_t* words) {
  for (const Role role : {kRoleState, kRoleSetting}) {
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

  Trial(Board& board, const Workload& work, const Reference& reference, const TrialConfig& config, Judge& judge,
        const ResidualState& residual)
      : board_(board), work_(work), reference_(reference), config_(config), judge_(judge), residual_(residual),
        end_(reference.requests[config.last_request + 1]), last_event_(config.cycle) {}

  void add(const TimedForce& force) {
    forces_.add(board_.sites[force.site], force);
    last_event_ = std::max(last_event_, force.end == kNever ? force.begin : force.end - 1);
    // Nothing rewrites the model, so a stuck bit in it is just a word that differs.
    const bool is_constant = force.kind != kBitFaultIntermittent && board_.roles[force.site] == kRoleModel;
    persistent_ |= force.end == kNever && !is_constant;
  }

  // `watch` is called in every cycle, before the clock edge.
  template <class Watch>
  void run(size_t first, Watch watch) {
    residual_.hand_over.step = residual_.hand_over.patches = 0;
    go_to(first, 0);
    for (;; ++simulated) {
      if (host_.cycle >= config_.cycle) {
        if (forces_.apply(host_.cycle)) board_.settle();
        if (host_.request > config_.last_request) return finish();
        if (config_.method >= kMethodEqual && !persistent_ && host_.cycle > last_event_ && decided()) break;
      }
      watch(host_.cycle);
      const int64_t alarms = board_.top.alarms_o;
      const int64_t cycle = host_.cycle;
      host_.serve(board_.top, work_, judge_);
      if (alarms && !judge_.alarms) {
        judge_.alarm_step = host_.begun - 1;
        judge_.alarm_cycles = cycle - config_.cycle;
      }
      judge_.alarms |= alarms;
      if (judge_.hang) return finish();
      board_.tick();
    }
    judge_.latent |= config_.lasting;
    residual_.hand_over.step = handing_ ? offered_ : -1;
  }

 private:
  static constexpr unsigned kAlarms = 1 << kRoleAlarm;

  Board& board_;
  const Workload& work_;
  const Reference& reference_;
  const TrialConfig& config_;
  Judge& judge_;
  const ResidualState residual_;
  const size_t end_;  // the checkpoint at which the window's last request is over
  int64_t last_event_;  // the last cycle in which a force begins or ends

  Host host_;
  Forces forces_;
  std::vector<WordDifference> differences_;
  size_t upcoming_ = 0;    // the next checkpoint to compare with, while in step
  int64_t sound_ = -2;     // the last step that began with sound control
  int64_t offered_ = -1;   // the step from which the RTL is not needed, once the frame before it is in
  bool handing_ = false;   // damage is left at that step
  bool persistent_ = false;  // the fault goes on changing bits, so no comparison can end its run

  void go_to(size_t number, unsigned except) {
    reference_.restore(board_, number, except);
    for (const WordDifference& each : differences_) {
      const Site& site = board_.sites[each.site];
      std::memcpy(site.byte(each.word, 0), &each.value, site.stride);
    }
    board_.settle();
    host_ = reference_.checkpoints[number].host;
    upcoming_ = number + 1;
    sound_ = -2;
    offered_ = -1;
  }

  void finish() {
    residual_.hand_over.step = -1;
    if (judge_.hang) host_.pass(std::max(host_.next, judge_.horizon), judge_);
    reference_.compare_memories(board_, end_, differences_);
    const unsigned roles = board_.differing_roles(reference_.checkpoints[end_].registers);
    judge_.latent = judge_.hang || config_.lasting || roles & (1 << kRoleControl | 1 << kRoleSetting);
    for (const WordDifference& word : differences_) judge_.latent |= board_.roles[word.site] != kRoleBuffer;
  }

  bool decided() {
    const auto& checkpoints = reference_.checkpoints;
    while (upcoming_ < end_ && checkpoints[upcoming_].host.cycle < host_.cycle) ++upcoming_;
    if (upcoming_ < end_ && checkpoints[upcoming_].host.cycle == host_.cycle && decided_in_step(upcoming_)) return true;
    if (config_.method == kMethodEqual) return false;
    if (host_.step_begins(board_.top)) compare_between_steps();
    return offered_ >= 0 && host_.next == offered_;
  }

  std::pair<Access, size_t> next_access(const WordDifference& word, size_t from) const {
    return reference_.next_access(word.site - board_.registers, word.word, from, end_);
  }

  // May instead skip ahead, to where the fault-free run next reads a word that differs.
  bool decided_in_step(size_t now) {
    const Checkpoint& same_time = reference_.checkpoints[now];
    const unsigned ignored = config_.method == kMethodEqual ? 0 : kAlarms;
    if (!(host_ == same_time.host) || board_.differing_roles(same_time.registers) & ~ignored) return false;
    if (board_.top.alarms_o & ~judge_.alarms) return false;  // not noted yet
    reference_.compare_memories(board_, now, differences_);
    if (config_.method == kMethodEqual && (!differences_.empty() || config_.lasting)) return false;

    size_t read = end_;
    bool lingering = false;
    for (const WordDifference& word : differences_) {
      if (board_.sites[word.site].stride > int(sizeof word.value)) return false;
      const auto [access, when] = next_access(word, now);
      if (access == kAccessRead) read = std::min(read, when);
      lingering |= access == kAccessUntouched && board_.roles[word.site] != kRoleBuffer;
    }
    if (read == end_) {
      judge_.latent = lingering;
      handing_ = false;
      return true;
    }
    // With no alarm to wait for, the golden model can start with the step that reads the word.
    const int64_t step = reference_.checkpoints[read + 1].host.begun - 1;
    const bool at_once = config_.method == kMethodHandOver && config_.unchecked && step >= 0 && reference_.steps[step] >= now;
    const size_t target = at_once ? reference_.steps[step] : read;
    if (target > now) {
      const auto overwritten = [&](const WordDifference& word) { return next_access(word, now).second < target; };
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
    if (step >= work_.stop(config_.last_request)) return;
    const size_t number = reference_.steps[step];
    const Checkpoint& same_step = reference_.checkpoints[number];
    if (host_.request != same_step.host.request) return;
    const unsigned roles = board_.differing_roles(same_step.registers);
    if (roles & (1 << kRoleControl | 1 << kRoleIntake)) return;
    reference_.compare_memories(board_, number, differences_);
    if (!within_golden_model(number)) return;
    if (sound_ == step - 1) offer(step, roles);
    sound_ = step;
  }

  // Whether all that differs is in the golden model's memories, or will never be read.
  bool within_golden_model(size_t now) const {
    return std::all_of(differences_.begin(), differences_.end(), [&](const WordDifference& word) {
      const Role role = board_.roles[word.site];
      return role == kRoleState || role == kRoleModel || (role == kRoleBuffer && next_access(word, now).first != kAccessRead);
    });
  }

  void offer(int64_t step, unsigned roles) {
    handing_ = roles & 1 << kRoleSetting;
    int64_t patches = 0;
    for (const WordDifference& word : differences_) {
      handing_ |= board_.roles[word.site] != kRoleBuffer;
      if (board_.roles[word.site] != kRoleModel) continue;
      if (patches == residual_.patches.size) return;
      residual_.patches[patches++] = word;
    }
    if (handing_ && config_.method != kMethodHandOver) return;
    if (handing_) carry(board_, residual_.carried.data);
    residual_.hand_over.patches = patches;
    offered_ = step;
  }
};
