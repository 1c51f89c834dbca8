"""The STM32F405 firmware as a device: its parameters, and QEMU running it behind a pseudo-terminal."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from hwres.device.transports.serial_port import SerialPort
from hwres.errors import BadInput, DeviceFailed, ToolchainNotFound
from hwres.protocol.driver import Driver
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import DEFAULT_BAUD, Column
from hwres.protocol.transport import NoAnswer
from hwres.toolchain.firmware import DEFAULT_PINS, Firmware, UartPins, firmware_build, stm32f405
from hwres.toolchain.tools import first_errors

# QEMU is stopped when its standard input ends, which happens however this process dies.
_TETHERED = 'exec 3<&0; (read _ <&3; kill -9 $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
_MACHINE = ("-M", "netduinoplus2", "-nodefaults", "-display", "none")
_GREETINGS = 20  # bytes sent before the firmware has started its USART are lost


def firmware_hardware(bits: int = 16, protection: str | None = None, injector: bool = True) -> Hardware:
    """What the STM32F405 image reports: the most that its 128 KiB of RAM hold."""
    if protection == "correct":
        raise BadInput("the firmware has the protections none and detect, not correct")
    sized = Hardware(bits=bits, depth=256, words=4096, buffer=2048, injector=injector, build=firmware_build())
    return replace(sized, protection=protection or sized.protection)


def firmware_image(hardware: Hardware, baud: int = DEFAULT_BAUD, pins: UartPins = DEFAULT_PINS) -> Firmware:
    return stm32f405(hardware.parameters, baud, pins)


@dataclass(frozen=True)
class Emulator:
    """A running QEMU. `port` opens like any serial port."""

    port: str
    process: "subprocess.Popen[str]"

    def wait(self) -> None:
        """Serve until interrupted. QEMU has no reason to end, so that is a failure."""
        assert self.process.stdout
        raise DeviceFailed(f"QEMU ended: {first_errors(self.process.stdout.read()) or 'it was stopped'}")


@contextmanager
def qemu(hardware: Hardware | None = None, pins: UartPins = DEFAULT_PINS) -> Iterator[Emulator]:
    """Build the image if need be, and run it for the length of the block. It answers by then."""
    program = shutil.which("qemu-system-arm")
    if program is None:
        raise ToolchainNotFound("qemu-system-arm is not on PATH; on Debian: apt install qemu-system-arm")
    image = firmware_image(hardware or firmware_hardware(), pins=pins)
    ports = ["-serial", "null"] * (pins.usart - 1) + ["-serial", "pty"]
    # QEMU puts a raw image at address 0, where the flash is mirrored: these are the bytes that a chip gets.
    command = ["sh", "-c", _TETHERED, "sh", program, *_MACHINE, *ports, "-kernel", str(image.binary)]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as process:
        port = _announced_port(process)
        # While nobody has the port open, QEMU looks for a client only once a second.
        held = os.open(port, os.O_RDWR | os.O_NOCTTY)
        try:
            _await_answer(port)
            yield Emulator(port, process)
        finally:
            os.close(held)


def _announced_port(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    said = ""
    for line in process.stdout:
        if found := re.search(r"redirected to (/dev/\S+)", line):
            return found[1]
        said += line
    raise ToolchainNotFound(f"qemu-system-arm could not start: {first_errors(said)}")


def _await_answer(port: str) -> None:
    with closing(SerialPort(port, silence=0.25)) as link:
        for _ in range(_GREETINGS):
            try:
                # Earlier greetings may still be answered. The reply to another request comes after them all.
                Driver(link).read(Column.INFO, 0, 1)
            except NoAnswer:
                continue
            return
    raise DeviceFailed("the firmware does not answer under QEMU")
