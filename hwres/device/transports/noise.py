"""A link that damages bytes, for trying out how a run stands up to one."""

import numpy as np

from hwres.protocol.transport import Transport


class NoisyLink(Transport):
    """Drops, doubles or corrupts each byte with probability `rate`, in both directions."""

    def __init__(self, inner: Transport, rate: float, seed: int = 0) -> None:
        self.inner, self.rate = inner, rate
        self.damaged = 0
        self._rng = np.random.default_rng(seed)

    @property
    def innermost(self) -> Transport:
        return self.inner.innermost

    def write(self, data: bytes) -> None:
        self.inner.write(self._damage(data))

    def read(self, limit: int) -> bytes:
        while data := self.inner.read(limit):
            if data := self._damage(data):
                return data
        return b""

    def reset(self) -> None:
        self.inner.reset()

    def reopen(self) -> None:
        self.inner.reopen()

    def close(self) -> None:
        self.inner.close()

    def _damage(self, data: bytes) -> bytes:
        rng, damaged = self._rng, bytearray(data)
        for at in sorted(
            rng.choice(len(data), rng.binomial(len(data), self.rate), replace=False), reverse=True
        ):
            byte = data[at]
            damaged[at : at + 1] = ([], [byte, byte], [byte ^ int(rng.integers(1, 256))])[rng.integers(3)]
            self.damaged += 1
        return bytes(damaged)
