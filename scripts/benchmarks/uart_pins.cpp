// A USB bridge on the UART pins of a Verilated hwres_top, in the design's own clock cycles, for _pins.py.
#include <cstdint>
#include <deque>

#include "Vtop.h"
#include "clock.h"
#include "verilated.h"

namespace {

constexpr int kFrameBits = 10;  // start, eight of data, stop

struct Arrival {
  uint8_t byte;
  int64_t cycle;  // from which the host can have it
};

// The bridge runs at exactly `baud`, whatever the design's divider makes of it.
struct Bridge {
  VerilatedContext context;
  Vtop top{&context};
  const int64_t hz, baud, latency;
  int64_t cycles = 0, busy_cycles = 0;

  std::deque<uint8_t> to_send;
  int64_t send_phase = 0;  // in bits times hz, since the first byte of `to_send` began
  std::deque<Arrival> received;
  int64_t receive_phase = -1;  // likewise for the incoming byte; negative between bytes
  int sampled = 0, shift = 0;

  Bridge(int64_t divisor, int64_t hz, int64_t baud, int64_t latency) : hz(hz), baud(baud), latency(latency) {
    top.divisor_i = divisor;
    top.rx_i = top.rst_i = 1;
    top.eval();
    for (int cycle = 0; cycle < 4; ++cycle) clock_once(top);
    top.rst_i = 0;
  }

  void tick() {
    drive_rx();
    clock_once(top);
    ++cycles;
    busy_cycles += top.busy_o;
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
    if (top.tx_o) received.push_back({uint8_t(shift >> 1), cycles + latency});
    receive_phase = -1;
  }

  bool has_byte() const { return !received.empty() && received.front().cycle <= cycles; }
};

}  // namespace

extern "C" {

Bridge* bridge_open(int64_t divisor, int64_t hz, int64_t baud, int64_t latency) {
  return new Bridge(divisor, hz, baud, latency);
}

void bridge_close(Bridge* bridge) {
  Verilated::threadContextp(&bridge->context);
  delete bridge;
}

int64_t bridge_cycles(Bridge* bridge) { return bridge->cycles; }

int64_t bridge_busy_cycles(Bridge* bridge) { return bridge->busy_cycles; }

void bridge_wait(Bridge* bridge, int64_t cycles) {
  while (cycles-- > 0) bridge->tick();
}

void bridge_write(Bridge* bridge, const uint8_t* data, int64_t size) {
  bridge->to_send.insert(bridge->to_send.end(), data, data + size);
}

// Runs until the byte `end` has reached the host, `out` is full, or nothing has moved for `patience` cycles.
int64_t bridge_read(Bridge* bridge, uint8_t* out, int64_t room, int64_t end, int64_t patience) {
  int64_t size = 0;
  while (size < room && !(size && out[size - 1] == end)) {
    for (int64_t quiet = 0; !bridge->has_byte() && quiet < patience; quiet += bridge->to_send.empty()) bridge->tick();
    if (!bridge->has_byte()) break;
    out[size++] = bridge->received.front().byte;
    bridge->received.pop_front();
  }
  return size;
}

}  // extern "C"
