"""The Verilated RTL as a transport, with access to its flip-flops and memories by name."""

import ctypes
import weakref
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from hwres.device.hardware import Hardware
from hwres.device.rtl import Rtl
from hwres.device.transport import Transport
from hwres.errors import BadInput
from hwres.faults.spec import RAW_KINDS
from hwres.toolchain.sources import source_dir
from hwres.toolchain.verilate import shared_library


@dataclass(frozen=True)
class Site:
    """A register or a memory, named from `hwres_top` down."""

    number: int
    name: str
    width: int
    words: int
    memory: bool

    def check(self, word: int, bit: int) -> None:
        if not (0 <= word < self.words and 0 <= bit < self.width):
            raise BadInput(f"{self.name} has {self.words} words of {self.width} bits")


class Simulator(Transport):
    """`hwres_node`, clocked only while it has something to do. Bytes go to it directly, with no UART."""

    def __init__(self, hardware: Hardware, rtl: Rtl) -> None:
        sim = source_dir("sim")
        path = shared_library(
            "hwres_node",
            [sim / "probe.vlt", *rtl.sources, sim / "shim.cpp"],
            parameters=replace(hardware, build=rtl.build).parameters,
            include_dirs=[rtl.folder],
        )
        self._library = _load(path)
        self._handle = self._library.hwres_open()
        self._release = weakref.finalize(self, self._library.hwres_close, self._handle)
        self._waiting = b""
        self._out = ctypes.create_string_buffer(1 << 16)
        # Long enough for the watchdog to bite, so that silence means a hang.
        self._patience = 16 * max(hardware.model_columns * hardware.words, hardware.buffer)

    def write(self, data: bytes) -> None:
        self._waiting += data

    def read(self, limit: int) -> bytes:
        used = c_size_t()
        room = min(limit, len(self._out))
        size = self._library.hwres_run(
            self._live, self._waiting, len(self._waiting), used, self._out, room, self._patience
        )
        # A hung device loses what it is sent, as it would behind a UART.
        self._waiting = self._waiting[used.value :] if size else b""
        return ctypes.string_at(self._out, size)

    def reset(self) -> None:
        self._waiting = b""
        self._library.hwres_reset(self._live)

    def close(self) -> None:
        self._release()

    @property
    def cycles(self) -> int:
        """Clock cycles simulated so far."""
        return int(self._library.hwres_cycles(self._live))

    @cached_property
    def sites(self) -> list[Site]:
        lines = [line.split() for line in self._library.hwres_sites(self._live).decode().splitlines()]
        return [
            Site(number, f"u_node.{name}", int(width), int(words), memory == "1")
            for number, (name, width, words, memory) in enumerate(lines)
        ]

    def site(self, name: str) -> Site:
        """The site whose name is, or ends in, `name`."""
        found = [site for site in self.sites if f".{site.name}".endswith(f".{name}")]
        if not found:
            raise BadInput(f"the simulated node has no register or memory {name!r}")
        if len(found) > 1:
            raise BadInput(f"{name!r} fits {len(found)} sites, such as {found[0].name} and {found[1].name}")
        return found[0]

    def peek(self, site: Site, word: int = 0) -> int:
        return sum(
            self._library.hwres_peek(self._live, site.number, word, bit) << bit for bit in range(site.width)
        )

    def inject(
        self, site: Site, word: int, bit: int, kind: str, *, cycle: int, seed: int = 1, tag: int = 0
    ) -> None:
        """Spoil a bit `cycle` cycles after the core next begins a step, or with -1 at the next clock."""
        site.check(word, bit)
        self._library.hwres_inject(
            self._live, site.number, word, bit, RAW_KINDS.index(kind), seed, cycle, tag
        )

    def flip(self, site: Site, word: int, bit: int, at: int) -> None:
        """Invert a bit once `cycles` has reached `at`, whatever the node is doing then."""
        site.check(word, bit)
        self._library.hwres_flip(self._live, site.number, word, bit, at)

    def release(self, tag: int) -> None:
        """End the faults that were injected with this tag."""
        self._library.hwres_release(self._live, tag)

    @property
    def _live(self) -> int:
        if not self._release.alive:
            raise BadInput("the simulator has been closed")
        return int(self._handle)


@cache
def _load(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    signatures: dict[str, tuple[type | None, list[type]]] = {
        "open": (c_void_p, []),
        "close": (None, [c_void_p]),
        "reset": (None, [c_void_p]),
        "cycles": (c_uint64, [c_void_p]),
        "run": (c_size_t, [c_void_p, c_char_p, c_size_t, POINTER(c_size_t), c_char_p, c_size_t, c_uint64]),
        "sites": (c_char_p, [c_void_p]),
        "peek": (c_int, [c_void_p, c_int, c_int, c_int]),
        "inject": (None, [c_void_p, c_int, c_int, c_int, c_int, c_uint32, c_int64, c_int]),
        "flip": (None, [c_void_p, c_int, c_int, c_int, c_uint64]),
        "release": (None, [c_void_p, c_int]),
    }
    for name, (result, arguments) in signatures.items():
        function = getattr(library, f"hwres_{name}")
        function.restype, function.argtypes = result, arguments
    return library
