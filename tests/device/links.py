"""Links that keep requests in flight, and stall, lose, repeat or cut what they carry."""

from collections import deque

import numpy as np

from hwres.device.transports.software import SoftwareDevice
from hwres.protocol.hardware import Hardware
from hwres.protocol.transport import Transport


class QueuedLink(Transport):
    """A device behind a queue, which serves one request each time that the host runs out of bytes."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.device = SoftwareDevice(Hardware(buffer=512))
        self.queue = deque()
        self.fullest = self.most_in_flight = self.silences = 0

    def write(self, data):
        self.queue.append(data)
        self.fullest = max(self.fullest, sum(map(len, self.queue)))
        self.most_in_flight = max(self.most_in_flight, len(self.queue))

    def read(self, limit):
        while not (data := self.device.read(limit)) and self.queue:
            self.device.write(self.queue.popleft())
        self.silences += not data
        return data

    def reset(self):
        self.queue.clear()
        self.device.reset()


class Stalling(QueuedLink):
    """Now and then nothing moves for longer than the host waits. No byte is lost."""

    in_a_row = 0

    def read(self, limit):
        stalls = self.in_a_row < 2 and self.rng.random() < 0.03  # a third would be taken for a hang
        self.in_a_row = self.in_a_row + 1 if stalls else 0
        return b"" if stalls else super().read(limit)


class Bursty(QueuedLink):
    """Loses runs of up to 2,000 bytes, in both directions."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.still_to_lose = {"in": 0, "out": 0}

    def _lossy(self, direction, data):
        start = 0
        if not self.still_to_lose[direction] and self.rng.random() < len(data) / 20_000:
            start = int(self.rng.integers(len(data)))
            self.still_to_lose[direction] = int(2000 ** self.rng.random())
        lost = min(self.still_to_lose[direction], len(data) - start)
        self.still_to_lose[direction] -= lost
        return data[:start] + data[start + lost :]

    def write(self, data):
        super().write(self._lossy("in", data))

    def read(self, limit):
        while data := super().read(limit):
            if data := self._lossy("out", data):
                return data
        self.still_to_lose = {"in": 0, "out": 0}  # a burst does not outlast a silence
        return b""


class Stale(QueuedLink):
    """Delivers old replies again, whole or in part, before the new ones."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.old = []

    def read(self, limit):
        if self.old and self.rng.random() < 0.1:
            stale = self.old[self.rng.integers(len(self.old))]
            return stale[: self.rng.choice([len(stale), self.rng.integers(1, len(stale) + 1)])]
        data = super().read(limit)
        self.old += [data] * bool(data)
        return data


class Cutting(QueuedLink):
    """A bridge that passes on only the first 32 bytes of each write."""

    def write(self, data):
        super().write(data[:32])
