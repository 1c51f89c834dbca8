"""Compiling Verilog and C++ with Verilator into a cached shared library or program."""

import os
import platform
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from hwres.errors import BuildFailed
from hwres.toolchain.cache import Key, cached_build, is_plain
from hwres.toolchain.elaboration import Elaboration
from hwres.toolchain.sources import source_dir
from hwres.toolchain.tools import Tool, verilator
from hwres.toolchain.wrapper import TEMPLATE, WRAPPER, wrapper

_VERILATOR_FLAGS = ("--cc", "--exe", "--prefix", "Vtop", "-O3", "--no-MMD", "-Wno-fatal")
_TWO_STATE_FLAGS = ("--x-assign", "fast", "--x-initial", "fast")
# No -march=native: a home folder is often shared by machines with different processors.
_COMPILER_FLAGS = ("-fPIC",) if sys.platform == "darwin" else ("-fPIC", "-fno-semantic-interposition")
# A parity is two instructions with popcnt, which x86 processors have had since 2008.
_FAST = "-O3 -mpopcnt" if platform.machine() == "x86_64" else "-O3"
_OPTIMISATION = (f"OPT_FAST={_FAST}", "OPT_SLOW=-O0", "OPT_GLOBAL=-O1")

# One process loads several simulators, and perhaps an older libstdc++ than conda's compiler has. So a
# library carries its own and exports only its C functions.
_EXPORTS = "{ global: *; local: _Z*; };\n"
_PRIVATE_RUNTIME = ("-Wl,--version-script=exports.map", "-Wl,--exclude-libs,ALL", "-Wl,-z,defs")
_STATIC_RUNTIME = ("-static-libstdc++", "-static-libgcc")


@dataclass(frozen=True)
class _VerilatedSources:
    top: str
    sources: Sequence[Path]
    parameters: Mapping[str, int]
    include_dirs: Sequence[Path]
    defines: Sequence[str]
    flags: Sequence[str]
    interface: str
    wrapped: bool

    @property
    def elaborating(self) -> list[str]:
        """The options that choose the top module and its parameters."""
        values = [f"-G{name}={int(value)}" for name, value in sorted(self.parameters.items())]
        return ["--top-module", self.top, *values]

    @property
    def defining(self) -> list[str]:
        return [f"-D{define}" for define in self.defines]


def shared_library(
    top: str,
    sources: Sequence[Path],
    *,
    parameters: Mapping[str, int],
    include_dirs: Sequence[Path] = (),
    defines: Sequence[str] = (),
    flags: Sequence[str] = (),
    interface: str = "",
    wrapped: bool = False,
) -> Path:
    """An optimised library for ctypes, which exports the `extern "C"` functions of its C++ sources.

    `sources` are Verilog, .vlt and .cpp files, and the model's class is `Vtop`. Both languages see
    `include_dirs` and `defines` (`NAME` or `NAME=VALUE`). `flags` go to Verilator, after the defaults.
    The C++ also sees the headers of sim/, and the text of `interface` as `interface.h`. A `wrapped` design
    is put inside the module of wrapper.py, which can settle it if a .vlt file is among the sources.
    The build is keyed on all of these, by contents, and on the headers beside each C++ source.
    """
    design = _VerilatedSources(top, sources, parameters, include_dirs, defines, flags, interface, wrapped)
    return _cached(design, "Vtop.so", ["-shared", *(() if sys.platform == "darwin" else _PRIVATE_RUNTIME)])


def executable(
    top: str,
    sources: Sequence[Path],
    *,
    parameters: Mapping[str, int],
    include_dirs: Sequence[Path] = (),
    defines: Sequence[str] = (),
    flags: Sequence[str] = (),
    wrapped: bool = False,
) -> Path:
    """Like `shared_library`, for sources of which one has a `main()`."""
    return _cached(
        _VerilatedSources(top, sources, parameters, include_dirs, defines, flags, "", wrapped), "Vtop", []
    )


def _cached(design: _VerilatedSources, product: str, link_flags: list[str]) -> Path:
    tool = verilator()
    from_conda = (tool.path.resolve().parent.parent / "conda-meta").is_dir()
    if from_conda and sys.platform != "darwin":
        link_flags = [*link_flags, *_STATIC_RUNTIME]
    options = [
        *_VERILATOR_FLAGS,
        *_TWO_STATE_FLAGS,
        *("-o", product),
        *(("--top-module", WRAPPER, "-CFLAGS", "-DHWRES_WRAPPED") if design.wrapped else design.elaborating),
        *design.defining,
        *_each("-CFLAGS", [*_COMPILER_FLAGS, *design.defining]),
        *_each("-LDFLAGS", link_flags),
        *design.flags,
    ]
    beside = {source_dir("sim"), *(source.parent for source in design.sources if source.suffix == ".cpp")}
    headers = sorted((file for folder in beside for file in folder.glob("*.h")), key=lambda file: file.name)
    key: Key = [*_identity(tool), *options, *design.sources, *headers, *design.include_dirs]
    key = [*key, *design.elaborating, design.interface, TEMPLATE if design.wrapped else ""]

    def build(folder: Path) -> None:
        if sys.stderr.isatty():
            print(f"Compiling {design.top} with Verilator, once for this configuration", file=sys.stderr)
        work = folder / "work"
        work.mkdir()
        _compile(tool, design, options, work)
        (work / product).rename(folder / product)
        shutil.rmtree(work)

    return cached_build("verilated", key, build) / product


def _compile(tool: Tool, design: _VerilatedSources, options: list[str], work: Path) -> None:
    links: dict[Path, Path] = {}

    def reachable(folder: Path) -> Path:
        """The folder, or a link to it if make would split its name."""
        folder = folder.absolute()
        if not is_plain(folder) and folder not in links:
            links[folder] = work / f"folder{len(links)}_"
            links[folder].symlink_to(folder)
        return links.get(folder, folder)

    includes = [f"-I{reachable(folder)}" for folder in design.include_dirs]
    sources = [reachable(source.parent) / source.name for source in design.sources]
    (work / "exports.map").write_text(_EXPORTS)
    (work / "interface.h").write_text(design.interface)
    compiler_includes = _each("-CFLAGS", [*includes, f"-I{reachable(source_dir('sim'))}"])
    try:
        if design.wrapped:
            verilog = [source for source in sources if source.suffix not in (".cpp", ".vlt")]
            elaborated = Elaboration(tool, [*design.elaborating, *design.defining, *includes, *verilog], work)
            settles = any(source.suffix == ".vlt" for source in sources)
            state = elaborated.state_paths() if settles else []
            sources.append(work / f"{WRAPPER}.sv")
            sources[-1].write_text(wrapper(design.top, design.parameters, elaborated.ports(), state))
        tool.run([*options, "--Mdir", ".", *includes, *compiler_includes, *sources], cwd=work)
        _make(tool, options, work)
    except BuildFailed as error:
        message = str(error)
        for folder, link in links.items():
            message = message.replace(str(link), str(folder))
        raise BuildFailed(message) from None


def _make(tool: Tool, options: list[str], work: Path) -> None:
    """Run Verilator's makefile. Its run-time library takes longer than a design, so builds share it."""
    classes = (work / "Vtop_classes.mk").read_text()
    runtime = [f"{name}.o" for name in re.findall(r"^\s+(verilated\w*) \\$", classes, re.MULTILINE)]
    switches = re.findall(r"^VM_(?!PARALLEL)\w+ = .*$", classes, re.MULTILINE)
    compiler_flags = [
        value
        for option, value in pairwise(options)
        if option == "-CFLAGS" and not re.fullmatch(r"-D(?!VL_|VM_|_)\S+", value)
    ]
    command = ["-f", "Vtop.mk", f"-j{os.cpu_count() or 1}", "--silent", *_OPTIMISATION]
    make = tool.companion("make")

    def build_runtime(folder: Path) -> None:
        make.run([*command, *runtime], cwd=work)
        for name in runtime:
            shutil.move(work / name, folder)

    key = [*_identity(tool), *runtime, *switches, *compiler_flags]
    shared = cached_build("verilator-runtime", key, build_runtime)
    for name in runtime:
        shutil.copy(shared / name, work)
    make.run([*command, *(f"--old-file={name}" for name in runtime)], cwd=work)


def _identity(tool: Tool) -> list[str]:
    return [str(tool.path), tool.version, platform.machine(), *_OPTIMISATION]


def _each(option: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (option, value)]
