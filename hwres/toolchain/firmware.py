"""Cached builds of the firmware: the STM32F405 image, and the port that runs on this computer."""

import shutil
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hwres.errors import BadInput, ToolchainNotFound
from hwres.extras import install_command, installed, require
from hwres.toolchain.cache import build_hash, cache_dir, cached_build
from hwres.toolchain.sources import source_dir
from hwres.toolchain.tools import Tool

FLASH_ADDRESS = 0x0800_0000
# The sizes of the smallest STM32F405.
FLASH_BYTES = 512 * 1024
RAM_BYTES = 128 * 1024
CLOCK_MHZ = 160

_RAM_ADDRESS = 0x2000_0000
_LOADED = 1  # PT_LOAD
_C_FLAGS = ("-std=c99", "-O2", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic")
_BARE_METAL = ("-ffreestanding", "-nostdlib", "-fno-common", "-fno-unwind-tables", "-fno-stack-protector")

# The USART that each pair of TX and RX pins belongs to, from the data sheet's table of alternate functions.
_USARTS = {
    ("PA9", "PA10"): 1,
    ("PB6", "PB7"): 1,
    ("PA2", "PA3"): 2,
    ("PD5", "PD6"): 2,
    ("PB10", "PB11"): 3,
    ("PC10", "PC11"): 3,
    ("PD8", "PD9"): 3,
    ("PC6", "PC7"): 6,
}


@dataclass(frozen=True)
class UartPins:
    """TX and RX are as the chip sees them."""

    tx: str
    rx: str

    def __post_init__(self) -> None:
        if (self.tx, self.rx) not in _USARTS:
            pairs = ", ".join(f"{tx} and {rx}" for tx, rx in _USARTS)
            raise BadInput(f"no USART has TX on {self.tx!r} and RX on {self.rx!r}; the pairs are {pairs}")

    @property
    def usart(self) -> int:
        return _USARTS[self.tx, self.rx]

    @property
    def defines(self) -> dict[str, int]:
        """As the firmware's macros. GPIO ports count from A = 0."""
        port = ord(self.tx[1]) - ord("A")
        return {"USART": self.usart, "GPIO": port, "TX_PIN": int(self.tx[2:]), "RX_PIN": int(self.rx[2:])}


DEFAULT_PINS = UartPins("PA9", "PA10")


@dataclass(frozen=True)
class Firmware:
    """A built image. `binary` is what goes into flash at FLASH_ADDRESS."""

    elf: Path
    binary: Path
    compiler: str

    @property
    def flash_bytes(self) -> int:
        return self.binary.stat().st_size

    @property
    def ram_bytes(self) -> int:
        """The RAM that the image uses, with its stack."""
        return sum(segment.size for segment in _segments(self.elf) if segment.address >= _RAM_ADDRESS)


@dataclass(frozen=True)
class _Segment:
    address: int
    size: int
    contents: bytes


def firmware_build() -> int:
    return build_hash([source_dir("firmware")])


def stm32f405(parameters: Mapping[str, int], baud: int, pins: UartPins = DEFAULT_PINS) -> Firmware:
    """The image for `Hardware.parameters`, by arm-none-eabi-gcc if that is on PATH, else by Zig."""
    port = source_dir("firmware") / "ports" / "stm32f405"
    if compiler := _on_path("arm-none-eabi-gcc"):
        target = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=soft", "-fno-tree-loop-distribute-patterns"]
    else:
        compiler = _zig()
        target = ["cc", "-target", "thumb-freestanding-eabi", "-mcpu=cortex_m4", "-rtlib=none"]
    options = [*target, *_BARE_METAL, *_options({**parameters, **pins.defines, "BAUD": baud})]

    def build(folder: Path) -> None:
        compiler.run([*options, *_inputs(port), "-T", port / "link.ld", "-o", "hwres.elf"], folder)
        (flash,) = (part for part in _segments(folder / "hwres.elf") if part.address == FLASH_ADDRESS)
        (folder / "hwres.bin").write_bytes(flash.contents)

    folder = cached_build("stm32f405", [source_dir("firmware"), compiler.version, *options], build)
    return Firmware(folder / "hwres.elf", folder / "hwres.bin", compiler.version)


def host_port(parameters: Mapping[str, int], flags: Sequence[str] = ()) -> Path:
    """A program that is the device on its standard input and output, by `cc` with these further flags."""
    compiler = _on_path("cc")
    if compiler is None:
        raise ToolchainNotFound("the firmware's host port needs a C compiler, and cc is not on PATH")
    options = [*_options(parameters), *flags]
    port = source_dir("firmware") / "ports" / "host"

    def build(folder: Path) -> None:
        compiler.run([*options, *_inputs(port), "-o", "hwres-host"], folder)

    return (
        cached_build("host-port", [source_dir("firmware"), compiler.version, *options], build) / "hwres-host"
    )


def _segments(path: Path) -> list[_Segment]:
    """The segments that a 32-bit ELF file loads. Zig's objcopy would first have to be compiled."""
    elf = path.read_bytes()
    table, stride, count = struct.unpack_from("<I10xHH", elf, 28)
    headers = (struct.unpack_from("<II4xIII", elf, table + stride * number) for number in range(count))
    return [
        _Segment(address, size, elf[offset : offset + stored])
        for kind, offset, address, stored, size in headers
        if kind == _LOADED
    ]


def _options(parameters: Mapping[str, int]) -> list[str]:
    defines = {**parameters, "BUILD": firmware_build()}
    return [*_C_FLAGS, *(f"-DHWRES_{name}={value:d}" for name, value in defines.items())]


def _inputs(port: Path) -> list[str | Path]:
    shared = source_dir("firmware")
    return ["-I", shared, *sorted(shared.glob("*.c")), *sorted(port.glob("*.c"))]


def _on_path(name: str) -> Tool | None:
    if (found := shutil.which(name)) is None:
        return None
    return Tool(Path(found), Tool(Path(found), "").run(["--version"]).splitlines()[0])


class _Zig(Tool):
    @property
    def env(self) -> dict[str, str]:
        folder = str(cache_dir() / "zig")
        return super().env | {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}


def _zig() -> Tool:
    if not installed("ziglang"):
        raise ToolchainNotFound(
            f"the firmware needs arm-none-eabi-gcc on PATH, or else Zig: {install_command('firmware')}"
        )
    path = Path(require("ziglang", "firmware").__path__[0]) / "zig"
    return _Zig(path, f"zig {Tool(path, '').run(['version']).strip()}")
