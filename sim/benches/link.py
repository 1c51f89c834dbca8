"""The modules between the pins and the bridge: the UART's two halves, and frames in and out."""

import logging
import random

import cocotb
from cocotb.triggers import Timer
from cocotbext.uart import UartSink, UartSource

from hwres.protocol import framing
from hwres.protocol.table import Link
from sim.bench import PERIOD_NS, Handle, cycles
from sim.ports import Ports, instances, unit

_AWKWARD = bytes([Link.END, Link.ESC, Link.CAN, Link.ESC_END, Link.ESC_ESC, Link.ESC_CAN, 0, 255])


def awkward_bytes(count: int) -> bytes:
    """Random bytes, a third of them ones that the framing treats specially."""
    return bytes(
        random.choice(_AWKWARD) if random.random() < 0.3 else random.getrandbits(8) for _ in range(count)
    )


async def _listen(rx: Ports, count: int) -> bytes:
    """The bytes of the next `count` cycles."""
    data = bytearray()
    for _ in range(count):
        await cycles()
        if rx.valid:
            data.append(rx.data)
    return bytes(data)


@cocotb.test()
async def uart_rx_receives_at_three_percent_off_the_rate(dut: Handle) -> None:
    for rx, size in await instances(dut, "uart_rx"):
        logging.getLogger(f"cocotb.{rx.inputs.rx_i._path}").setLevel(logging.WARNING)
        for divisor, error in ((4, 0), (9, -0.02), (9, 0.02), (20, -0.03), (20, 0.03)):
            rx.drive(rx=1, divisor=divisor)
            await cycles(12 * divisor)
            bit_ns = round((divisor + size["FRACTION"] / 256) * (1 + error) * PERIOD_NS)
            data = awkward_bytes(5)
            UartSource(rx.inputs.rx_i, 1e9 / (bit_ns + 0.01)).write_nowait(data)
            assert await _listen(rx, 10 * (len(data) + 1) * bit_ns // PERIOD_NS) == data, f"{bit_ns} ns a bit"
            assert (rx.idle, rx.err) == (1, 0)


@cocotb.test()
async def uart_rx_gives_no_byte_for_a_glitch_or_a_line_held_low(dut: Handle) -> None:
    rx = await unit(dut, "uart_rx")
    await rx.tick(rx=1, divisor=4)
    await cycles(64)
    for low in (1, 4 * 10, 4 * 20, 4 * 40):
        rx.drive(rx=0)
        data = await _listen(rx, low)
        rx.drive(rx=1)
        data += await _listen(rx, 48)
        assert (data, rx.idle) == (b"", 1), f"{low} cycles low"


@cocotb.test()
async def uart_tx_sends_each_byte_once(dut: Handle) -> None:
    divisor = 4
    for tx, size in await instances(dut, "uart_tx"):
        logging.getLogger(f"cocotb.{tx.handle.tx_o._path}").setLevel(logging.WARNING)
        bit_cycles = divisor + size["FRACTION"] / 256
        data = awkward_bytes(12)
        sink = UartSink(tx.handle.tx_o, 1e9 / (bit_cycles * PERIOD_NS))
        await tx.tick(divisor=divisor)
        for byte in data:
            await cycles(random.choice([1, 1, 70]))
            await tx.pulse("valid", data=byte)
            tx.drive(data=~byte)
            assert await tx.until("ready", 16 * divisor) == int(10 * bit_cycles)
        await cycles(24 * divisor)
        assert (sink.read_nowait(), tx.tx, tx.err) == (data, 1, 0)


async def _deframed(deframe: Ports, wire: bytes) -> bytes | bool | None:
    """The request that `wire` gives, or False if it is refused, or None if it is dropped."""
    for byte in wire:
        assert deframe.rx_ready
        await deframe.pulse("rx_valid", rx_data=byte)
    await cycles(4)
    if not deframe.held:
        return None
    assert not deframe.rx_ready
    body, good = bytearray(), deframe.good
    while good and not deframe.empty:
        assert len(body) < len(wire), "empty_o never rose"
        await deframe.until("valid")
        body.append(deframe.data)
        await deframe.pulse("pop")
        await cycles(random.choice([1, 3]))
        assert (deframe.err, deframe.buffer_err) == (0, 0)
    await deframe.pulse("release")
    await deframe.until("rx_ready")
    return bytes(body) if good else False


@cocotb.test()
async def deframe_passes_whole_requests_and_no_others(dut: Handle) -> None:
    deframe, body = await unit(dut, "deframe"), awkward_bytes(20)
    whole, longest = framing.frame(body), awkward_bytes(256 - framing.CRC_BYTES)
    for wire, expected in (
        (framing.END * 3, None),
        (framing.frame(body[:6]), None),
        (framing.frame(longest), longest),
        (framing.frame(longest + b"!"), False),
        (framing.frame(body[:7]), body[:7]),
        (b"!" + whole, False),
        (whole[:-1] + bytes([Link.ESC, Link.END]), False),
        (framing.frame(b"\xc0 escaped").replace(bytes([Link.ESC_END]), b"\0", 1), False),
        (whole, body),
    ):
        assert await _deframed(deframe, wire) == expected, f"for {wire!r}"


async def _offer(frame: Ports, strobe: str, data: int = 0) -> None:
    await frame.apply(**{strobe: 1}, data=data)
    await frame.until("ready", 256)
    await frame.pulse(strobe)


@cocotb.test()
async def frame_escapes_and_ends_replies_under_back_pressure(dut: Handle) -> None:
    frame, wire = await unit(dut, "frame"), bytearray()

    async def drain() -> None:
        while True:
            await frame.inputs.clk_i.rising_edge
            await Timer(1, "ns")
            await frame.apply(tx_ready=(ready := random.random() < 0.5))
            wire.extend([frame.tx_data] if ready and frame.tx_valid else [])

    cocotb.start_soon(drain())
    bodies = [awkward_bytes(length) for length in (0, 1, 30, 9, 9, 9)]
    for body in bodies:
        for byte in body:
            await _offer(frame, "send", byte)
        await _offer(frame, "end")
    await cycles(4)
    await frame.until("idle", 256)
    assert (bytes(wire), frame.err) == (b"".join(map(framing.frame, bodies)), 0)


@cocotb.test()
async def frame_lends_its_crc_without_sending(dut: Handle) -> None:
    frame, body = await unit(dut, "frame"), awkward_bytes(12)
    for data, good in ((body + b"\0\0\0\0", False), (body + framing.checksum(body), True)):
        for byte in data:
            await _offer(frame, "sum", byte)
            assert not frame.tx_valid
        await cycles(4)
        assert frame.sum_good == good
        await frame.pulse("clear")
