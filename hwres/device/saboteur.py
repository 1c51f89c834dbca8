"""Puts scheduled faults into a device as the stream reaches them. The controller never sees this list.

Faults in state go into the injector's table, and act in hardware. A stuck word of model memory only
changes when the host writes it, so here every such write is spoilt on its way.
"""

import heapq
import zlib
from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from hwres.arrays import Wide
from hwres.compiler.image import Image
from hwres.device.rtl_faults import RtlFaults
from hwres.device.targets import Target, targets
from hwres.errors import BadInput
from hwres.faults.spec import Fault
from hwres.protocol.codes import encode, signed
from hwres.protocol.driver import Driver
from hwres.protocol.table import Column, Injector, Link, Mode, Op

_STATE_MODES = {"stuck0": Mode.STUCK0, "stuck1": Mode.STUCK1, "intermittent": Mode.INTERMITTENT}
_INTERMITTENT_RATE = 0.25  # of steps, as in the injector

# Does something to the device. It may be called again if the link fails half-way.
_Deed = Callable[[], None]


def seed_of(fault: Fault) -> int:
    """Whatever is random about a fault follows from its spec."""
    return zlib.crc32(str(fault).encode())


class Saboteur:
    """Keeps the schedule, and the faults that have begun and not ended."""

    def __init__(self, driver: Callable[[], Driver], image: Callable[[], Image]) -> None:
        self._driver, self._image = driver, image
        self._rtl = RtlFaults(driver)
        self._faults: list[Fault] = []
        self._schedule: list[tuple[int, int, _Deed]] = []
        self._order = count()
        self._active: dict[Fault, list[Target]] = {}
        self._values: dict[
            Fault, list[int]
        ] = {}  # what an open or noisy weight holds, a word for each target
        self._armed = False
        self._reached = -1

    def add(self, fault: Fault, image: Image | None) -> None:
        if image:
            self._check(fault, image)
        for other in self._faults:
            if _share_an_entry(fault, other) and (fault.kind != other.kind or fault.site == "neuron"):
                raise BadInput(
                    f"faults '{other}' and '{fault}' begin together, and a cell has one kind at a time"
                )
        self._faults.append(fault)
        self._at(fault.step, partial(self._begin, fault))
        if fault.end is not None:
            self._at(fault.end, partial(self._end, fault))

    def check(self, image: Image) -> None:
        """Refuse, before the stream starts, a fault that this model or device has no place for."""
        for fault in self._faults:
            self._check(fault, image)

    def resume(self, position: int, image: Image) -> None:
        """Take up a stream: earlier flips are over, and lasting faults are where `image` put them."""
        self._schedule = [entry for entry in self._schedule if entry[0] >= position]
        heapq.heapify(self._schedule)
        for fault in self._faults:
            if (
                fault.step < position
                and fault.kind != "flip"
                and (fault.end is None or fault.end >= position)
            ):
                self._at(-1, partial(self._begin, fault, image))

    def strike(self, position: int | None) -> int | None:
        """Act on all that is due before stream row `position` (None: no new row), and say when more is."""
        self._reached = max(self._reached, -1 if position is None else position)
        while self._schedule and self._schedule[0][0] <= self._reached:
            self._schedule[0][2]()
            heapq.heappop(self._schedule)  # only now, and a deed schedules only later steps
        return self._schedule[0][0] if self._schedule else None

    def restore(self) -> None:
        """After a connect or a reset: disarm what was left in the injector, and put lasting faults back."""
        self._armed = False
        if any(self._active.values()):
            self._arm()
        elif self._driver().hardware.injector:
            self._driver().write(Column.INJECTOR, Injector.KEY, [0])

    def spoilt(self, column: int, row: int, words: Wide) -> Wide:
        """`words`, as model memory from `row` on will hold them."""
        words = words.copy()
        for fault, places in self._active.items():
            for number, place in enumerate(places):
                at = place.row - row
                if place.column != column or not 0 <= at < len(words):
                    continue
                if fault.kind == "stuck0":
                    words[at] &= ~place.mask
                elif fault.kind == "stuck1":
                    words[at] |= place.mask
                elif fault in self._values:
                    data = words[at] & ~place.mask | self._values[fault][number] & place.mask
                    words[at] = encode(self._driver().hardware, column, data)
        return words

    def _check(self, fault: Fault, image: Image) -> None:
        if fault.in_rtl:
            self._rtl.bits(fault, image)
        elif image.hardware.injector:
            targets(fault, image)
        else:
            raise BadInput(f"fault '{fault}': this device was built without an injector")

    def _at(self, step: int, deed: _Deed) -> None:
        heapq.heappush(self._schedule, (step, next(self._order), deed))

    def _begin(self, fault: Fault, image: Image | None = None) -> None:
        image = image or self._image()
        if fault.in_rtl:
            self._rtl.begin(fault, image, seed_of(fault))
            return
        places = targets(fault, image)
        if not self._armed:
            self._arm()
        if fault.kind == "flip":
            self._flip(places)
            return
        if fault.kind in ("open", "noise"):
            self._values[fault] = _analogue_value(fault, places, image)
        self._active[fault] = places
        self._apply(places)
        if fault.kind == "intermittent" and fault.site != "state":
            self._flicker(fault, np.random.default_rng(seed_of(fault)))

    def _end(self, fault: Fault) -> None:
        self._rtl.end(fault)
        places, memory = self._active.pop(fault, []), self._image().memory
        for place in places:
            if place.column != Column.RAW and place.row < memory.shape[1]:
                self._driver().write(place.column, place.row, [memory[place.column, place.row]], Op.INJECT)
        self._apply(places)

    def _flicker(self, fault: Fault, rng: np.random.Generator) -> None:
        if fault in self._active:
            self._flip(self._active[fault])
            step = self._reached + int(rng.geometric(_INTERMITTENT_RATE))
            self._at(step, partial(self._flicker, fault, rng))

    def _flip(self, places: list[Target]) -> None:
        driver = self._driver()
        for place in places:
            driver.write(
                place.column, place.row, driver.read(place.column, place.row, 1) ^ place.mask, Op.INJECT
            )

    def _apply(self, places: list[Target]) -> None:
        """Bring the injector, and the words themselves, in line with the active faults."""
        driver = self._driver()
        if not self._armed:
            return
        stuck = any(fault.kind.startswith("stuck") and fault.site != "state" for fault in self._active)
        driver.write(Column.INJECTOR, Injector.NO_SCRUB, [int(stuck)])
        for place in places:
            entry = self._entry(place.row) if place.column == Column.RAW else 0
            if place.column == Column.RAW:
                driver.write(Column.FAULTS, place.row, encode(driver.hardware, Column.FAULTS, [entry]))
            if entry >> driver.hardware.code_bits(Column.RAW) <= Mode.STUCK1:
                words = self.spoilt(place.column, place.row, driver.read(place.column, place.row, 1))
                driver.write(place.column, place.row, words, Op.INJECT)

    def _entry(self, cell: int) -> int:
        """The injector's table entry for a cell, without check bits."""
        hardware = self._driver().hardware
        mode, mask, top = Mode.OFF, 0, 1 << (hardware.bits - 1)
        for fault, places in self._active.items():
            if not any((place.column, place.row) == (Column.RAW, cell) for place in places):
                continue
            if fault.kind in _STATE_MODES:
                # Bits stuck the same way add up; a later fault of another kind takes the cell over.
                earlier = mask if mode == _STATE_MODES[fault.kind] else 0
                mode, mask = _STATE_MODES[fault.kind], earlier | places[0].mask
            elif fault.kind == "byzantine":
                mode, mask = Mode.BYZANTINE, seed_of(fault) & places[0].mask
            else:
                mode, mask = Mode.FORCE, {"crash": 0, "low": top, "high": top - 1}[fault.kind]
        return mode << hardware.code_bits(Column.RAW) | mask

    def _arm(self) -> None:
        driver = self._driver()
        driver.write(Column.FAULTS, 0, np.zeros(driver.hardware.cells, np.int64))
        driver.write(Column.INJECTOR, Injector.KEY, [Link.KEY, 0xACE1, 0])
        self._armed = True
        self._apply([place for places in self._active.values() for place in places])


def _share_an_entry(one: Fault, other: Fault) -> bool:
    def in_table(fault: Fault) -> bool:
        return fault.site in ("state", "neuron") and fault.kind != "flip" and not fault.in_rtl

    return in_table(one) and in_table(other) and (one.index, one.step) == (other.index, other.step)


def _analogue_value(fault: Fault, places: list[Target], image: Image) -> list[int]:
    """An open weight is 0, a noisy one is multiplied by 1 + a normal draw. One of W_out has two words."""
    bits = image.model.bits
    if fault.kind == "open" or not places:
        return [0] * len(places)
    parts = signed(np.array([image.memory[place.column, place.row] for place in places]), bits).tolist()
    weight = parts[0] if len(parts) == 1 else parts[0] + (parts[1] << (bits - 1))
    top = 1 << (bits - 1) * len(parts)
    factor = 1 + np.random.default_rng(seed_of(fault)).normal(0, fault.deviation)
    noisy = min(max(round(weight * factor), -top), top - 1)
    return [noisy, noisy >> (bits - 1)]
