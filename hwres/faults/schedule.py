"""Begins and ends faults as a stream reaches their steps."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Protocol, runtime_checkable

from hwres.compiler.image import Image
from hwres.device.device import Device
from hwres.device.transports.simulator import Simulator
from hwres.errors import BadInput
from hwres.faults.effect import FaultEffect
from hwres.faults.injection import LastingFaults
from hwres.faults.lowering import lower
from hwres.faults.sites import CURRENT_BUFFER, SiteMap
from hwres.faults.spec import Fault

# Does something to the device. It is called again if the link fails half-way.
Action = Callable[[], None]
_AT_ONCE = -1  # a step before any of the stream's


@runtime_checkable
class Configurable(Protocol):
    """A transport whose FPGA's configuration bits can be upset."""

    def check_upset(self, address: Sequence[int]) -> None: ...

    def upset(self, address: Sequence[int]) -> None: ...


class FaultScheduler:
    """The faults of one device: those to come, and in `lasting` those that the injector keeps up."""

    def __init__(self, device: Device) -> None:
        self.lasting = LastingFaults()
        self._device = device
        self._image: Image | None = None  # that the stream last ran on, unlike a diagnosis's test models
        self._faults: list[Fault] = []
        self._queue: list[tuple[int, int, Action]] = []  # a heap by step, then by order of arrival
        self._arrivals = count()
        self._reached = _AT_ONCE  # the furthest step that the stream has come to
        self._tags: dict[Fault, int] = {}  # by which the simulator knows a fault's forces

    @property
    def next_step(self) -> int | None:
        """The step before which something is next to be done."""
        return self._queue[0][0] if self._queue else None

    def add(self, fault: Fault, image: Image | None) -> None:
        """With an `image`, a fault that has no place in it is refused at once."""
        if fault.address:
            self._configurable(fault).check_upset(fault.address)
        elif image := self._image or image:
            self._lower(fault, image)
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
        self._image = image
        for fault in self._faults:
            if not fault.address:
                self._lower(fault, image)

    def resume(self, position: int, image: Image) -> None:
        """Take up a stream: earlier flips are over, and lasting faults are where `image` put them."""
        self._queue = [entry for entry in self._queue if entry[0] >= position]
        heapq.heapify(self._queue)
        for fault in self._faults:
            ended = fault.kind == "flip" or (fault.end is not None and fault.end < position)
            if fault.step < position and not ended:
                self._at(_AT_ONCE, partial(self._begin, fault, image))

    def inject_due(self, position: int | None) -> bool:
        """Do all that is due before row `position` of the stream, and say whether there was anything.

        None stands for a step that is no row of the stream, and brings no fault nearer.
        """
        if position is not None:
            self._reached = max(self._reached, position)
            self._image = self._device.image
        acted = False
        while self._queue and self._queue[0][0] <= self._reached:
            _, _, action = self._queue[0]
            action()
            heapq.heappop(self._queue)  # only once it has worked; an action schedules only later steps
            acted = True
        return acted

    def _at(self, step: int, action: Action) -> None:
        heapq.heappush(self._queue, (step, next(self._arrivals), action))

    def _simulator(self) -> Simulator | None:
        transport = self._device.driver.transport.innermost
        return transport if isinstance(transport, Simulator) else None

    def _configurable(self, fault: Fault) -> Configurable:
        transport = self._device.driver.transport.innermost
        if not isinstance(transport, Configurable):
            raise BadInput(f"fault '{fault}' is in the configuration, so it needs the bitstream device")
        return transport

    def _lower(self, fault: Fault, image: Image) -> FaultEffect:
        if fault.in_rtl and (simulator := self._simulator()):
            sites = SiteMap(simulator.sites, image.hardware)
            current_buffer = simulator.peek(sites.named(CURRENT_BUFFER)) if fault.site == "state" else 0
            return lower(fault, image, sites, current_buffer)
        if not (fault.in_rtl or image.hardware.injector):
            raise BadInput(f"fault '{fault}': this device was built without an injector")
        return lower(fault, image)

    def _begin(self, fault: Fault, image: Image | None = None) -> None:
        if fault.address:
            self._configurable(fault).upset(fault.address)
            return
        effect = self._lower(fault, image or self._image or self._device.image)
        if fault.in_rtl and (simulator := self._simulator()):
            tag = self._tags.setdefault(fault, len(self._tags) + 1)
            for force in effect.forces:
                simulator.inject(*force, cycle=effect.cycle, seed=effect.seed, tag=tag)
        else:
            self.lasting.begin(self._device.driver, fault, effect)
            self._schedule_recurrence(fault, effect.recurrences())

    def _schedule_recurrence(self, fault: Fault, gaps: Iterator[int]) -> None:
        if gap := next(gaps, None):
            self._at(self._reached + gap, partial(self._recur, fault, gaps))

    def _recur(self, fault: Fault, gaps: Iterator[int]) -> None:
        if effect := self.lasting.effects.get(fault):
            self.lasting.upset(self._device.driver, effect)
            self._schedule_recurrence(fault, gaps)

    def _end(self, fault: Fault) -> None:
        if fault in self._tags and (simulator := self._simulator()):
            simulator.release(self._tags[fault])
        self.lasting.end(self._device.driver, fault, self._device.image)


def _share_an_entry(one: Fault, other: Fault) -> bool:
    """Whether both begin in the same step, in the same entry of the injector's table."""
    in_table = all(
        fault.site in ("state", "neuron") and fault.kind != "flip" and not fault.in_rtl
        for fault in (one, other)
    )
    return in_table and (one.index, one.step) == (other.index, other.step)
