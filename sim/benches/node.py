"""`hwres_node` against the `model` device: the same requests must get the same replies, byte for byte."""

import random
from collections.abc import Iterable
from itertools import product

import cocotb
import numpy as np

from hwres.arrays import Wide
from hwres.device.transports.software import SoftwareDevice
from hwres.protocol import framing
from hwres.protocol.driver import Driver
from hwres.protocol.table import Column, Config, Info, Injector, Link, Mode, Op
from hwres.verify.lockstep import Case, random_case
from hwres.verify.units import NODE
from sim.bench import Handle, cycles
from sim.benches.link import awkward_bytes
from sim.ports import Ports, unit
from sim.session import seeded_rng

_COUNTER_BITS = 16  # of a step number and of a row
_LONGEST_EXCHANGE = 20_000  # cycles


class _RequestLog(SoftwareDevice):
    """The `model` device, which keeps every request that it is sent."""

    def __init__(self) -> None:
        self.requests: list[bytes] = []
        super().__init__(NODE)

    def write(self, data: bytes) -> None:
        self.requests.append(data)
        super().write(data)

    def run_unframed(self, *_: object, **__: object) -> None:
        """Decline the short cut, so that steps are sent as requests too."""


async def _exchange(node: Ports, request: bytes, *, stalls: bool) -> bytes:
    """Send bytes and take the replies. With `stalls`, both sides pause at random."""
    reply = bytearray()
    sent = 0
    for _ in range(_LONGEST_EXCHANGE):
        offered = sent < len(request) and not (stalls and random.random() < 0.2)
        ready = not (stalls and random.random() < 0.3)
        byte = request[sent] if offered else Link.END  # which must count for nothing without rx_valid_i
        await node.apply(rx_valid=offered, rx_data=byte, tx_ready=ready)
        if sent == len(request) and node.idle:
            return bytes(reply)
        if offered and node.rx_ready:
            sent += 1
        if ready and node.tx_valid:
            reply.append(node.tx_data)
        await cycles()
    raise AssertionError("the node never became idle")


async def _compare(dut: Handle, requests: Iterable[bytes]) -> None:
    node = await unit(dut, "node")
    reference = SoftwareDevice(NODE)
    for number, request in enumerate(requests):
        reference.write(request)
        expected = reference.read(1 << 20)
        actual = await _exchange(node, request, stalls=random.random() < 0.5)
        assert actual == expected, (
            f"request {number}, which begins {request[:12].hex(' ')}: "
            f"expected {expected.hex(' ')}, actual {actual.hex(' ')}"
        )


def _loaded() -> tuple[_RequestLog, Driver, Case]:
    """A small model and a random state, on a device that records the requests."""
    recorder = _RequestLog()
    driver = Driver(recorder)
    case = random_case(seeded_rng(), NODE, 4, neurons=4)
    for column, words in enumerate(case.image.memory):
        driver.write(column, 0, words[: np.flatnonzero(case.image.used[column])[-1] + 1])
    driver.write(Column.STATE, 0, [random.getrandbits(NODE.bits) for _ in range(2 * NODE.cells)])
    assert driver.commit(_first_rows(case))
    return recorder, driver, case


def _first_rows(case: Case) -> Wide:
    """What these tests commit. A COMMIT of every row takes thousands of cycles, and `top` has one."""
    return case.image.memory[:, :3]


def _run_steps(driver: Driver, case: Case, first: int) -> None:
    driver.seek(first)
    driver.step(first, case.codes[:2], case.image.model.outputs, case.image.reported)


@cocotb.test()
async def node_runs_a_model_as_the_model_device_does_byte_for_byte(dut: Handle) -> None:
    recorder, driver, case = _loaded()
    # A request to step that is sent twice must not step twice.
    _run_steps(driver, case, 0)
    recorder.write(recorder.requests[-1])
    driver.clear_alarms()

    # The step counter carries into each of its bits, and wraps round.
    firsts = [(1 << bit) - 1 for bit in range(1, _COUNTER_BITS + 1)]
    for first in firsts:
        _run_steps(driver, case, first)
    # Read only now, the history shows two rows that share an address.
    for first in firsts:
        driver.history(first, 2)

    # Each mode of the injector, on neuron 0.
    driver.write(Column.FAULTS, 0, np.zeros(NODE.cells, np.int64))
    driver.write(Column.INJECTOR, Injector.KEY, [Link.KEY, random.getrandbits(16)])
    for mode in Mode:
        driver.write(Column.FAULTS, 0, [mode << NODE.bits | random.getrandbits(NODE.bits)])
        driver.write(Column.RAW, 0, [random.getrandbits(NODE.bits)])
        driver.read(Column.RAW, 0, 1)
        _run_steps(driver, case, 0)

    # Only an INJECT, and only with the injector armed, leaves the model committed.
    first_rows = _first_rows(case)
    for key, op in ((Link.KEY, Op.INJECT), (Link.KEY, Op.WRITE), (0, Op.INJECT)):
        assert driver.commit(first_rows)
        driver.write(Column.INJECTOR, Injector.KEY, [key])
        driver.write(Column.CONFIG, Config.LEAK, [case.image.model.leak], op)
        driver.health()
    assert driver.commit(first_rows)
    assert not driver.commit(first_rows ^ 1)
    driver.health()
    await _compare(dut, recorder.requests)


@cocotb.test()
async def node_runs_blocks_with_their_signature_and_history(dut: Handle) -> None:
    recorder, driver, case = _loaded()
    model = case.image.model
    for first, longest in ((0, 4), (Link.HISTORY - 2, 4), ((1 << _COUNTER_BITS) - 1, 3), (7, 1)):
        driver.seek(first)
        for block in driver.run(first, case.codes, model.outputs, longest):
            driver.read(Column.SIGNATURE, 0, 3)
            driver.history(block.first, len(block.outputs))

    # Other word sizes and columns, payloads that end inside a sample, and refusals.
    for op, size in product((Op.STEP, Op.RUN), range(1, 5)):
        sample = size * model.inputs
        column = random.choice([Column.SIGNATURE, Column.STATE, Column.TANH])
        for row, length in ((0, 2 * sample), (0, 2 * sample - 1), (0, 0), (1, sample)):
            driver.seek(0)
            recorder.write(framing.request(op, 0, column, row, 2, size, random.randbytes(length)))
            recorder.write(framing.request(Op.READ, 0, Column.SIGNATURE, 0, 2, size))
            recorder.write(framing.request(Op.READ, 0, Column.HISTORY, 0, 2, size))
    await _compare(dut, recorder.requests)


@cocotb.test()
async def node_counts_rows_across_every_carry(dut: Handle) -> None:
    requests = []
    for bit in range(1, _COUNTER_BITS + 1):
        row = (1 << bit) - 1
        stop = (row + 2) % (1 << _COUNTER_BITS)
        requests.append(framing.request(Op.WRITE, bit, Column.TANH, row, 0, 2, random.randbytes(4)))
        requests.append(framing.request(Op.READ, 255 - bit, Column.TANH, row, stop, 2))
    await _compare(dut, requests)


@cocotb.test()
async def node_answers_every_operation_at_every_word_size(dut: Handle) -> None:
    """Also the operations and sizes that do not exist, and payloads that end inside a word."""
    requests = [framing.request(Op.WRITE, 0, Column.TANH, 0, 0, 4, random.randbytes(32))]
    commands = [(int(op), size) for op in Op for size in (0, 1, 2, 3, 4, 5, 9)]
    commands += [(op, 2) for op in range(16) if op not in list(Op)]
    random.shuffle(commands)
    for number, (op, size) in enumerate(commands):
        # A COMMIT with no rows would read nothing, and one with rows would read words never written.
        column = NODE.model_columns if op == Op.COMMIT else Column.TANH
        payload = random.randbytes(size + random.randrange(2))
        header = framing.HEADER.pack(size << 4 | op, number, column, 2, 4)
        requests.append(framing.frame(header + payload))
    requests.append(framing.request(Op.READ, 0, Column.TANH, 0, 8, 4))
    await _compare(dut, requests)


@cocotb.test()
async def node_serves_the_next_good_request_after_any_noise(dut: Handle) -> None:
    requests = [bytes([Link.ESC, Link.ESC_END]) * (NODE.buffer + 1)]
    for number in range(16):
        good = framing.request(Op.READ, number, Column.INFO, Info.MAGIC, Info.BUILD_HIGH, 2)
        damaged = bytearray(good)
        damaged[random.randrange(1, len(good) - 1)] ^= 1 << random.randrange(8)
        requests += [good, random.choice([bytes(damaged), good[:-3], awkward_bytes(30)])]
    await _compare(dut, [*requests, good])
