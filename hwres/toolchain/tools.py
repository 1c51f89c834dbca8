"""The simulators: the ones on PATH if they are recent enough, else pinned ones from conda-forge."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hwres.errors import BuildFailed
from hwres.toolchain import conda
from hwres.toolchain.cache import cached_build

_ERROR = re.compile(r"^%Warning|(?<![-\w])error\b|undefined reference", re.IGNORECASE)
# GNU ld gives the cause of a failure after its own path, and without the word "error".
_LINKER = re.compile(r"^(?:.*[/-])?ld(?:\.\w+)?: (?!warning|NOTE)")


@dataclass(frozen=True)
class Tool:
    """A program, and the conda prefix that it came in if it was fetched."""

    path: Path
    version: str
    prefix: Path | None = None

    @property
    def env(self) -> dict[str, str]:
        """The environment in which to run this program and the compiler that goes with it."""
        env = dict(os.environ)
        if self.prefix:
            # The prefix brings a Python of its own, which must not hide the one that has cocotb.
            folders = [Path(sys.executable).parent, self.prefix / "bin", env.get("PATH", os.defpath)]
            env["PATH"] = os.pathsep.join(map(str, folders))
            env.pop("VERILATOR_ROOT", None)
        return env

    def run(self, args: Sequence[str | Path], cwd: Path | None = None) -> str:
        """Run the program and return all that it printed, or raise BuildFailed with its first errors."""
        done = subprocess.run(
            [self.path, *args],
            cwd=cwd,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if done.returncode:
            cause = first_errors(done.stdout) or f"exit code {done.returncode}"
            raise BuildFailed(f"{self.path.name} failed: {cause}")
        return done.stdout

    def companion(self, name: str) -> "Tool":
        """Another program of the same environment, such as make or vvp."""
        return Tool(Path(shutil.which(name, path=self.env.get("PATH")) or name), self.version, self.prefix)


def first_errors(log: str, count: int = 5) -> str:
    """The first lines of a tool's output that report an error, or else its last lines."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [_LINKER.sub("ld: ", line) for line in lines if _ERROR.search(line) or _LINKER.match(line)]
    return "\n  ".join(line[:400] for line in errors[:count] or lines[-count:])


@dataclass(frozen=True)
class _Requirement:
    program: str
    version_flag: str
    oldest: str
    needs: tuple[str, ...]
    pinned: str
    packages: tuple[str, ...]
    description: str


# cocotb 2 needs Verilator 5.036.
_VERILATOR = _Requirement(
    program="verilator",
    version_flag="--version",
    oldest="5.036",
    needs=("make", "c++"),
    pinned="5.052",
    packages=("verilator=5.052", "cxx-compiler", "make", "zlib", "lz4-c"),  # the last two for FST waveforms
    description="Verilator 5.052, a C++ compiler and make",
)
_ICARUS = _Requirement(
    program="iverilog",
    version_flag="-V",
    oldest="12.0",
    needs=("vvp",),
    pinned="13.0",
    packages=("iverilog=13_0",),
    description="Icarus Verilog 13",
)


def verilator() -> Tool:
    """Verilator 5.036 or later, with make and a C++ compiler. Fetched if PATH lacks any of them."""
    return _on_path(_VERILATOR) or _fetched(_VERILATOR)


def icarus() -> Tool:
    """Icarus Verilog 12 or later, fetched if PATH has none."""
    return _on_path(_ICARUS) or _fetched(_ICARUS)


def why_unusable(program: str) -> str | None:
    """Why the `verilator` or `iverilog` on PATH is passed over, or None if it is used."""
    simulator = {each.program: each for each in (_VERILATOR, _ICARUS)}[program]
    if (found := shutil.which(program)) is None:
        return "is not on PATH"
    version = _version(Path(found).absolute(), simulator.version_flag)
    if _numbers(version) < _numbers(simulator.oldest):
        return f"is too old: it is version {version}, and hwres needs {simulator.oldest}"
    if absent := [name for name in simulator.needs if shutil.which(name) is None]:
        return f"needs {' and '.join(absent)} on PATH"
    return None


def _on_path(simulator: _Requirement) -> Tool | None:
    found = shutil.which(simulator.program)
    if found is None or why_unusable(simulator.program):
        return None
    path = Path(found).absolute()
    return Tool(path, _version(path, simulator.version_flag))


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _version(path: Path, flag: str) -> str:
    """Ask each installed copy only once, so that using a cached build starts no process."""

    def ask(folder: Path) -> None:
        number = re.search(r"\d+\.\d+", Tool(path, "").run([flag]))
        (folder / "version").write_text(number[0] if number else "0.0")

    status = path.stat()
    key = [str(path), f"{status.st_size} {status.st_ctime_ns}", os.environ.get("VERILATOR_ROOT", "")]
    try:
        return (cached_build("version", key, ask) / "version").read_text()
    except (BuildFailed, OSError):
        return "0.0"


def _fetched(simulator: _Requirement) -> Tool:
    prefix = conda.environment(simulator.program, simulator.packages, simulator.description)
    return Tool(prefix / "bin" / simulator.program, simulator.pinned, prefix)
