"""The modules between the pins and the bridge: the UART's two halves, and frames in and out."""

import logging
import random

import cocotb
from cocotb.triggers import Timer
from cocotbext.uart import UartSink, UartSource

from hwres.protocol import framing
from hwres.protocol.table import Link
from sim.bench import PERIOD_NS, Handle, cycles
from sim.ports import Ports, unit

_AWKWARD = bytes([Link.END, Link.ESC, Link.ESC_END, Link.ESC_ESC, 0, 255])


def awkward_bytes(count: int) -> bytes:
    """Random bytes, a third of them ones that the framing treats specially."""
    return bytes(
        random.choice(_AWKWARD) if random.random() < 0.3 else random.getrandbits(8) for _ in range(count)
    )


async def _listen(rx: Ports, count: int) -> tuple[bytes, bool]:
    """The bytes of the next `count` cycles, and whether there was a break."""
    data, broke = bytearray(), False
    for _ in range(count):
        await cycles()
        data += bytes([rx.data] if rx.valid else [])
        broke |= bool(rx.handle.break_o.value)
    return bytes(data), broke


@cocotb.test()
async def uart_rx_receives_at_three_percent_off_the_rate(dut: Handle) -> None:
    rx = await unit(dut, "uart_rx")
    logging.getLogger(f"cocotb.{rx.inputs.rx_i._path}").setLevel(logging.WARNING)
    for divisor, bit_ns in ((4, 40), (20, 194), (20, 206)):
        rx.drive(rx=1, divisor=divisor)
        await cycles(12 * divisor)
        source, data = UartSource(rx.inputs.rx_i, 1e9 / (bit_ns + 0.01)), awkward_bytes(5)
        source.write_nowait(data)
        assert await _listen(rx, 10 * (len(data) + 1) * bit_ns // PERIOD_NS) == (data, False)
        assert (rx.idle, rx.err) == (1, 0)


@cocotb.test()
async def uart_rx_tells_a_break_from_a_glitch_and_a_bad_stop_bit(dut: Handle) -> None:
    rx = await unit(dut, "uart_rx")
    await rx.tick(rx=1, divisor=4)
    await cycles(64)
    for low, is_break in ((1, False), (4 * 20, False), (4 * 32, True)):
        rx.drive(rx=0)
        during = await _listen(rx, low)
        rx.drive(rx=1)
        after = await _listen(rx, 48)
        assert (during[0] + after[0], during[1] or after[1], rx.idle) == (b"", is_break, 1), (
            f"{low} cycles low"
        )


@cocotb.test()
async def uart_tx_sends_each_byte_once(dut: Handle) -> None:
    tx = await unit(dut, "uart_tx")
    logging.getLogger(f"cocotb.{tx.handle.tx_o._path}").setLevel(logging.WARNING)
    divisor, data = 5, awkward_bytes(12)
    sink = UartSink(tx.handle.tx_o, 1e9 / (divisor * PERIOD_NS))
    await tx.tick(divisor=divisor)
    for byte in data:
        await cycles(random.choice([1, 1, 70]))
        await tx.apply(valid=1, data=byte)
        await tx.until("ready", 12 * divisor)
        await tx.tick()
        tx.drive(valid=0, data=~byte)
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
