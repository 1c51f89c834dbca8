"""`hwres doctor`: the tools, the cache and the serial ports of this computer, and what answers on one."""

from __future__ import annotations

import os
import platform
import shutil
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hwres.cli.devices import BaudOption
from hwres.cli.output import JsonOption, emit
from hwres.errors import HwresError
from hwres.extras import install_command
from hwres.toolchain.cache import cache_dir

if TYPE_CHECKING:
    from hwres.protocol.hardware import Hardware


@dataclass(frozen=True)
class Need:
    """A tool, what it is for, its place or version if it is here, and how to get it if not."""

    name: str
    purpose: str
    found: str | None
    remedy: str
    unusable: str | None = None  # why the copy on PATH is passed over

    def __str__(self) -> str:
        line = f"  {self.name:<32} {self.purpose:<18} {self.found or f'missing: {self.remedy}'}"
        return f"{line}\n    {self.unusable}" if self.unusable else line


@dataclass(frozen=True)
class Port:
    path: str
    description: str
    usable: bool


@dataclass(frozen=True)
class Answer:
    """What a device says of itself. `current` is whether it was built from this hwres's sources."""

    hardware: Hardware
    current: bool
    committed: bool
    alarms: list[str]


def command(
    port: Annotated[
        str | None, typer.Argument(metavar="[PORT]", help="A serial port or pyserial URL to ask.")
    ] = None,
    device: Annotated[str | None, typer.Option("--device", metavar="PORT", help="The same as PORT.")] = None,
    baud: BaudOption = None,
    as_json: JsonOption = False,
) -> None:
    """List tools, cache and serial ports. Nothing is fetched, and no port is opened but the one named."""
    needs, ports, size = _needs(), _ports(), _cache_bytes()
    result: dict[str, Any] = {
        "python": platform.python_version(),
        "tools": needs,
        "cache": {"path": cache_dir(), "bytes": size},
        "ports": ports,
        "device": None,
    }
    barred = "  (no permission: join the group that owns it, often dialout)"
    lines = [
        "Tools",
        *map(str, needs),
        f"Cache\n  {cache_dir()} ({size / 1e6:,.0f} MB; safe to delete)",
        "Serial ports",
        *([f"  {each.path}  {each.description}{barred * (not each.usable)}" for each in ports] or ["  none"]),
    ]
    failure = None
    if name := port or device:
        try:
            result["device"] = answer = _ask(name, baud)
            lines += [f"Device on {name}", *_describe(answer)]
        except HwresError as error:
            failure, result["error"] = error, str(error)
    emit(as_json, result, "\n".join(lines))
    if failure:
        raise failure


def _needs() -> list[Need]:
    from hwres.boards.flashing import DEBIAN_PACKAGES
    from hwres.toolchain.programs import PACKAGES
    from hwres.toolchain.tools import why_unusable

    def simulator(name: str, purpose: str) -> Need:
        fetched = [done.parent / "bin" / name for done in cache_dir().glob(f"{name}-*/.done")]
        places = [str(path) for path in fetched if path.exists()]
        on_path = shutil.which(name)
        reason = why_unusable(name)
        if on_path and not reason:
            places.insert(0, on_path)
        unusable = f"{on_path} {reason}" if on_path and reason else None
        return Need(name, purpose, ", ".join(places) or None, "it is fetched on first need", unusable)

    def system(name: str, purpose: str, package: str) -> Need:
        return Need(name, purpose, shutil.which(name), f"apt install {package}")

    compiler = shutil.which("arm-none-eabi-gcc") or _version("ziglang")
    return [
        simulator("verilator", "--device sim"),
        simulator("iverilog", "verify"),
        *(
            Need(package, "build", _version(package), install_command("boards"))
            for package in dict.fromkeys(PACKAGES.values())
        ),
        Need("arm-none-eabi-gcc or ziglang", "build stm32f405", compiler, install_command("firmware")),
        *(system(name, "flash", package) for name, package in DEBIAN_PACKAGES.items()),
        system("qemu-system-arm", "emulate firmware", "qemu-system-arm"),
    ]


def _version(package: str) -> str | None:
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        return None


def _cache_bytes() -> int:
    total = 0
    for folder, _, names in os.walk(cache_dir()):
        for name in names:
            try:
                total += os.lstat(os.path.join(folder, name)).st_size
            except FileNotFoundError:  # a build is under way
                continue
    return total


def _ports() -> list[Port]:
    from serial.tools.list_ports import comports

    return [
        Port(port.device, port.description, os.access(port.device, os.R_OK | os.W_OK))
        for port in sorted(comports())
    ]


def _ask(name: str, baud: int | None) -> Answer:
    from hwres.faults.device import connect
    from hwres.toolchain.firmware import firmware_build
    from hwres.toolchain.rtl import Rtl

    with connect(name, baud=baud) as device:
        hardware, health = device.hardware, device.driver.health()
    alarms = [str(alarm.name).lower() for alarm in health.alarms]
    return Answer(hardware, hardware.build in (Rtl.find().build, firmware_build()), health.committed, alarms)


def _describe(answer: Answer) -> list[str]:
    hardware = answer.hardware
    return [
        f"  {hardware.bits}-bit words, {hardware.lanes} lanes, {hardware.cells} cells, "
        f"{hardware.words} program words",
        f"  protection {hardware.protection}, {'with' if hardware.injector else 'no'} injector",
        f"  build {hardware.build:08x}, {'' if answer.current else 'not '}from this hwres's sources",
        f"  {'a' if answer.committed else 'no'} model is committed",
        f"  alarms: {', '.join(answer.alarms) or 'none'}",
    ]
