// Runs any Verilated design on recorded inputs, with one fault. See hwres/netlist/reference.py.
//
// Usage: Vtop JOB STIMULUS RESULTS. JOB has one command on each line:
//   clock RISING NAME
//   input WIDTH NAME, output WIDTH NAME   in the order of the columns
//   state NAME                            a variable whose bytes follow the outputs in RESULTS
//   flip|hold0|hold1 CYCLE WORD BIT NAME  WORD is -1 in a register; bits count from the least significant
//   waves FROM TO PATH
//   run CYCLES
// STIMULUS and RESULTS have a byte for each bit of each cycle. STIMULUS begins with the inputs before cycle 0.
// RESULTS is not written if the design has no such variable as JOB names.
#include <cstdint>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "Vtop.h"
#include "verilated.h"
#include "verilated_syms.h"
#if VM_TRACE_FST
#include "verilated_fst_c.h"
using WaveFile = VerilatedFstC;
#elif VM_TRACE
#include "verilated_vcd_c.h"
using WaveFile = VerilatedVcdC;
#endif

namespace {

// A waveform shows each cycle as 10 ns, in steps of 1 ps.
constexpr uint64_t kHalfCycle = 5000;

struct BitPlace {
  uint8_t* byte;
  uint8_t mask;

  bool get() const { return *byte & mask; }
  void set(bool value) const { *byte = value ? *byte | mask : *byte & ~mask; }
};

struct Poke {
  std::string verb;
  int64_t cycle;
  BitPlace place;

  // Returns whether the bit changed.
  bool apply(int64_t now) const {
    const bool was = place.get();
    if (verb == "flip" && now == cycle) place.set(!was);
    if (verb != "flip" && now >= cycle) place.set(verb == "hold1");
    return place.get() != was;
  }
};

using Variables = std::map<std::string, const VerilatedVar*>;

// Verilator keeps the backslash and the space of an escaped identifier, and Yosys does not.
std::string unescaped(const std::string& name) {
  std::string plain;
  for (const char letter : name) {
    if (letter != '\\' && letter != ' ') plain += letter;
  }
  return plain;
}

// The ports are in the scope TOP.TOP. All else is in TOP.<top module> or below, and is named from there.
void find_variables(VerilatedContext& context, Variables& ports, Variables& inner) {
  for (const auto& [scope_name, scope] : *context.scopeNameMap()) {
    if (!scope->varsp()) continue;
    const std::string path = scope_name;
    const size_t below_top = path.find('.', path.find('.') + 1);
    const std::string prefix = below_top == std::string::npos ? "" : path.substr(below_top + 1) + ".";
    for (const auto& [name, variable] : *scope->varsp()) {
      (path == "TOP.TOP" ? ports : inner)[unescaped(prefix + name)] = &variable;
    }
  }
}

// Yosys packs the unpacked dimensions of a register or of a word with the rightmost element lowest.
BitPlace locate(const VerilatedVar& variable, int64_t word, int64_t bit) {
  int64_t width = 1;
  for (const VerilatedRange& range : variable.packedRanges()) width *= range.elements();
  int64_t elements = bit / width;
  int64_t stride = variable.entSize();
  int64_t offset = 0;
  for (int dimension = variable.udims() - 1; dimension >= (word >= 0); dimension--) {
    const VerilatedRange& range = variable.unpackedRanges()[dimension];
    const int64_t from_right = elements % range.elements();
    offset += stride * (range.left() >= range.right() ? from_right : range.elements() - 1 - from_right);
    elements /= range.elements();
    stride *= range.elements();
  }
  if (word >= 0) offset += stride * word;
  return {static_cast<uint8_t*>(variable.datap()) + offset + bit % width / 8, uint8_t(1 << bit % width % 8)};
}

struct Job {
  BitPlace clock;
  bool rising;
  std::vector<BitPlace> inputs, outputs;
  std::vector<const VerilatedVar*> state;
  std::vector<Poke> pokes;
  std::string waves;
  int64_t waves_from = 0, waves_to = 0, cycles = 0;
};

// Throws std::out_of_range for a name that the design does not have.
Job read_job(std::istream& text, VerilatedContext& context) {
  Variables ports, inner;
  find_variables(context, ports, inner);
  auto rest_of_line = [&] {
    std::string line;
    std::getline(text >> std::ws, line);
    return line;
  };
  Job job;
  for (std::string verb; text >> verb;) {
    if (verb == "clock") {
      text >> job.rising;
      job.clock = locate(*ports.at(rest_of_line()), -1, 0);
    } else if (verb == "input" || verb == "output") {
      int width;
      text >> width;
      const VerilatedVar& port = *ports.at(rest_of_line());
      for (int bit = 0; bit < width; bit++) {
        (verb == "input" ? job.inputs : job.outputs).push_back(locate(port, -1, bit));
      }
    } else if (verb == "state") {
      job.state.push_back(inner.at(rest_of_line()));
    } else if (verb == "waves") {
      text >> job.waves_from >> job.waves_to;
      job.waves = rest_of_line();
    } else if (verb == "run") {
      text >> job.cycles;
    } else {
      int64_t cycle, word, bit;
      text >> cycle >> word >> bit;
      job.pokes.push_back({verb, cycle, locate(*inner.at(rest_of_line()), word, bit)});
    }
  }
  return job;
}

}  // namespace

int main(int, char** arguments) {
  VerilatedContext context;
  context.traceEverOn(VM_TRACE);
  context.fatalOnError(false);  // a fault may well reach an $error or a $stop
  Vtop top(&context);
  std::ifstream text(arguments[1]), stimulus(arguments[2], std::ios::binary);
  Job job;
  try {
    job = read_job(text, context);
  } catch (const std::out_of_range&) {
    return 0;
  }
#if VM_TRACE
  WaveFile waves;
  top.trace(&waves, 99);
  if (!job.waves.empty()) waves.open(job.waves.c_str());
#endif
  auto dump = [&](int64_t cycle, int half) {
#if VM_TRACE
    if (job.waves_from <= cycle && cycle < job.waves_to) waves.dump((2 * cycle + half) * kHalfCycle);
#endif
  };
  auto apply_inputs = [&] {
    for (const BitPlace& input : job.inputs) input.set(stimulus.get());
    top.eval();
  };

  std::ofstream results(arguments[3], std::ios::binary);
  job.clock.set(!job.rising);
  apply_inputs();
  for (int64_t cycle = 0; cycle < job.cycles; cycle++) {
    apply_inputs();
    bool changed = false;
    for (const Poke& poke : job.pokes) changed |= poke.apply(cycle);
    if (changed) top.eval();
    dump(cycle, 0);
    job.clock.set(!job.rising);
    top.eval();
    dump(cycle, 1);
    for (const BitPlace& output : job.outputs) results.put(output.get());
    job.clock.set(job.rising);
    top.eval();
  }
  for (const VerilatedVar* variable : job.state) {
    results.write(static_cast<const char*>(variable->datap()), variable->totalSize());
  }
#if VM_TRACE
  waves.close();
#endif
  return 0;
}
