"""A transport through the UART pins of `hwres_top`, for the real driver and controller in a bench.

The host's code blocks, so it runs in a thread: `await bridge(function)(...)`, from `cocotb.task`.
"""

import logging
from typing import Self

from cocotb.task import bridge, resume
from cocotbext.uart import UartSink, UartSource

from hwres.protocol.driver import Driver
from hwres.protocol.framing import END, RESET
from hwres.protocol.hardware import Hardware
from hwres.protocol.transport import Transport
from sim.bench import PERIOD_NS, Handle, cycles, start
from sim.flip_flops import power_up
from sim.session import tested_hardware

FASTEST = 4  # clock cycles in a bit


class PinTransport(Transport):
    """Make one with `await PinTransport.open(dut, hardware)`. Transport's methods need a bridged thread."""

    def __init__(self, dut: Handle, hardware: Hardware, divisor: int) -> None:
        self.dut = dut
        self.divisor = divisor
        self.timeout_cycles = hardware.longest_silence
        for pin in (dut.rx_i, dut.tx_o):
            logging.getLogger(f"cocotb.{pin._path}").setLevel(logging.WARNING)  # or each byte is logged
        baud = 1e9 / (divisor * PERIOD_NS)
        self.source = UartSource(dut.rx_i, baud)
        self.sink = UartSink(dut.tx_o, baud)

    @classmethod
    async def open(cls, dut: Handle, hardware: Hardware, divisor: int = FASTEST) -> Self:
        """Start the clock, reset the design and attach to its pins."""
        dut.rx_i.value = 1
        dut.divisor_i.value = divisor
        await start(dut)
        return cls(dut, hardware, divisor)

    def write(self, data: bytes) -> None:
        resume(self.send)(data)

    def read(self, limit: int) -> bytes:
        return resume(self.receive)(limit)

    def reset(self) -> None:
        resume(self.send_reset)()

    async def send(self, data: bytes) -> None:
        """Returns once the last stop bit is out."""
        if data:
            self.source.write_nowait(data)
            await self.source.wait()

    async def receive(self, limit: int) -> bytes:
        """Bytes up to the end of a frame, or until the design is idle or has been silent for too long."""
        data = b""
        quiet = 0
        byte_time = 10 * self.divisor
        while quiet < self.timeout_cycles and len(data) < limit and not data.endswith(END):
            await cycles(byte_time)
            if not self.sink.empty():
                data += self.sink.read_nowait(min(self.sink.count(), limit - len(data)))
                quiet = 0
            elif self.dut.idle_o.value == 1:
                break
            else:
                quiet += byte_time
        return data

    async def send_reset(self) -> None:
        await self.send(RESET)
        await cycles(12 * self.divisor)  # for a byte that was on its way out
        self.sink.clear()


async def connect(dut: Handle, divisor: int = FASTEST) -> tuple[PinTransport, Driver]:
    """Power the design up, and identify it as a host would."""
    await power_up(dut)
    pins = await PinTransport.open(dut, tested_hardware(), divisor)
    return pins, await bridge(Driver)(pins)
