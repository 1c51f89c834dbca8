"""Plain serial simulation on Verilator, one fault at a time from cycle 0: the check on the fast simulator."""

import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hwres.netlist import verilog
from hwres.netlist.cells import ElaboratedDesign
from hwres.netlist.circuit import Circuit
from hwres.netlist.effects import Effect, Injection, Invert, Override, RamFlip, RamStuck
from hwres.netlist.kernels import Bits
from hwres.netlist.sources import VerilogSources
from hwres.toolchain.cache import cached_build
from hwres.toolchain.sources import source_dir
from hwres.toolchain.tools import Tool
from hwres.toolchain.verilate import executable

_FLAGS = (
    "--no-timing",
    "--no-assert",
    "--x-assign",
    "0",
    "--x-initial",
    "0",
    "--timescale-override",
    "1ns/1ps",
)
_QUIET = ("-Wno-lint", "-Wno-style", "-Wno-BLKANDNBLK", "-Wno-MULTIDRIVEN")
_NO_WORD = -1
_SETTINGS = "hwres-public.vlt"


class Waves(NamedTuple):
    """A .vcd or .fst file, and the cycles that it is to hold."""

    path: Path
    cycles: range


@dataclass(frozen=True)
class SerialRun:
    trace: Bits  # the outputs in each cycle
    state: bytes  # the flip-flops and memories after the last


class VerilatorReference(ABC):
    """A design under sim/netlist/serial.cpp, which describes the lines of a job."""

    def __init__(self, circuit: Circuit, clock: str, stimulus: Bits, waves_suffix: str) -> None:
        self._circuit = circuit
        self._clock = clock
        self._stimulus = stimulus
        self._flags = [*_FLAGS, *_QUIET]
        if waves_suffix:
            self._flags += [f"--trace-{waves_suffix[1:]}", "-CFLAGS", "-O0"]
        self._harness = source_dir("sim") / "netlist" / "serial.cpp"
        self._rising = True
        self._before_start = stimulus[0]
        self._fault_free: dict[int, SerialRun | None] = {}

    def fault_free(self, stop: int) -> SerialRun | None:
        if stop not in self._fault_free:
            self._fault_free[stop] = self.run(Injection((), stop))
        return self._fault_free[stop]

    def run(self, injection: Injection, waves: Waves | None = None) -> SerialRun | None:
        """The run up to the injection's stop, or None if Verilator does not show a variable that it needs."""
        circuit = self._circuit
        lines = [f"clock {int(self._rising)} {self._clock}"]
        for verb, ports in (("input", circuit.inputs), ("output", circuit.outputs)):
            lines += [f"{verb} {len(nets)} {name}" for name, nets in ports.items()]
        lines += [f"state {name}" for name in self._state_names()]
        lines += [line for effect in injection.effects for line in self._commands(effect)]
        if waves:
            lines.append(f"waves {waves.cycles.start} {waves.cycles.stop} {waves.path.absolute()}")
        lines.append(f"run {injection.stop}")
        program, folder = self._built
        with tempfile.TemporaryDirectory() as scratch:
            job, stimulus, results = (Path(scratch, name) for name in ("job", "stimulus", "results"))
            job.write_text("\n".join([*lines, ""]), encoding="utf-8")
            stimulus.write_bytes(self._before_start.tobytes() + self._stimulus[: injection.stop].tobytes())
            Tool(program, "").run([job, stimulus, results], cwd=folder)
            if not results.exists():
                return None
            written = results.read_bytes()
        trace = np.frombuffer(written, np.uint8, injection.stop * len(circuit.output_nets))
        return SerialRun(trace.reshape(injection.stop, -1), written[trace.size :])

    @cached_property
    def _built(self) -> tuple[Path, Path]:
        return self._build()

    @abstractmethod
    def _build(self) -> tuple[Path, Path]:
        """The program, and the folder to run it in."""

    @abstractmethod
    def _state_names(self) -> list[str]: ...

    @abstractmethod
    def _commands(self, effect: Effect) -> Iterator[str]: ...


class SourceReference(VerilatorReference):
    """The design's own Verilog, so that Yosys is checked too. It takes faults in registers and memories."""

    def __init__(
        self,
        sources: VerilogSources,
        design: ElaboratedDesign,
        clock: str,
        stimulus: Bits,
        waves_suffix: str = "",
    ) -> None:
        super().__init__(design.circuit, clock, stimulus, waves_suffix)
        self._sources = sources
        self._rising = design.rising
        # A reset that is active from the start needs an edge to take effect.
        levels = zip(design.circuit.input_nets, stimulus[0], strict=True)
        self._before_start = np.array([design.idle_inputs.get(net, level) for net, level in levels], np.uint8)
        registers = design.circuit.registers.items()
        self._places = {net: (name, bit) for name, bits in registers for bit, net in bits.items()}

    def reaches(self, injection: Injection) -> bool:
        return all(
            isinstance(effect, RamFlip | RamStuck)
            or (effect.net in self._places and (isinstance(effect, Invert) or not effect.inputs))
            for effect in injection.effects
        )

    def _build(self) -> tuple[Path, Path]:
        sources = self._sources
        settings = self._public_variables()

        def write(root: Path) -> None:
            (sources.write(root) / _SETTINGS).write_text(settings, encoding="utf-8")

        folder = cached_build("verilog", [sources.digest, settings], write) / sources.folder
        # Yosys defines SYNTHESIS. Defines go only to the Verilog, and not to the C++ compiler.
        options = [f"-D{define}" for define in ("SYNTHESIS", *sources.defines)]
        options += [f"-G{assignment}" for assignment in sources.parameters]
        options += [f"-I{folder / name}" for name in (".", *sources.include_dirs)]
        files = [folder / name for name in (_SETTINGS, *sources.sources)]
        program = executable(
            sources.top, [*files, self._harness], parameters={}, flags=[*self._flags, *options]
        )
        return program, folder

    def _public_variables(self) -> str:
        """Verilator's settings that show only the ports and the state, so that it can optimise the rest."""
        circuit = self._circuit
        names = (self._clock, *circuit.inputs, *circuit.outputs, *self._state_names())
        endings = {name.rpartition(".")[2] for name in names}
        # Verilator spells other letters in a way of its own, so one such name makes everything public.
        patterns = sorted(endings) if all(re.fullmatch(r"(?!.*__)\w+", each) for each in endings) else ["*"]
        lines = [f'public_flat_rw -module "*" -var "{pattern}"' for pattern in patterns]
        return "\n".join(["`verilator_config", *lines, ""])

    def _state_names(self) -> list[str]:
        return [*self._circuit.registers, *(memory.name for memory in self._circuit.memories)]

    def _commands(self, effect: Effect) -> Iterator[str]:
        if isinstance(effect, RamFlip | RamStuck):
            yield _on_memory(effect, self._circuit.memories[effect.memory].name)
        else:
            name, bit = self._places[effect.net]
            verb = "flip" if isinstance(effect, Invert) else f"hold{effect.table}"
            yield f"{verb} {effect.cycle} {_NO_WORD} {bit} {name}"


class GateReference(VerilatorReference):
    """The circuit written out as Verilog, with an edit for each net that one of `injections` acts on."""

    def __init__(
        self,
        circuit: Circuit,
        clock: str,
        stimulus: Bits,
        injections: Sequence[Injection],
        waves_suffix: str = "",
        optimisation: str | None = None,  # the C++ compiler's option, such as -O0 for a large circuit
    ) -> None:
        super().__init__(circuit, clock, stimulus, waves_suffix)
        if optimisation:
            self._flags += ["-CFLAGS", optimisation]
        effects = (effect for injection in injections for effect in injection.effects)
        edits = (effect._replace(cycle=0) for effect in effects if isinstance(effect, Invert | Override))
        self._edits = list(dict.fromkeys(edits))
        # Verilator evaluates all the logic more often if state can be written from outside.
        self._access = "rw" if injections else "rd"

    def _build(self) -> tuple[Path, Path]:
        text = verilog.write(self._circuit, self._clock, self._edits, self._access)

        def write(folder: Path) -> None:
            (folder / "netlist.v").write_text(text, encoding="utf-8")

        folder = cached_build("verilog", [text], write)
        sources = [folder / "netlist.v", self._harness]
        return executable(verilog.MODULE, sources, parameters={}, flags=self._flags), folder

    def _state_names(self) -> list[str]:
        return verilog.state_names(self._circuit)

    def _commands(self, effect: Effect) -> Iterator[str]:
        if isinstance(effect, RamFlip | RamStuck):
            yield _on_memory(effect, verilog.memory_name(effect.memory))
            return
        switch = verilog.switch_name(self._edits.index(effect._replace(cycle=0)))
        for cycle in (effect.cycle, effect.cycle + 1) if isinstance(effect, Invert) else (effect.cycle,):
            yield f"flip {cycle} {_NO_WORD} 0 {switch}"


def _on_memory(effect: RamFlip | RamStuck, name: str) -> str:
    verb = "flip" if isinstance(effect, RamFlip) else f"hold{effect.value}"
    return f"{verb} {effect.cycle} {effect.word} {effect.bit} {name}"
