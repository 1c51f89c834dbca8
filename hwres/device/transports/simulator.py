"""The Verilated RTL as a transport, with access to its flip-flops and memories by name."""

from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hwres.device.bits import BitFault
from hwres.device.probe import NEVER, ProbeApi, SiteProbe, TimedForce
from hwres.device.sites import Site, find_site
from hwres.errors import BadInput
from hwres.protocol.hardware import Hardware
from hwres.protocol.transport import Transport
from hwres.toolchain.library import CppInterface
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.sources import source_dir
from hwres.toolchain.verilate import shared_library


class NodeApi(ProbeApi, Protocol):
    """The class in sim/shim.cpp."""

    def cycles(self) -> int: ...

    def reset(self) -> None: ...

    def write(self, data: bytes) -> None: ...

    def read(self, out: NDArray[np.uint8], patience_cycles: int) -> int:
        """Run until the node is idle, `out` is full or no byte moves for that long. Returns the count."""

    def force(self, force: TimedForce) -> None: ...

    def force_in_next_step(self, force: TimedForce) -> None:
        """The force's cycles count from when the core next begins a step."""

    def release(self, tag: int) -> None: ...


_INTERFACE = CppInterface[NodeApi](NodeApi, constants={"NEVER": NEVER})


class Simulator(Transport):
    """`hwres_node`, clocked only while it has something to do. Bytes go to it directly, with no UART."""

    full_duplex = False

    def __init__(self, hardware: Hardware, rtl: Rtl) -> None:
        sim = source_dir("sim")
        path = shared_library(
            "hwres_node",
            [sim / "probe.vlt", *rtl.sources, sim / "shim.cpp"],
            parameters=replace(hardware, build=rtl.build).parameters,
            include_dirs=[rtl.folder],
            interface=_INTERFACE.header(),
            wrapped=True,
        )
        self._node = _INTERFACE.open(path)
        self._probe = SiteProbe(self._node, "u_node.")
        self.sites = self._probe.sites
        self._patience_cycles = hardware.longest_silence
        self._out = np.zeros(1 << 16, np.uint8)

    def write(self, data: bytes) -> None:
        self._node.write(data)

    def read(self, limit: int) -> bytes:
        size = self._node.read(self._out[:limit], self._patience_cycles)
        return self._out[:size].tobytes()

    def reset(self) -> None:
        self._node.reset()

    def close(self) -> None:
        self._node.close()

    @property
    def cycles(self) -> int:
        """Clock cycles simulated so far."""
        return self._node.cycles()

    def site(self, name: str) -> Site:
        """The site whose name is, or ends in, `name`."""
        return find_site(self.sites, name)

    def peek(self, site: Site, word: int = 0) -> int:
        return self._probe.peek(site)[word]

    def inject(
        self,
        site: Site,
        word: int,
        bit: int,
        kind: BitFault,
        *,
        cycle: int | None = None,
        seed: int = 0,
        tag: int = 0,
    ) -> None:
        """Begin a fault `cycle` cycles after the core next begins a step, or else at the next clock."""
        _check_place(site, word, bit)
        begin = self.cycles if cycle is None else cycle
        end = begin + 1 if kind == BitFault.FLIP else NEVER
        add = self._node.force if cycle is None else self._node.force_in_next_step
        add(TimedForce(site.number, word, bit, kind, begin, end, seed, tag))

    def flip(self, site: Site, word: int, bit: int, at: int) -> None:
        """Invert a bit once `cycles` has reached `at`, whatever the node is doing then."""
        _check_place(site, word, bit)
        self._node.force(TimedForce(site.number, word, bit, BitFault.FLIP, at, at + 1))

    def release(self, tag: int) -> None:
        """End the faults that were injected with this tag."""
        self._node.release(tag)


def _check_place(site: Site, word: int, bit: int) -> None:
    """The C++ checks no bounds."""
    if not (0 <= word < site.words and 0 <= bit < site.width):
        raise BadInput(f"{site.name} has {site.words} words of {site.width} bits")
