"""The protocol in RTL: the bridge alone between stand-ins, and the node against the `model` device."""

import random
from dataclasses import dataclass, field

import cocotb
import numpy as np

from hwres.device.device import Device
from hwres.device.transports.software import SoftwareDevice
from hwres.protocol import framing
from hwres.protocol.table import Column, Info, Op, Status
from hwres.verify.lockstep import random_case, run_case
from hwres.verify.units import NODE
from sim.bench import Handle
from sim.benches.link import awkward_bytes
from sim.ports import Ports, unit
from sim.session import seeded

_ALARMS = 0x25


@dataclass
class _Served:
    reply: bytearray = field(default_factory=bytearray)
    writes: list[tuple[int, int, int]] = field(default_factory=list)


async def _serve(bridge: Ports, request: bytes, *, good: bool = True) -> _Served:
    """Stand in for both framers, which stall at random, and for a core with c + 3r in column c, row r."""
    served, position, answer = _Served(), 0, 0
    asked: list[int | None] = [None, None]
    bridge.drive(request_held=1, request_good=good, alarms=_ALARMS)
    for _ in range(1000):
        offered, ready = random.random() < 0.7, random.random() < 0.7
        empty, byte = position == len(request), (request + b"?")[position]
        await bridge.apply(request_valid=offered and not empty, request_empty=empty, request_data=byte)
        # The core answers after two cycles of reading in a row, and then holds its answer.
        answer = answer if asked[0] is None or asked[1] is None else asked[0]
        await bridge.apply(reply_ready=ready, bus_data=answer)
        asked = [asked[1], bridge.bus_column + 3 * bridge.bus_row if bridge.bus_read else None]
        position += bridge.request_pop
        if bridge.reply_send and ready:
            served.reply.append(bridge.reply_data)
        if bridge.bus_write:
            served.writes.append((bridge.bus_column, bridge.bus_row, bridge.bus_data))
        released = bridge.request_release
        await bridge.tick()
        if released:
            await bridge.tick(request_held=0)
            await bridge.until("idle")
            return served
    raise AssertionError("the request was never released")


@cocotb.test()
async def bridge_turns_requests_into_bus_cycles_and_replies(dut: Handle) -> None:
    bridge = await unit(dut, "bridge")

    def header(op: int, row: int, stop: int = 0) -> bytes:
        return framing.HEADER.pack(2 << 4 | op, 9, 5, row, stop)

    def trailer(step: int, status: Status) -> bytes:
        return framing.TRAILER.pack(9, step, status, _ALARMS)

    written = await _serve(bridge, header(Op.WRITE, 255) + b"\x12\x34\xab\xcd")
    assert written == _Served(bytearray(trailer(0, Status.OK)), [(5, 255, 0x1234), (5, 256, 0xABCD)])
    for request, reply in (
        (header(Op.READ, 100, 103), framing.pack([305, 308, 311], 2) + trailer(0, Status.OK)),
        (header(Op.SEEK, 700), trailer(700, Status.OK)),
        (header(Op.STEP, 700) + b"\0\0", trailer(700, Status.NOT_COMMITTED)),
        (header(15, 0), trailer(700, Status.BAD_REQUEST)),
        (header(Op.WRITE, 0) + b"\0", trailer(700, Status.BAD_REQUEST)),
    ):
        assert await _serve(bridge, request) == _Served(bytearray(reply))
    bridge.drive(committed=1)
    assert (await _serve(bridge, header(Op.STEP, 699) + b"\0\0")).reply == trailer(700, Status.OUT_OF_STEP)
    refused = await _serve(bridge, header(Op.WRITE, 0) + b"\0\0", good=False)
    assert (refused, bridge.err) == (_Served(bytearray(trailer(700, Status.BAD_FRAME))), 0)


class _Recorded(SoftwareDevice):
    """Keeps what it was sent."""

    def __init__(self) -> None:
        self.requests: list[bytes] = []
        super().__init__(NODE)

    def write(self, data: bytes) -> None:
        self.requests.append(data)
        super().write(data)


async def _exchange(node: Ports, wire: bytes) -> bytes:
    """Send bytes and take the replies, stalling on both sides."""
    reply, sent = bytearray(), 0
    for _ in range(20_000):
        offered, ready = sent < len(wire) and random.random() < 0.8, random.random() < 0.7
        await node.apply(rx_valid=offered, rx_data=(wire + b"?")[sent], tx_ready=ready)
        if sent == len(wire) and node.idle:
            return bytes(reply)
        sent += offered and node.rx_ready
        reply.extend([node.tx_data] if ready and node.tx_valid else [])
        await node.tick()
    raise AssertionError("the node never became idle")


async def _agree(node: Ports, requests: list[bytes]) -> None:
    reference = SoftwareDevice(NODE)
    for number, wire in enumerate(requests):
        reference.write(wire)
        assert await _exchange(node, wire) == reference.read(1 << 20), f"request {number}: {wire[:24]!r}"


@cocotb.test()
async def node_runs_a_model_as_the_model_device_does_byte_for_byte(dut: Handle) -> None:
    node, recorded = await unit(dut, "node"), _Recorded()
    run_case(Device(recorded), random_case(seeded(), NODE, 6, neurons=4))
    # The last request is a STEP: sent again, it must not step twice.
    await _agree(node, [*recorded.requests, recorded.requests[-1]])


@cocotb.test()
async def node_serves_the_next_good_request_after_any_noise(dut: Handle) -> None:
    node, requests = await unit(dut, "node"), []
    for number in range(16):
        good = framing.request(Op.READ, number, Column.INFO, Info.MAGIC, Info.BUILD_HIGH, 2)
        damaged = np.frombuffer(good, np.uint8).copy()
        damaged[random.randrange(1, len(good) - 1)] ^= 1 << random.randrange(8)
        noise = random.choice([damaged.tobytes(), good[:-3], awkward_bytes(30)])
        requests += [noise if number else b"\xdb\xdc" * 300, good]
    await _agree(node, requests)
