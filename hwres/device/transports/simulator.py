"""The Verilated RTL as a transport, with access to its flip-flops and memories by name."""

import ctypes
from dataclasses import replace
from functools import cached_property

from hwres.device.bits import BitFault
from hwres.device.sites import Site, find_site
from hwres.errors import BadInput
from hwres.protocol.hardware import Hardware
from hwres.protocol.transport import Transport
from hwres.toolchain.library import Instance
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.sources import source_dir
from hwres.toolchain.verilate import shared_library

_SIGNATURES = {
    "reset": "-",
    "cycles": "i",
    "run": "ipippii",
    "sites": "s",
    "peek": "iiii",
    "inject": "-iiiiiii",
    "flip": "-iiii",
    "release": "-i",
}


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
        )
        self._node = Instance(path, "hwres", _SIGNATURES)
        self._waiting, self._patience = b"", hardware.longest_silence
        self._out, self._used = ctypes.create_string_buffer(1 << 16), (ctypes.c_int64 * 1)()

    def write(self, data: bytes) -> None:
        self._waiting += data

    def read(self, limit: int) -> bytes:
        waiting, room = self._waiting, min(limit, len(self._out))
        size = self._node.run(waiting, len(waiting), self._used, self._out, room, self._patience)
        # A hung device loses what it is sent, as it would behind a UART.
        self._waiting = waiting[self._used[0] :] if size else b""
        return ctypes.string_at(self._out, size)

    def reset(self) -> None:
        self._waiting = b""
        self._node.reset()

    def close(self) -> None:
        self._node.close()

    @property
    def cycles(self) -> int:
        """Clock cycles simulated so far."""
        return int(self._node.cycles())

    @cached_property
    def sites(self) -> list[Site]:
        return Site.listed(self._node.sites(), "u_node.")

    def site(self, name: str) -> Site:
        """The site whose name is, or ends in, `name`."""
        return find_site(self.sites, name)

    def peek(self, site: Site, word: int = 0) -> int:
        return sum(self._node.peek(site.number, word, bit) << bit for bit in range(site.width))

    def inject(
        self,
        site: Site,
        word: int,
        bit: int,
        kind: BitFault,
        *,
        cycle: int | None = None,
        seed: int = 1,
        tag: int = 0,
    ) -> None:
        """Begin a fault `cycle` cycles after the core next begins a step, or else at the next clock."""
        self._node.inject(*_place(site, word, bit), kind, seed, -1 if cycle is None else cycle, tag)

    def flip(self, site: Site, word: int, bit: int, at: int) -> None:
        """Invert a bit once `cycles` has reached `at`, whatever the node is doing then."""
        self._node.flip(*_place(site, word, bit), at)

    def release(self, tag: int) -> None:
        """End the faults that were injected with this tag."""
        self._node.release(tag)


def _place(site: Site, word: int, bit: int) -> tuple[int, int, int]:
    """The shim checks no bounds."""
    if not (0 <= word < site.words and 0 <= bit < site.width):
        raise BadInput(f"{site.name} has {site.words} words of {site.width} bits")
    return site.number, word, bit
