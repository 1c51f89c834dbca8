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
class ToolStatus:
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
class PortStatus:
    path: str
    description: str
    usable: bool

    def __str__(self) -> str:
        advice = "" if self.usable else "  (no permission: join the group that owns it, often dialout)"
        return f"  {self.path}  {self.description}{advice}"


@dataclass(frozen=True)
class DeviceStatus:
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
    tools = _tools()
    ports = _ports()
    size = _cache_bytes()
    result: dict[str, Any] = {
        "python": platform.python_version(),
        "tools": tools,
        "cache": {"path": cache_dir(), "bytes": size},
        "ports": ports,
        "device": None,
    }
    lines = [
        "Tools",
        *map(str, tools),
        f"Cache\n  {cache_dir()} ({size / 1e6:,.0f} MB; safe to delete)",
        "Serial ports",
        *(map(str, ports) if ports else ["  none"]),
    ]
    failure = None
    if name := port or device:
        try:
            result["device"] = answer = _ask(name, baud)
            lines += [f"Device on {name}", *_describe(answer)]
        except HwresError as error:
            failure = error
            result["error"] = str(error)
    emit(as_json, result, "\n".join(lines))
    if failure:
        raise failure


def _tools() -> list[ToolStatus]:
    from hwres.boards.flashing import DEBIAN_PACKAGES
    from hwres.toolchain.programs import PACKAGES
    from hwres.toolchain.tools import why_unusable

    def simulator(name: str, purpose: str) -> ToolStatus:
        fetched = [done.parent / "bin" / name for done in cache_dir().glob(f"{name}-*/.done")]
        places = [str(path) for path in fetched if path.exists()]
        on_path = shutil.which(name)
        reason = why_unusable(name)
        if on_path and not reason:
            places.insert(0, on_path)
        unusable = f"{on_path} {reason}" if on_path and reason else None
        return ToolStatus(name, purpose, ", ".join(places) or None, "it is fetched on first need", unusable)

    def system(name: str, purpose: str, package: str) -> ToolStatus:
        return ToolStatus(name, purpose, shutil.which(name), f"apt install {package}")

    compiler = shutil.which("arm-none-eabi-gcc") or _version("ziglang")
    return [
        simulator("verilator", "--device sim"),
        simulator("iverilog", "verify"),
        *(
            ToolStatus(package, "build", _version(package), install_command("boards"))
            for package in dict.fromkeys(PACKAGES.values())
        ),
        ToolStatus("arm-none-eabi-gcc or ziglang", "build stm32f405", compiler, install_command("firmware")),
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


def _ports() -> list[PortStatus]:
    from serial.tools.list_ports import comports

    return [
        PortStatus(port.device, port.description, os.access(port.device, os.R_OK | os.W_OK))
        for port in sorted(comports())
    ]


def _ask(name: str, baud: int | None) -> DeviceStatus:
    from hwres.faults.device import connect
    from hwres.toolchain.firmware import firmware_build
    from hwres.toolchain.rtl import Rtl

    with connect(name, baud=baud) as device:
        hardware = device.hardware
        health = device.driver.health()
    alarms = [str(alarm.name).lower() for alarm in health.alarms]
    return DeviceStatus(
        hardware, hardware.build in (Rtl.find().build, firmware_build()), health.committed, alarms
    )


def _describe(answer: DeviceStatus) -> list[str]:
    hardware = answer.hardware
    return [
        f"  {hardware.bits}-bit words, {hardware.lanes} lanes, {hardware.cells} cells, "
        f"{hardware.words} program words",
        f"  protection {hardware.protection}, {'with' if hardware.injector else 'no'} injector",
        f"  build {hardware.build:08x}, {'' if answer.current else 'not '}from this hwres's sources",
        f"  {'a' if answer.committed else 'no'} model is committed",
        f"  alarms: {', '.join(answer.alarms) or 'none'}",
    ]
