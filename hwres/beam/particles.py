"""Links to a simulated node whose bits are upset at random: by simulated time, or by a clock."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hwres import checks
from hwres.device.sites import Site
from hwres.device.transports.simulator import Simulator
from hwres.protocol.hardware import Hardware
from hwres.protocol.transport import Transport

TIMEOUT = 1.0  # seconds that a host waits on a silent serial port
_BYTE = 10  # bit times: start, eight of data, stop
_MOST_AT_ONCE = 100_000  # flips; what an unattended board has gathered beyond that makes no difference


@dataclass(frozen=True)
class Strike:
    site: Site
    word: int
    bit: int

    def __str__(self) -> str:
        return f"{self.site.name}{f':{self.word}' * self.site.memory}:{self.bit}"


class _Exposed(Transport):
    """Every bit of the node, each as likely to be struck as its cross-section makes it."""

    def __init__(self, simulator: Simulator, flip_flop: float, memory: float, seed: int) -> None:
        self._simulator, self._rng = simulator, np.random.default_rng(seed)
        self._ends = np.cumsum(
            [site.width * site.words * (memory if site.memory else flip_flop) for site in simulator.sites]
        )
        self.area = float(self._ends[-1])  # the sum of all the cross-sections

    @property
    def innermost(self) -> Transport:
        return self._simulator

    def reset(self) -> None:
        self._simulator.reset()

    def close(self) -> None:
        self._simulator.close()

    def _flip(self, cycle: int) -> Strike:
        site = self._simulator.sites[int(self._ends.searchsorted(self._rng.random() * self.area, "right"))]
        strike = Strike(site, int(self._rng.integers(site.words)), int(self._rng.integers(site.width)))
        self._simulator.flip(site, strike.word, strike.bit, cycle)
        return strike


class Irradiated(_Exposed):
    """A Poisson process in the node's own time: its clock cycles, plus the time its bytes take on a UART.

    The simulation moves a byte in one cycle, so what would arrive while a byte is on the line strikes as
    that byte moves. The sum of the two processes is Poisson in the sum of the two times.
    """

    def __init__(
        self,
        simulator: Simulator,
        hardware: Hardware,
        cross_sections: tuple[float, float],
        clock_hz: float,
        baud: int,
        seed: int,
    ) -> None:
        """`cross_sections` are a flip-flop's and a memory bit's. Nothing strikes until `expose`."""
        super().__init__(simulator, *cross_sections, seed)
        self._cycle, self._byte = 1 / clock_hz, _BYTE / baud
        # More cycles than one read can take: a buffer of steps, then a wait for the watchdog.
        self._horizon = (hardware.buffer + 32 * hardware.model_columns) * hardware.words
        self._bytes = self._silences = 0
        self._next_cycle = self._next_byte = math.inf
        self._rate = self._waiting_rate = 0.0
        self.struck: list[Strike] = []
        self._due: deque[tuple[int, Strike]] = deque()

    @property
    def seconds(self) -> float:
        return self._simulator.cycles * self._cycle + self._bytes * self._byte + self._silences * TIMEOUT

    def expose(self, rate: float, acceleration: float) -> None:
        """From now on, `rate` upsets a second, accelerated except while the host waits out a silence."""
        self._rate, self._waiting_rate = rate * acceleration, rate
        self._next_cycle = self._simulator.cycles + self._gap(self._cycle)
        self._next_byte = self._bytes + self._gap(self._byte)

    def write(self, data: bytes) -> None:
        self._simulator.write(data)
        self._move(len(data), self._simulator.cycles)

    def read(self, limit: int) -> bytes:
        while self._next_cycle < self._simulator.cycles + self._horizon:
            self._due.append((int(self._next_cycle), self._flip(int(self._next_cycle))))
            self._next_cycle += self._gap(self._cycle)
        data = self._simulator.read(int(min(limit, self._next_byte - self._bytes + 1)))
        now = self._simulator.cycles
        while self._due and self._due[0][0] < now:
            self.struck.append(self._due.popleft()[1])
        self._move(len(data), now - len(data))
        if not data:
            self._silences += 1
            self.struck += [self._flip(now) for _ in range(self._rng.poisson(self._waiting_rate * TIMEOUT))]
        return data

    def _move(self, count: int, cycle: int) -> None:
        """Count bytes that move, one a cycle, from `cycle` on."""
        while self._next_byte < self._bytes + count:
            self.struck.append(self._flip(cycle + int(self._next_byte - self._bytes) + 1))
            self._next_byte += self._gap(self._byte)
        self._bytes += count

    def _gap(self, unit: float) -> float:
        return float(self._rng.exponential(1 / (self._rate * unit)))


class Showered(_Exposed):
    """Each bit is upset `rate` times a second by `clock`, whether or not a host is talking to the node.

    The node runs only when it has a request, so the upsets since the last one are spread over as many
    cycles as that one took.
    """

    def __init__(
        self, simulator: Simulator, rate: float, seed: int = 0, clock: Callable[[], float] = time.monotonic
    ) -> None:
        rate = checks.real("the upset rate", rate, 0, 1, above=True)
        super().__init__(simulator, rate, rate, seed)
        self._clock, self._time, self._cycles = clock, clock(), simulator.cycles

    def write(self, data: bytes) -> None:
        now, cycles = self._clock(), self._simulator.cycles
        count = min(self._rng.poisson(self.area * (now - self._time)), _MOST_AT_ONCE)
        for delay in self._rng.integers(cycles - self._cycles + 1, size=count).tolist():
            self._flip(cycles + delay)
        self._time, self._cycles = now, cycles
        self._simulator.write(data)

    def read(self, limit: int) -> bytes:
        return self._simulator.read(limit)
