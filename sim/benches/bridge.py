"""The bridge alone, between stand-ins for the framers and the core."""

import random
from dataclasses import dataclass, field

import cocotb

from hwres.protocol import framing
from hwres.protocol.table import Column, Op, Status
from sim.bench import Handle
from sim.ports import Ports, instances, unit

_ALARMS = 0x25  # any byte


@dataclass
class _Served:
    reply: bytearray = field(default_factory=bytearray)
    writes: list[tuple[int, int, int]] = field(default_factory=list)
    summed: bytearray = field(default_factory=bytearray)
    commits: list[bool] = field(default_factory=list)


async def _serve(bridge: Ports, request: bytes, *, good: bool = True) -> _Served:
    """Stand in for both framers, which stall at random, and for a core with c + 3r in column c, row r."""
    served = _Served()
    position = 0
    answer = 0
    asked: list[int | None] = [None, None]
    bridge.drive(request_held=1, request_good=good, alarms=_ALARMS)
    for _ in range(1000):
        offered = random.random() < 0.7
        ready = random.random() < 0.7
        empty = position == len(request)
        byte = 0 if empty else request[position]
        await bridge.apply(request_valid=offered and not empty, request_empty=empty, request_data=byte)
        # The core answers after two cycles of reading in a row, and then holds its answer.
        answer = answer if asked[0] is None or asked[1] is None else asked[0]
        await bridge.apply(reply_ready=ready, bus_data=answer)
        asked = [asked[1], bridge.bus_column + 3 * bridge.bus_row if bridge.bus_read else None]
        position += bridge.request_pop
        if bridge.reply_send and ready:
            served.reply.append(bridge.reply_data)
        if bridge.reply_sum and ready:
            served.summed.append(bridge.reply_data)
        if bridge.commit or bridge.uncommit:
            served.commits.append(not bridge.uncommit)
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


@cocotb.test()
async def bridge_sums_every_model_column_and_then_the_checksum_for_a_commit(dut: Handle) -> None:
    ((bridge, parameters),) = await instances(dut, "bridge")
    words = [column + 3 * row for column in range(Column.TERMS + parameters["LANES"]) for row in range(2)]
    for good in (True, False) * 4:
        checksum = random.randbytes(framing.CRC_BYTES)
        bridge.drive(reply_sum_good=good)
        served = await _serve(bridge, framing.HEADER.pack(2 << 4 | Op.COMMIT, 9, 0, 0, 2) + checksum)
        assert served == _Served(
            reply=bytearray(framing.TRAILER.pack(9, 0, Status.OK if good else Status.BAD_CHECKSUM, _ALARMS)),
            summed=bytearray(framing.pack(words, 2) + checksum),
            commits=[good],
        )
