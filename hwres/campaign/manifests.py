"""What a campaign's folder records of how its results came about."""

import platform
from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version

import msgspec

from hwres.campaign.groups import rtl_groups
from hwres.campaign.options import DEFAULT_FAULTS, Options
from hwres.campaign.simulation import DIVISOR
from hwres.campaign.workers import Worker
from hwres.campaign.workload import Workload
from hwres.device.device import Device
from hwres.records.results import Manifest, Settings
from hwres.toolchain.cache import digest
from hwres.toolchain.tools import verilator

_PARTS, _LARGEST_PART = 32, 4096
# A part is lost if the campaign is killed, so slow engines have small ones.
_SLOW_PARTS = {"restart": 64, "rtl": 512, "cocotb": 16, "device": 64}


def settings(workload: Workload, options: Options, device: Device | None) -> Settings:
    """All that decides the results."""
    sampled = not (options.exhaustive or options.margin)
    hardware = {name: value for name, value in asdict(workload.hardware).items() if name != "build"}
    chosen = {
        "model": workload.model_digest,
        "data": workload.data_digest,
        "steps": workload.steps,
        "rtl": f"{workload.hardware.build:08x}",
        "device_build": f"{device.hardware.build:08x}" if device else None,
        **hardware,
        "divisor_bits": workload.divisor_bits,
        "engine": options.runs_on,
        "faults": (options.faults or DEFAULT_FAULTS) if sampled else None,
        **{name: getattr(options, name) for name in ("margin", "exhaustive", "idle_words", "seed", "window")},
        "tolerance": float(options.tolerance),
        "kinds": list(dict.fromkeys(options.kinds)),
        "sites": sorted(set(options.sites)),
        "trust_rtl": options.trust_rtl,
        "bench": options.bench and digest([options.bench.read_bytes()]),
    }
    return msgspec.convert(chosen, Settings)


def describe(worker: Worker, chosen: Settings, command: str) -> Manifest:
    options, population = worker.options, worker.population
    bits: dict[str, int] = {}
    for pool in population.pools:
        bits[pool.stratum] = max(pool.size, bits.get(pool.stratum, 0))
    design = Counter[str]()
    for group in rtl_groups(worker.simulation, idle_words=True):
        design[group.stratum] += len(group.words) * group.width
    largest = _SLOW_PARTS.get(options.runs_on, _LARGEST_PART)
    smallest = 64 if options.runs_on in ("auto", "model") else 4
    versions = {name: version(name) for name in ("hwres", "numpy", "numba", "cocotb")}
    return Manifest(
        settings=chosen,
        faults=population.count,
        part_size=min(largest, max(smallest, -(-population.count // _PARTS))),
        bits=bits,
        design_bits=dict(design),
        excluded=_excluded(worker, design["memory"]),
        versions={**versions, "Verilator": verilator().version, "Python": platform.python_version()},
        command=command,
        rtl=str(worker.simulation.workload.rtl.folder) if options.rtl else None,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def _excluded(worker: Worker, memory_bits: int) -> list[str]:
    options = worker.options
    excluded = [
        "An FPGA's configuration memory, clock and reset trees, and transients in logic: faults go only into "
        "the RTL's flip-flops and memories.",
        "What a board adds round hwres_top: its PLL, its power-on reset and its LEDs' counter.",
        "Repair by the host, and faults that pile up: each fault is tried alone, in open loop.",
    ]
    if not options.idle_words:
        groups = rtl_groups(worker.simulation, idle_words=False)
        idle = memory_bits - sum(
            len(group.words) * group.width for group in groups if group.stratum == "memory"
        )
        excluded.append(f"{idle:,} memory bits in words that this model and its requests do not use.")
    if "*" not in options.sites:
        excluded.append(f"Sites other than {', '.join(options.sites)}.")
    if options.runs_on in ("model", "device"):
        excluded.append(
            f"What the {options.runs_on} engine cannot reach: flip-flops, the request buffer, "
            f"{'the program, ' * (options.runs_on == 'model')}and any fault in the middle of a step."
        )
    else:
        excluded.append(
            f"Idle time: requests follow one another at once, with {DIVISOR} clock cycles to a bit."
        )
    return excluded
