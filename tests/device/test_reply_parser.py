"""A seeded fuzz of the host's side of the frame parser."""

import numpy as np
import pytest

from hwres.device.transports.software import SoftwareDevice
from hwres.protocol.driver import Driver
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Column, Link
from hwres.protocol.transport import NoAnswer, Transport
from tests.device import fuzz
from tests.device.benches import END, framed

WORDS = [0xC0DB, 1, 2, 0xDBDC, 4, 5]


class Heckler(Transport):
    """A sound device, whose next reply `damage` may change. Replies arrive in pieces of any size."""

    def __init__(self, seed):
        self.rng, self.damage = np.random.default_rng(seed), None
        self._device, self._waiting = SoftwareDevice(Hardware()), b""

    def write(self, data):
        self._device.write(data)
        reply, damage, self.damage = self._device.read(1 << 20), self.damage, None
        self._waiting += damage(reply) if damage else reply

    def read(self, limit):
        size = min(limit, int(self.rng.choice([1, 3, 17, 5000])))
        data, self._waiting = self._waiting[:size], self._waiting[size:]
        return data


def test_no_noise_among_the_replies_hangs_the_driver_or_changes_what_it_reads():
    link = Heckler(0)
    driver, rng = Driver(link), link.rng
    driver.write(Column.STATE, 0, WORDS)

    def junk():
        # Some is well framed: too short, of the wrong length, or with any number and status.
        return fuzz.noise(rng, 64) if rng.random() < 0.6 else framed(rng.bytes(int(rng.integers(17))))

    def cut(reply):
        at = int(rng.integers(len(reply)))
        return reply[:at] + junk() + reply[at + int(rng.integers(2)) :]

    damageers = [
        cut,
        lambda _: junk(),
        lambda reply: junk() + reply,
        lambda reply: reply + junk(),
        lambda r: r * 2,
    ]
    for _ in range(2000):
        link.damage = damageers[rng.integers(len(damageers))]
        assert driver.read(Column.STATE, 0, 6).tolist() == WORDS
    assert driver.damaged > 500


@pytest.mark.parametrize("babble", [b"\x00" * 50, END * 50, b"\xdb" * 50, framed(bytes(4) + b"\x80" * 5)])
def test_a_device_that_babbles_for_ever_is_given_up(babble):
    link = Heckler(1)
    driver = Driver(link)
    reads = []
    link.read = lambda limit: reads.append(limit) or babble
    with pytest.raises(NoAnswer):
        driver.read(Column.STATE, 0, 6)
    assert len(reads) * len(babble) < 4 * Link.QUEUE
    assert max(reads) < 2 * Link.QUEUE
    del link.read
    assert driver.identify().bits == 16
