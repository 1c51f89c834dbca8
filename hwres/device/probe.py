"""Access to the flip-flops and memories of a Verilated design: the Python side of sim/probe.h."""

from typing import Annotated, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hwres.arrays import Wide
from hwres.device.bits import BitFault
from hwres.device.sites import Site
from hwres.errors import BuildFailed

NEVER = 1 << 62  # a clock cycle that no simulation reaches


class SiteShape(NamedTuple):
    width: int
    words: int
    stride: int  # bytes from one word to the next
    memory: bool


class TimedForce(NamedTuple):
    """A fault that acts on one bit in every clock cycle from `begin` up to `end`, and at least once."""

    site: int
    word: int
    bit: int
    kind: BitFault
    begin: int
    end: int
    seed: int = 0  # of an intermittent fault
    tag: int = 0  # by which it can be released


class ProbeApi(Protocol):
    """What every simulation with injectable sites offers."""

    def site_names(self) -> bytes:
        """A line for each site."""

    def site_shapes(self, shapes: Annotated[Wide, SiteShape]) -> None: ...

    def peek(self, site: int, out: NDArray[np.uint8]) -> None: ...

    def flips_take_effect(self) -> bool: ...

    def close(self) -> None: ...


class SiteProbe:
    """The sites of a simulation, once a flip has been seen to reach its pins.

    `prefix` is the path from `hwres_top` to the module that was simulated.
    """

    def __init__(self, api: ProbeApi, prefix: str = "") -> None:
        if not api.flips_take_effect():
            raise BuildFailed(
                "a flip that was injected into the simulation had no effect at its pins, so no fault "
                "would be simulated; the flip-flops must be named *_q, and drive idle_o, busy_o or alarms_o"
            )
        self._api = api
        names = api.site_names().decode().splitlines()
        rows = np.zeros((len(names), len(SiteShape._fields)), np.int64)
        api.site_shapes(rows)
        self._shapes = list(map(SiteShape._make, rows.tolist()))
        self.sites = [
            Site(number, prefix + name, shape.width, shape.words, bool(shape.memory))
            for number, (name, shape) in enumerate(zip(names, self._shapes, strict=True))
        ]

    def peek(self, site: Site) -> list[int]:
        """A site's words."""
        return [int.from_bytes(word.tobytes(), "little") for word in self._bytes(site)]

    def bits(self, site: Site) -> NDArray[np.uint8]:
        """A row for each of a site's words, with a byte for each bit."""
        words = self._bytes(site)
        return np.unpackbits(words, bitorder="little").reshape(site.words, -1)[:, : site.width]

    def _bytes(self, site: Site) -> NDArray[np.uint8]:
        words = np.zeros((site.words, self._shapes[site.number].stride), np.uint8)
        self._api.peek(site.number, words)
        return words
