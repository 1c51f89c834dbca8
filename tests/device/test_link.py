"""Runs with several requests in flight, over links that stall, lose, repeat and cut what they carry."""

import time
from collections import deque

import numpy as np
import pytest

import hwres
from hwres.device.device import Device
from hwres.device.transports.noise import NoisyLink
from hwres.device.transports.serial_port import SerialPort
from hwres.device.transports.software import SoftwareDevice
from hwres.faults.device import FaultyDevice
from hwres.protocol import framing
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Link
from hwres.protocol.transport import Transport
from hwres.training.synthetic import random_model
from tests.device.benches import END, emulated, framed, served

MODEL = random_model(0, neurons=20)
U = np.random.default_rng(0).uniform(-0.5, 0.5, (30_000, 1))
WANTED = MODEL.predict(U)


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

    def __init__(self, seed):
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

    def __init__(self, seed):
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


def test_requests_fill_the_devices_queue_and_never_overrun_it():
    link = QueuedLink()
    result = hwres.Controller(Device(link), MODEL).run(U)
    assert np.array_equal(result.predictions, WANTED)
    assert (result.events, result.checked.all(), link.silences) == ([], True, 0)
    assert Link.QUEUE - 600 < link.fullest < Link.QUEUE


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [Stalling, Bursty, Stale])
def test_trouble_with_requests_in_flight_changes_no_output(kind, seed):
    link = kind(seed)
    result = hwres.Controller(Device(link), MODEL).run(U)
    assert link.most_in_flight > 3
    assert np.array_equal(result.predictions, WANTED)
    assert (result.valid.all(), result.checked.all()) == (True, True)
    assert {event.diagnosis for event in result.events} == {"link"}


@pytest.mark.parametrize("kind", [QueuedLink, Stalling, Bursty, Stale])
def test_faults_are_found_at_their_steps_through_such_links(kind):
    device = FaultyDevice(kind(5))
    device.inject("crash:neuron:3@7000")
    device.inject("flip:win:5:14@9001")
    result = hwres.Controller(device, MODEL).run(U[:12_000])
    found = [(event.step, event.diagnosis) for event in result.events if event.diagnosis != "link"]
    assert found == [(7000, "dead"), (9001, "weight")]
    assert np.array_equal(result.predictions, WANTED[:12_000])


def test_one_bad_byte_in_a_thousand_changes_no_output():
    link = NoisyLink(QueuedLink(), 1e-3)
    result = hwres.Controller(Device(link), MODEL).run(U)
    assert link.damaged > 200
    assert np.array_equal(result.predictions, WANTED)
    assert (result.valid.all(), {event.diagnosis for event in result.events}) == (True, {"link"})


@pytest.mark.parametrize("check", ["all", "states"])
@pytest.mark.parametrize("inputs", [1, 20])
def test_a_bridge_that_cuts_long_writes_costs_only_a_few_timeouts(inputs, check):
    link, model = Cutting(), random_model(1, neurons=20, inputs=inputs)
    u = np.random.default_rng(1).uniform(-0.5, 0.5, (3000, inputs))
    result = hwres.Controller(Device(link), model, check=check).run(u)
    assert np.array_equal(result.predictions, model.predict(u))
    assert {event.diagnosis for event in result.events} == {"link"}
    assert link.silences <= 8


def test_replies_that_an_earlier_host_left_behind_are_passed_over():
    link = QueuedLink()
    device = Device(link)
    hwres.Controller(device, MODEL).run(U[:2000])
    next(device.signed_blocks(MODEL.encode(U)[0]))
    assert len(link.queue) > 10
    result = hwres.Controller(Device(link), MODEL).run(U[:2000])
    assert np.array_equal(result.predictions, WANTED[:2000])


class FirstProtocol(Transport):
    """Answers as a device of protocol 1 does the greeting. It knows only two escapes."""

    replies = b""

    def write(self, data):
        for raw in data.split(END):
            if b"\xdb\xde" not in raw and (body := framing.unframe(raw)):
                info = np.array([0x4857, 1, 0x1818, 0, 16, 4, 64, 512, 512, 1, 1, 0, 64, 0, 0, 0], ">u2")
                reply = framed(info.tobytes() + bytes([body[1], 0, 0, 0, 64]))
                self.replies += reply.replace(b"\xdb\xde", b"\x18")

    def read(self, limit):
        data, self.replies = self.replies[:limit], self.replies[limit:]
        return data


def test_a_device_of_protocol_1_gets_one_line_that_says_to_flash_it(cli, tmp_path):
    MODEL.save(tmp_path / "model.npz")
    with served(FirstProtocol()) as port:
        done = cli("run", tmp_path / "model.npz", "henon", "--device", port)
    assert done.code == 2
    (line,) = done.stderr.splitlines()
    assert "speaks protocol 1" in line
    assert "flash it again" in line


def test_emulate_is_no_faster_than_its_line_and_its_latency():
    options = "--backend", "model", "--baud", "100000", "--latency", "40"
    with emulated(*options) as port, hwres.connect(port) as device:
        began = time.monotonic()
        device.driver.health()
        latency = time.monotonic() - began
        device.driver.write(0, 0, [0] * 300)
        device.driver.read(0, 0, 300)
        transfer = time.monotonic() - began - latency
    assert latency >= 0.04
    assert transfer >= 2 * (0.04 + 900 * 10 / 100_000)


def test_a_paced_line_loses_requests_only_if_they_overrun_the_queue():
    def answered(count):
        request = framing.request(1, 1, 0, 0, 1000, 1, bytes(500))  # the reply is twice as long
        with served(SoftwareDevice(Hardware()), baud=2_000_000) as path:
            port = SerialPort(path, silence=0.5)
            port.write(request * count)
            replies = b"".join(iter(lambda: port.read(1 << 16), b""))
            port.close()
        return sum(len(frame) > 1000 for frame in replies.split(END))

    assert answered(15) == 15
    assert answered(60) < 60
