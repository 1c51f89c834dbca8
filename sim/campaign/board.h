// A Verilated hwres_top, and its flip-flops and memories as bytes that can be saved and put back.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "probe.h"

inline uint64_t word_of(const Site& site, int word) {
  uint64_t value = 0;
  std::memcpy(&value, site.byte(word, 0), std::min<int64_t>(site.stride, 8));
  return value;
}

struct Board : Harness, Probe {
  struct Ports {
    const Site *read, *check, *read_address, *write, *write_address;

    bool known() const { return read && check && read_address && write && write_address; }
  };

  const std::vector<Site> variables = sites;  // with the ports that ports.vlt made public
  std::vector<Role> roles;
  std::vector<Ports> ports;  // of each memory; null if it is not in hwres_ram
  int registers = 0;
  size_t register_bytes = 0;

  // Leaves in `sites` the registers, then the memories.
  Board() : Probe(static_cast<Harness&>(*this)) {
    sites.clear();
    for (const Site& each : variables) {
      if (each.name.compare(each.name.size() - 2, 2, "_i") != 0) sites.push_back(each);
    }
    std::stable_partition(sites.begin(), sites.end(), [](const Site& site) { return !site.memory; });
    for (const Site& site : sites) {
      const auto port = [&](const char* name) { return find(site.name.substr(0, site.name.rfind('.') + 1) + name); };
      if (site.memory) {
        ports.push_back({port("read_i"), port("check_i"), port("read_address_i"), port("write_i"),
                         port("write_address_i")});
      } else {
        ++registers;
        register_bytes += site.stride;
      }
    }
    top.divisor_i = kDivisor;
    top.rx_i = 1;
    for (int cycle = 0; cycle < 8; ++cycle) {
      top.rst_i = cycle < 4;
      tick();
    }
  }

  int memories() const { return int(sites.size()) - registers; }
  const Site& memory(int number) const { return sites[registers + number]; }

  void save_registers(std::string& saved) const {
    saved.resize(register_bytes);
    char* at = saved.data();
    for (int i = 0; i < registers; at += sites[i++].stride) std::memcpy(at, sites[i].data, sites[i].stride);
  }

  // Puts back the registers whose role is not in the set `except`. Call settle() afterwards.
  void load_registers(const std::string& saved, unsigned except = 0) {
    const char* at = saved.data();
    for (int i = 0; i < registers; at += sites[i++].stride) {
      if (!(except >> roles[i] & 1)) std::memcpy(sites[i].data, at, sites[i].stride);
    }
  }

  // A bit for each role that has a register which differs from `saved`.
  unsigned differing_roles(const std::string& saved) const {
    unsigned found = 0;
    const char* at = saved.data();
    for (int i = 0; i < registers; at += sites[i++].stride) {
      for (int byte = 0; byte < sites[i].stride; ++byte) found |= (sites[i].data[byte] != uint8_t(at[byte])) << roles[i];
    }
    return found;
  }

 private:
  const Site* find(const std::string& name) const {
    for (const Site& each : variables) {
      if (each.name == name) return &each;
    }
    return nullptr;
  }
};
