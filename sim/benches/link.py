"""The modules between the pins and the bridge: the UART's receiver and transmitter, and frames in and out."""

import logging
import random
from itertools import product

import cocotb
from cocotb.triggers import Timer
from cocotbext.uart import UartSink, UartSource

from hwres.protocol import framing
from hwres.protocol.table import Link
from sim.bench import PERIOD_NS, Handle, cycles, now
from sim.ports import Ports, instances, unit

_AWKWARD = bytes([Link.END, Link.ESC, Link.CAN, Link.ESC_END, Link.ESC_ESC, Link.ESC_CAN, 0, 255])
_ESCAPES: dict[int, int] = {Link.END: Link.ESC_END, Link.ESC: Link.ESC_ESC, Link.CAN: Link.ESC_CAN}
_CRC_POLYNOMIAL = 0xEDB88320


def awkward_bytes(count: int) -> bytes:
    """Random bytes, a third of them ones that the framing treats specially."""
    return bytes(
        random.choice(_AWKWARD) if random.random() < 0.3 else random.getrandbits(8) for _ in range(count)
    )


def _nearly_right_checksums(body: bytes) -> list[bytes]:
    """Checksums of `body` that each leave one bit of the receiver's CRC register wrong."""
    right = int.from_bytes(framing.checksum(body), "little")
    checksums = []
    for bit in range(32):
        error = 1 << bit
        for _ in range(32):  # run the register backwards over the checksum's bits
            error = (error ^ _CRC_POLYNOMIAL) << 1 | 1 if error >> 31 else error << 1
        checksums.append((right ^ error).to_bytes(4, "little"))
    return checksums


def _escaped(data: bytes) -> bytes:
    return b"".join(bytes([Link.ESC, _ESCAPES[byte]] if byte in _ESCAPES else [byte]) for byte in data)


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
    for rx, parameters in await instances(dut, "uart_rx"):
        logging.getLogger(f"cocotb.{rx.inputs.rx_i._path}").setLevel(logging.WARNING)
        for divisor, error in ((4, 0), (9, -0.02), (9, 0.02), (20, -0.03), (20, 0.03)):
            rx.drive(rx=1, divisor=divisor)
            await cycles(12 * divisor)
            bit_ns = round((divisor + parameters["FRACTION"] / 256) * (1 + error) * PERIOD_NS)
            data = awkward_bytes(5)
            UartSource(rx.inputs.rx_i, 1e9 / (bit_ns + 0.01)).write_nowait(data)
            assert await _listen(rx, 10 * (len(data) + 1) * bit_ns // PERIOD_NS) == data, f"{bit_ns} ns a bit"
            rx.expect("after the last byte", idle=1, err=0)


@cocotb.test()
async def uart_rx_samples_in_the_middle_of_each_bit_at_any_divisor(dut: Handle) -> None:
    """Each bit is wrong except for five cycles in its middle. Every bit of the divisor takes both values."""
    for rx, parameters in await instances(dut, "uart_rx"):
        for divisor in (0x55, 0xAA):
            await rx.tick(rx=1, divisor=divisor)
            await rx.until("idle", 12 * divisor)
            bit_cycles = divisor + parameters["FRACTION"] / 256
            byte = random.getrandbits(8)
            began = now()
            await rx.tick(rx=0)
            for number, level in enumerate([*(byte >> bit & 1 for bit in range(8)), 1], 1):
                await cycles(began + round((number + 0.5) * bit_cycles) - 2 - now())
                rx.drive(rx=level)
                if number <= 8:
                    await cycles(5)
                    rx.drive(rx=not level)
                    rx.expect("inside a byte", idle=0)
            assert await _listen(rx, divisor) == bytes([byte]), f"at a divisor of {divisor}"


@cocotb.test()
async def uart_rx_ignores_a_glitch_anywhere_in_a_bit(dut: Handle) -> None:
    rx = await unit(dut, "uart_rx")
    divisor = 8
    await rx.tick(rx=1, divisor=divisor)
    await cycles(16 * divisor)
    for glitch in range(divisor):
        await rx.tick(rx=0)
        await cycles(divisor - 1)
        for level, cycle in product((0, 0, 0, 0, 1, 1, 1, 1), range(divisor)):
            await rx.tick(rx=level ^ (cycle == glitch))
        rx.drive(rx=1)
        assert await _listen(rx, 2 * divisor) == b"\xf0", f"with a glitch in cycle {glitch} of each bit"


@cocotb.test()
async def uart_rx_gives_no_byte_for_a_glitch_or_a_line_held_low(dut: Handle) -> None:
    rx = await unit(dut, "uart_rx")
    await rx.tick(rx=1, divisor=8)
    await cycles(128)
    await rx.tick(rx=0)
    rx.drive(rx=1)
    for _ in range(8):
        await cycles()
        rx.expect("after a glitch of one cycle", idle=1)
    for low in (2, 8 * 10, 8 * 20, 8 * 40):
        rx.drive(rx=0)
        data = await _listen(rx, low)
        rx.drive(rx=1)
        data += await _listen(rx, 96)
        assert (data, rx.idle) == (b"", 1), f"{low} cycles low"


@cocotb.test()
async def uart_tx_sends_each_byte_once(dut: Handle) -> None:
    divisor = 4
    for tx, parameters in await instances(dut, "uart_tx"):
        logging.getLogger(f"cocotb.{tx.handle.tx_o._path}").setLevel(logging.WARNING)
        bit_cycles = divisor + parameters["FRACTION"] / 256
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


@cocotb.test()
async def uart_tx_holds_each_bit_for_its_time_at_any_divisor(dut: Handle) -> None:
    for tx, parameters in await instances(dut, "uart_tx"):
        for divisor in (0x55, 0xAA):
            bit_cycles = divisor + parameters["FRACTION"] / 256
            byte = random.getrandbits(8)
            await tx.tick(divisor=divisor)
            tx.expect("before a byte", tx=1, ready=1)
            await tx.pulse("valid", data=byte)
            began = now()
            for number, level in enumerate([0, *(byte >> bit & 1 for bit in range(8)), 1]):
                for cycle in (int(number * bit_cycles) + 1, int((number + 1) * bit_cycles) - 2):
                    await cycles(began + cycle - now())
                    tx.expect(f"{cycle} cycles into a byte at a divisor of {divisor}", tx=level, ready=0)
            await tx.until("ready", 4)


async def _deframed(deframe: Ports, wire: bytes) -> bytes | bool | None:
    """The request that `wire` gives, or False if it is refused, or None if it is dropped."""
    for byte in wire:
        assert deframe.rx_ready
        await deframe.pulse("rx_valid", rx_data=byte)
        if random.random() < 0.1:
            await deframe.tick(rx_data=random.choice(_AWKWARD))  # with no rx_valid_i, it means nothing
    await cycles(4)
    if not deframe.held:
        return None
    assert not deframe.rx_ready
    body = bytearray()
    good = deframe.good
    await deframe.pulse("rx_valid", rx_data=random.choice(_AWKWARD))  # not accepted, so it changes nothing
    while good and not deframe.empty:
        assert len(body) < len(wire), "empty_o never rose"
        await deframe.until("valid")
        body.append(deframe.data)
        await deframe.pulse("pop")
        await cycles(random.choice([1, 3]))
        deframe.expect("with no fault", err=0, buffer_err=0)
    if good:
        await cycles(2)
        deframe.expect("after the last byte", valid=0, empty=1)
    await deframe.pulse("release")
    deframe.expect("after a release", rx_ready=1, valid=0, held=0)
    return bytes(body) if good else False


@cocotb.test()
async def deframe_passes_whole_requests_and_no_others(dut: Handle) -> None:
    ((deframe, parameters),) = await instances(dut, "deframe")
    body = awkward_bytes(20)
    whole = framing.frame(body)
    longest = awkward_bytes(parameters["BUFFER"] - framing.CRC_BYTES)
    # After ESC, a byte that is one bit away from an escape code damages the frame.
    near_misses = [
        (framing.frame(bytes([plain]) + body).replace(bytes([code]), bytes([code ^ 1 << bit]), 1), False)
        for plain, code in _ESCAPES.items()
        for bit in range(8)
    ]
    short = body[: framing.HEADER.size]
    near_misses += [(_escaped(short + each) + framing.END, False) for each in _nearly_right_checksums(short)]
    for wire, expected in (
        (framing.END * 3, None),
        (framing.frame(body[:6]), None),
        (framing.frame(longest), longest),
        (framing.frame(longest + b"!"), False),
        (framing.frame(body[:7]), body[:7]),
        (b"!" + whole, False),
        (whole[:-1] + bytes([Link.ESC, Link.END]), False),
        (framing.frame(longest)[:-1] + b"!" + framing.END, False),
        (bytes([Link.ESC, Link.END]), None),
        (whole, body),
        *near_misses,
        (_escaped(body + framing.checksum(body)) + framing.END, body),
    ):
        assert await _deframed(deframe, wire) == expected, f"for {wire!r}"


async def _offer(frame: Ports, strobe: str, data: int = 0) -> None:
    await frame.apply(**{strobe: 1}, data=data)
    await frame.until("ready", 256)
    await frame.pulse(strobe)


@cocotb.test()
async def frame_escapes_and_ends_replies_under_back_pressure(dut: Handle) -> None:
    frame = await unit(dut, "frame")
    wire = bytearray()

    async def drain() -> None:
        while True:
            await frame.inputs.clk_i.rising_edge
            await Timer(1, "ns")
            await frame.apply(tx_ready=(ready := random.random() < 0.5))
            wire.extend([frame.tx_data] if ready and frame.tx_valid else [])

    cocotb.start_soon(drain())
    bodies = [awkward_bytes(length) for length in (0, 1, 30, 9)]
    bodies.append(bytes(special ^ 1 << bit for special in _ESCAPES for bit in range(8)))
    # The CRC needs escapes too, and its last byte is next to END.
    for special in _ESCAPES:
        candidates = (number.to_bytes(2) for number in range(1 << 16))
        bodies.append(next(body for body in candidates if framing.checksum(body)[-1] == special))
    for body in bodies:
        for byte in body:
            await _offer(frame, "send", byte)
            frame.expect("with a byte to send", idle=0)
        await _offer(frame, "end")
        frame.expect("while the CRC goes out", idle=0)
    await cycles(4)
    await frame.until("idle", 256)
    assert (bytes(wire), frame.err) == (b"".join(map(framing.frame, bodies)), 0)


@cocotb.test()
async def frame_lends_its_crc_without_sending(dut: Handle) -> None:
    frame = await unit(dut, "frame")
    body = awkward_bytes(3)
    right = framing.checksum(body)
    for checksum in (right, *_nearly_right_checksums(body), right):
        for byte in body + checksum:
            await _offer(frame, "sum", byte)
            assert not frame.tx_valid
        await cycles(4)
        frame.expect(f"for the checksum {checksum.hex()}", sum_good=checksum == right)
        await frame.pulse("clear")
