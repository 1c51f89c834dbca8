// The C interface that hwres/campaign/simulation.py loads.
#include "trial.h"

#if VM_TRACE_FST
#include "verilated_fst_c.h"
using Waves = VerilatedFstC;
#elif VM_TRACE
#include "verilated_vcd_c.h"
using Waves = VerilatedVcdC;
#endif

namespace {

struct Campaign {
  Board board;
  std::string listing = describe_sites(board.sites);
  Workload work;
  Reference reference;
  std::string waves;  // the file to trace the next trial to, between these cycles
  int64_t waves_from = 0, waves_to = 0;
};

#if VM_TRACE
void run_traced(Campaign& campaign, Trial& trial) {
  Vtop& top = campaign.board.top;
  Waves waves;
  Verilated::threadContextp(&campaign.board.context);
  top.trace(&waves, 99);
  waves.set_time_resolution("ns");
  waves.open(campaign.waves.c_str());
  trial.run(campaign.reference.at_or_before(campaign.waves_from), [&](int64_t cycle) {
    if (cycle < campaign.waves_from || cycle >= campaign.waves_to) return;
    waves.dump(uint64_t(10 * cycle));
    top.clk_i = 0;
    top.eval();
    waves.dump(uint64_t(10 * cycle + 5));
  });
  waves.close();
}
#endif

}  // namespace

extern "C" {

Campaign* campaign_open() { return new Campaign; }

void campaign_close(Campaign* campaign) {
  Verilated::threadContextp(&campaign->board.context);  // see hwres_close in ../shim.cpp
  delete campaign;
}

const char* campaign_sites(Campaign* campaign) { return campaign->listing.c_str(); }

// Sends bytes down the line, and returns the size of the answer. This is how the model is loaded.
int64_t campaign_exchange(Campaign* campaign, const char* in, int64_t size, uint8_t* out, int64_t room,
                          int64_t patience) {
  Vtop& top = campaign->board.top;
  const std::string bytes(in, size);
  Line line{};
  int64_t written = 0;
  for (int64_t settled = 0, silence = 0; settled < kSettled && silence < patience && written < room;) {
    const bool waiting = line.done(bytes);
    top.rx_i = line.send(bytes);
    silence += waiting;
    if (const int byte = line.receive(top.tx_o); byte >= 0) out[written++] = byte, silence = 0;
    settled = waiting && top.idle_o && !line.phase ? settled + 1 : 0;
    campaign->board.tick();
  }
  return written;
}

// Makes the fault-free run. `ends` divides `requests`. Fills `times` (steps, 2) with the cycles in which
// each step's computation begins and is over, and `starts` with those of the requests and of the end.
void campaign_record(Campaign* campaign, const Shape* shape, const uint8_t* roles, const char* requests,
                     const int64_t* ends, const int32_t* expected, Seen* seen, int32_t* errors, int64_t* times,
                     int64_t* starts) {
  Workload& work = campaign->work;
  Reference& reference = campaign->reference;
  static_cast<Shape&>(work) = *shape;
  for (int64_t i = 0, from = 0; i * work.block < work.steps; from = ends[i++]) {
    work.requests.emplace_back(requests + from, ends[i] - from);
  }
  work.expected.assign(expected, expected + work.steps * work.outputs);
  for (size_t i = 0; i < campaign->board.sites.size(); ++i) campaign->board.roles.push_back(Role(roles[i]));
  Judge judge{{}, work.steps, errors};
  reference.record(campaign->board, work, judge);
  judge.hang |= int64_t(reference.steps.size()) != work.steps || reference.rests.size() != reference.steps.size();
  *seen = judge;
  if (judge.hang) return;
  for (int64_t step = 0; step < work.steps; ++step) {
    *times++ = reference.checkpoints[reference.steps[step]].host.cycle;
    *times++ = reference.rests[step];
  }
  for (const size_t number : reference.requests) *starts++ = reference.checkpoints[number].host.cycle;
}

// Runs one fault, and returns the cycles that were simulated for it.
int64_t campaign_trial(Campaign* campaign, const Order* order, const Poke* pokes, int64_t count, Seen* seen,
                       int32_t* errors, HandOver* hand_over, int64_t* carried) {
  Judge judge{{}, order->horizon, errors};
  Trial trial(campaign->board, campaign->work, campaign->reference, *order, judge, *hand_over, carried);
  std::for_each(pokes, pokes + count, [&](const Poke& poke) { trial.add(poke); });
#if VM_TRACE
  run_traced(*campaign, trial);
#else
  trial.run(order->method == kRestart ? 0 : campaign->reference.at_or_before(order->cycle), [](int64_t) {});
#endif
  *seen = judge;
  return trial.simulated;
}

void campaign_trace(Campaign* campaign, const char* path, int64_t from, int64_t to) {
  campaign->waves = path;
  campaign->waves_from = from;
  campaign->waves_to = to;
}

// Puts the board as it is at the fault-free run's last checkpoint up to `cycle`, and fills `carried`.
void campaign_rewind(Campaign* campaign, int64_t cycle, int64_t* carried) {
  campaign->reference.restore(campaign->board, campaign->reference.at_or_before(cycle));
  carry(campaign->board, carried);
}

// Copies a site's bytes, if `out` is not null, and returns how many there are.
int64_t campaign_peek(Campaign* campaign, int64_t site, uint8_t* out) {
  const Site& found = campaign->board.sites[site];
  if (out) std::memcpy(out, found.data, bytes_of(found));
  return int64_t(bytes_of(found));
}

// The Access that a memory word first has between two cycles. `when` gets the checkpoint's cycle before it.
int64_t campaign_access(Campaign* campaign, int64_t site, int64_t word, int64_t from, int64_t to, int64_t* when) {
  const Reference& reference = campaign->reference;
  const auto [access, number] = reference.next_access(site - campaign->board.registers, word,
                                                      reference.at_or_before(from), reference.at_or_before(to));
  *when = reference.checkpoints[number].host.cycle;
  return access;
}

}  // extern "C"
