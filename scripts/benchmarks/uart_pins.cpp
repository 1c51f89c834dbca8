// A USB bridge on the UART pins of a Verilated hwres_top, in the design's own clock cycles, for _pins.py.
#include <cstdint>
#include <deque>

#include "harness.h"
#include "interface.h"

namespace {

constexpr int kFrameBits = 10;  // start, eight of data, stop

struct Arrival {
  uint8_t byte;
  int64_t cycle;  // from which the host can have it
};

// The bridge runs at exactly `baud`, whatever the design's divider makes of it.
struct Bridge : Harness {
  const int64_t hz, baud, latency;
  int64_t now = 0, busy = 0;

  std::deque<uint8_t> to_send;
  int64_t send_phase = 0;  // in bits times hz, since the first byte of `to_send` began
  std::deque<Arrival> received;
  int64_t receive_phase = -1;  // likewise for the incoming byte; negative between bytes
  int sampled = 0, shift = 0;

  Bridge(int64_t divisor, int64_t hz, int64_t baud, int64_t latency) : hz(hz), baud(baud), latency(latency) {
    top.divisor_i = divisor;
    top.rx_i = top.rst_i = 1;
    for (int cycle = 0; cycle < 4; ++cycle) Harness::tick();
    top.rst_i = 0;
  }

  void tick() {
    drive_rx();
    Harness::tick();
    ++now;
    busy += top.busy_o;
    sample_tx();
  }

  void drive_rx() {
    if (to_send.empty()) {
      top.rx_i = 1;
      send_phase = 0;
      return;
    }
    top.rx_i = (1 << 9 | to_send.front() << 1) >> send_phase / hz & 1;
    send_phase += baud;
    if (send_phase >= kFrameBits * hz) {
      send_phase -= kFrameBits * hz;
      to_send.pop_front();
    }
  }

  void sample_tx() {
    if (receive_phase < 0) {
      if (top.tx_o) return;
      receive_phase = sampled = shift = 0;
    }
    receive_phase += baud;
    if (receive_phase < sampled * hz + hz / 2) return;
    shift |= top.tx_o << sampled++;
    if (sampled < kFrameBits) return;
    if (top.tx_o) received.push_back({uint8_t(shift >> 1), now + latency});
    receive_phase = -1;
  }

  bool has_byte() const { return !received.empty() && received.front().cycle <= now; }

  int64_t cycles() const { return now; }

  int64_t busy_cycles() const { return busy; }

  void wait(int64_t count) {
    while (count-- > 0) tick();
  }

  void write(std::string_view data) { to_send.insert(to_send.end(), data.begin(), data.end()); }

  int64_t read(Span<uint8_t> out, int64_t patience_cycles) {
    int64_t size = 0;
    while (size < out.size && !(size && out[size - 1] == kLinkEnd)) {
      for (int64_t quiet = 0; !has_byte() && quiet < patience_cycles; quiet += to_send.empty()) tick();
      if (!has_byte()) break;
      out[size++] = received.front().byte;
      received.pop_front();
    }
    return size;
  }
};

}  // namespace

HWRES_EXPORT(Bridge)
