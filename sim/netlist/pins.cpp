// The host's side of the serial line to a Verilated hwres_chip, as PinsApi in hwres/boards/netlist.py describes it.
#include <cstdint>
#include <deque>

#include "harness.h"
#include "interface.h"

namespace {

constexpr int kRestBits = 12;

struct Pins : Harness {
  int divisor;
  int age = 0;  // cycles since the start bit of the byte that is coming in
  uint8_t octet = 0;
  std::deque<uint8_t> received;

  explicit Pins(int divisor) : Harness(/*random_start=*/true), divisor(divisor) {
    hold(true, kRestBits);
    // The line is low from configuration until the reset takes hold, which looks like a byte.
    received.clear();
  }

  void tick() {
    Harness::tick();
    if (!age && top.tx_o) return;
    const int bit = age / divisor;
    if (age++ % divisor != divisor / 2) return;
    if (bit < 9) {
      octet = octet >> 1 | top.tx_o << 7;
    } else {
      if (top.tx_o) received.push_back(octet);
      age = 0;
    }
  }

  void hold(bool level, int bits) {
    top.rx_i = level;
    for (int cycle = 0; cycle < bits * divisor; ++cycle) tick();
  }

  void reset() {
    write(char(kLinkEnd) + std::string(kLinkResetRun, char(kLinkEsc)) + char(kLinkEnd));
    hold(true, kRestBits);
    received.clear();
  }

  void write(std::string_view data) {
    for (const uint8_t byte : data) {
      const int framed = 1 << 9 | byte << 1;
      for (int bit = 0; bit < 10; ++bit) hold(framed >> bit & 1, 1);
    }
  }

  int64_t read(Span<uint8_t> out, int64_t patience_cycles) {
    int64_t size = 0;
    while (size < out.size && !(size && out[size - 1] == kLinkEnd)) {
      for (int quiet = 0; received.empty() && quiet < patience_cycles; ++quiet) tick();
      if (received.empty()) break;
      out[size++] = received.front();
      received.pop_front();
    }
    return size;
  }
};

}  // namespace

HWRES_EXPORT(Pins)
