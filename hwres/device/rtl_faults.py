"""Faults that only a simulation can have: in any register or memory, and at any clock cycle."""

from collections.abc import Callable

from hwres.compiler.image import Image
from hwres.device.sites import Site
from hwres.device.targets import check_below, rtl_memory, targets
from hwres.device.transports.simulator import Simulator
from hwres.errors import BadInput
from hwres.faults.spec import BIT_SITES, Fault
from hwres.protocol.driver import Driver
from hwres.protocol.table import Column


class RtlFaults:
    """Hands faults to the simulator behind a driver."""

    def __init__(self, driver: Callable[[], Driver]) -> None:
        self._driver = driver
        self._tags: dict[Fault, int] = {}

    def begin(self, fault: Fault, image: Image, seed: int) -> None:
        """The fault starts in its cycle of the next step that the core runs."""
        tag = self._tags.setdefault(fault, len(self._tags) + 1)
        for site, word, bit in self.bits(fault, image):
            self._simulator(fault).inject(
                site, word, bit, fault.kind, cycle=fault.cycle or 0, seed=seed, tag=tag
            )

    def end(self, fault: Fault) -> None:
        if fault in self._tags:
            self._simulator(fault).release(self._tags[fault])

    def bits(self, fault: Fault, image: Image) -> list[tuple[Site, int, int]]:
        """Each bit that the fault is in, as site, word and bit."""
        if fault.also:
            return [bit for part in fault.parts for bit in self.bits(part, image)]
        simulator = self._simulator(fault)
        if fault.site == "lane":
            check_below(fault, "index", fault.index or 0, image.hardware.lanes)
            site = simulator.site(f"g_lane[{fault.index}].u_lane.u_multiply.product_q")
            return [(site, *place) for place in site.bits_of(fault, range(1))]
        if fault.site in BIT_SITES:
            return self._in_model(fault, image)
        site = simulator.site(fault.site)
        if site.memory != (fault.index is not None):
            form = "a memory: give INDEX:BIT" if site.memory else "a register: give only BIT"
            raise BadInput(f"fault '{fault}': {site.name} is {form}")
        return [(site, *place) for place in site.bits_of(fault)]

    def _in_model(self, fault: Fault, image: Image) -> list[tuple[Site, int, int]]:
        simulator, hardware = self._simulator(fault), image.hardware
        found = []
        for target in targets(fault, image):
            site, words = simulator.site(rtl_memory(target, hardware.lanes)), [target.row]
            if target.column == Column.RAW:
                current = simulator.peek(simulator.site("u_sequencer.u_current.a_q"))
                buffers = [current] if fault.kind == "flip" else [0, 1]
                words = [buffer * hardware.depth + target.row // hardware.lanes for buffer in buffers]
            found += [
                (site, word, bit) for word in words for bit in range(site.width) if target.mask >> bit & 1
            ]
        return found

    def _simulator(self, fault: Fault) -> Simulator:
        simulator = self._driver().transport.innermost
        if not isinstance(simulator, Simulator):
            raise BadInput(
                f"fault '{fault}' names a part of the RTL or a clock cycle, so it needs the sim device"
            )
        return simulator
