"""The compiled `hwres_top` of sim/campaign/, loaded with a workload and holding its fault-free run."""

from enum import IntEnum
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hwres.arrays import Array, Wide
from hwres.campaign.forces import pokes_of
from hwres.campaign.naming import check_names
from hwres.campaign.roles import TOP, Role, role_of
from hwres.campaign.verdicts import Observations, Seen
from hwres.campaign.workload import Workload
from hwres.device.device import Device
from hwres.device.sites import Site
from hwres.errors import BadInput, CheckFailed
from hwres.faults.lowering import seed_of
from hwres.faults.sites import SiteMap
from hwres.faults.spec import Fault
from hwres.protocol.table import Alarm, Column
from hwres.protocol.transport import Transport
from hwres.toolchain.cache import digest
from hwres.toolchain.library import Instance
from hwres.toolchain.sources import source_dir
from hwres.toolchain.verilate import shared_library

DIVISOR = 4  # clock cycles in a bit on the line, as in sim/campaign/board.h
_CHECKPOINT_BYTES = 96 << 20
_SHORTEST_INTERVAL = 64
_MOST_PATCHES = 8
_SIGNATURES = {
    "sites": "s",
    "exchange": "ipipii",
    "record": "-ppppppppp",
    "trial": "ippipppp",
    "trace": "-sii",
    "rewind": "-ip",
    "peek": "iip",
    "access": "iiiiip",
}


class Method(IntEnum):
    """How much of a fault's run is simulated; sim/campaign/trial.h explains them."""

    RESTART = 0
    THROUGH = 1
    EQUAL = 2
    CONVERGE = 3
    HAND_OVER = 4


class Access(IntEnum):
    """What first happens to a memory word."""

    UNTOUCHED = 0
    WRITTEN = 1
    READ = 2


class Remains(NamedTuple):
    """The damage that is left as `step` begins."""

    step: int
    carried: Wide  # laid out as `Simulation.carried_at` says
    patches: list[list[int]]  # site, word and value of each model word that differs


class _Shape(NamedTuple):
    steps: int
    block: int
    outputs: int
    bits: int
    patience: int
    babble: int
    interval: int


class _Order(NamedTuple):
    method: int
    cycle: int
    horizon: int
    last_request: int
    seed: int
    unchecked: bool


class Simulation:
    """With `waves`, a suffix such as `.fst`, the design is compiled for `trace`."""

    def __init__(self, workload: Workload, waves: str = "") -> None:
        self.workload = workload
        self.simulated = 0  # clock cycles, over all faults
        self._board = Instance(compiled(workload, waves), "campaign", _SIGNATURES)
        self.sites = SiteMap(Site.listed(self._board.sites()), workload.hardware)
        # The golden model is handed the words of these sites, each from that place on.
        carried = [
            site for role in (Role.STATE, Role.SETTING) for site in self.sites.all if role_of(site) == role
        ]
        *firsts, total = accumulate((site.words for site in carried), initial=0)
        self.carried_at, self._carried = dict(zip(carried, firsts, strict=True)), np.zeros(total, np.int64)
        self._hand_over = np.zeros(2 + 3 * _MOST_PATCHES, np.int64)
        workload.load(Device(_Line(self._board, workload.hardware.longest_silence)))
        # The cycles in which each step's computation begins and is over, and in which each request begins.
        self.begins, self.rests, self.requests = self._record()

    def cycle_of(self, fault: Fault) -> int:
        """A fault that names no cycle comes as soon as the step before it has been computed."""
        if fault.step > self.workload.steps - self.workload.window:
            raise BadInput(f"fault '{fault}' leaves no room for a window of {self.workload.window} steps")
        if fault.cycle is None:
            return int(self.rests[fault.step - 1]) if fault.step else 0
        cycle = int(self.begins[fault.step]) + fault.cycle
        if cycle >= self.requests[-1]:
            raise BadInput(f"fault '{fault}' comes after the last reply")
        return cycle

    def request_at(self, cycle: int) -> int:
        return int(self.requests.searchsorted(cycle, "right")) - 1

    def last_request(self, fault: Fault) -> int:
        """A fault is watched until the request with its window's last step is over."""
        last = (fault.step + self.workload.window - 1) // self.workload.block
        return max(last, self.request_at(self.cycle_of(fault)))

    def span(self, fault: Fault) -> tuple[int, int]:
        """The steps up to which a fault's outputs count, and up to which it is watched."""
        workload = self.workload
        return fault.step + workload.window, min(
            workload.steps, (self.last_request(fault) + 1) * workload.block
        )

    def run(self, fault: Fault, method: Method, into: Observations, number: int) -> Remains | None:
        """Fill a row of `into`. If there are remains, it lacks the steps from theirs on."""
        workload = self.workload
        pokes = pokes_of(fault, workload.image, self.sites)
        order = _Order(
            method,
            self.cycle_of(fault),
            fault.step + workload.window,
            self.last_request(fault),
            seed_of(fault) if fault.kind == "intermittent" else 0,
            workload.hardware.protection == "none",
        )
        into.errors[number] = 0
        arrays = (into.seen[number], into.errors[number], self._hand_over, self._carried)
        self.simulated += self._board.trial(
            _packed(order), _packed(pokes), len(pokes), *map(_address, arrays)
        )
        step, patches = self._hand_over[:2].tolist()
        if step < 0:
            return None
        return Remains(step, self._carried.copy(), self._hand_over[2:].reshape(-1, 3)[:patches].tolist())

    def trace(self, path: Path, cycles: range) -> None:
        """Have the next fault that is run write these cycles to a waveform."""
        self._board.trace(bytes(path), cycles.start, cycles.stop)

    def rewind(self, cycle: int) -> Wide:
        """Go to the fault-free run at one of `begins` or `requests`, and return its carried words."""
        self._board.rewind(int(cycle), _address(self._carried))
        return self._carried.copy()

    def state_in(self, carried: Wide, current: int) -> Wide:
        """The code words (2, cells) of both state buffers, `current` first."""
        return np.asarray(carried[self._cells[::-1] if current & 1 else self._cells])

    def state_before(self, step: int) -> Wide:
        return self.state_in(self.rewind(self.begins[step]), step)

    def state_after(self, stop: int) -> Wide:
        """The fault-free state once the request whose last step is `stop` - 1 is over."""
        return self.state_in(self.rewind(self.requests[-(-stop // self.workload.block)]), stop)

    @cached_property
    def _cells(self) -> Wide:
        places = (self.sites.word_at(Column.RAW, row, 0) for row in range(2 * self.workload.hardware.cells))
        return np.array([self.carried_at[site] + word for site, word in places]).reshape(2, -1)

    def peek(self, site: Site) -> list[int]:
        """A site's words."""
        data = np.zeros(self._board.peek(site.number, None), np.uint8)
        self._board.peek(site.number, _address(data))
        return [int.from_bytes(word.tobytes(), "little") for word in data.reshape(site.words, -1)]

    def next_access(self, site: Site, word: int, first: int, stop: int) -> tuple[Access, int]:
        """What the fault-free run first does with a memory word from step `first` up to `stop`, and when."""
        when = np.zeros(1, np.int64)
        end = self.begins[stop] if stop < len(self.begins) else self.requests[-1]
        access = self._board.access(site.number, word, int(self.begins[first]), int(end), _address(when))
        return Access(access), int(self.begins.searchsorted(when[0], "right")) - 1

    def _record(self) -> tuple[Wide, Wide, Wide]:
        workload, sites = self.workload, self.sites.all
        cycles = workload.steps * (workload.image.cycles + 80 * DIVISOR)
        changing = sum(site.words * max(2, site.width // 6) for site in sites if role_of(site) != Role.MODEL)
        interval = max(_SHORTEST_INTERVAL, cycles * changing // _CHECKPOINT_BYTES)
        model = workload.model
        shape = _Shape(
            workload.steps,
            workload.block,
            model.outputs,
            model.bits,
            workload.patience,
            workload.babble,
            interval,
        )
        seen = Observations(1, model.outputs)
        times, starts = (
            np.zeros((workload.steps, 2), np.int64),
            np.zeros(len(workload.requests) + 1, np.int64),
        )
        filled: list[Array] = [seen.seen, seen.errors, times, starts]
        self._board.record(
            _packed(shape),
            bytes(role_of(site) for site in sites),
            b"".join(workload.requests),
            _packed(np.cumsum([len(request) for request in workload.requests])),
            workload.expected.tobytes(),
            *map(_address, filled),
        )
        if alarms := int(seen.seen[0, Seen.ALARMS]):
            raise CheckFailed(f"with no fault at all, the RTL raises the alarm {Alarm(alarms & 0x7F).name}")
        if seen.seen.any() or seen.errors.any():
            raise CheckFailed(
                "with no fault at all, the RTL does not give the golden outputs; run hwres verify"
            )
        return times[:, 0].copy(), times[:, 1].copy(), starts


def compiled(workload: Workload, waves: str = "") -> Path:
    rtl, sim = workload.rtl, source_dir("sim")
    if rtl.build != workload.hardware.build:
        raise BadInput(f"the RTL in {rtl.folder} is not the one that this campaign began with")
    if not workload.is_stock:
        check_names(rtl, workload.hardware)
    return shared_library(
        TOP,
        [sim / "probe.vlt", sim / "campaign" / "ports.vlt", *rtl.sources, sim / "campaign" / "campaign.cpp"],
        parameters=workload.parameters,
        include_dirs=[rtl.folder],
        # The cache looks only at the headers beside a source.
        defines=[f"HWRES_HEADERS_{digest([sim / 'clock.h', sim / 'probe.h'])}"],
        flags=["--output-split", "0", *([f"--trace-{waves[1:]}", "-CFLAGS", "-O0"] if waves else [])],
    )


class _Line(Transport):
    """The design's UART pins, for loading it as a board would be."""

    def __init__(self, board: Instance, patience: int) -> None:
        self._board, self._patience, self._answer = board, patience, b""

    def write(self, data: bytes) -> None:
        out = np.zeros(1 << 12, np.uint8)
        size = self._board.exchange(data, len(data), _address(out), len(out), self._patience)
        self._answer += out[:size].tobytes()

    def read(self, limit: int) -> bytes:
        data, self._answer = self._answer[:limit], self._answer[limit:]
        return data


def _packed(numbers: Any) -> bytes:
    return np.array(numbers, np.int64).tobytes()


def _address(array: Array) -> int:
    return array.ctypes.data
