"""A user's design with its stimulus: read from their TOML file, or from a campaign's folder."""

import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from hwres.checks import suggestion
from hwres.data.settings import read_settings
from hwres.errors import BadInput
from hwres.files import PathLike, write_files
from hwres.netlist.cells import ElaboratedDesign
from hwres.netlist.circuit import Circuit, columns
from hwres.netlist.kernels import Bits
from hwres.netlist.recording import UNKNOWN, PortRecording
from hwres.netlist.simulator import FaultSimulator
from hwres.netlist.sources import VerilogSources, gather
from hwres.netlist.yosys import elaborate
from hwres.records.results import DESIGN, MANIFEST, Folder, Manifest
from hwres.toolchain.cache import digest

ACTIVE_LOW = "!"  # before the name of `valid` or of an alarm
_MOST_ALARMS = 31  # the bits of the column `alarms`


@dataclass(frozen=True)
class DesignFile:
    """The keys of the TOML file. docs/designs.md describes each."""

    sources: tuple[Path, ...]
    top: str
    clock: str
    stimulus: Path
    scope: str
    outputs: tuple[str, ...]
    valid: str | None = None
    alarms: tuple[str, ...] = ()
    start: int = 0
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] | dict[str, int | str] = ()
    parameters: dict[str, bool | int | str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("sources", "outputs", "top"):
            if not getattr(self, name):
                raise BadInput(f"{name} is empty")
        if self.start < 0:
            raise BadInput(f"start must be at least 0, not {self.start}")
        if len(self.alarms) > _MOST_ALARMS:
            raise BadInput(f"there may be at most {_MOST_ALARMS} alarms")


@dataclass(frozen=True)
class UserDesign:
    """All that a campaign needs of a design, with no reference to the user's files."""

    sources: VerilogSources
    clock: str
    outputs: tuple[str, ...]
    valid: str | None
    alarms: tuple[str, ...]
    start: int
    cycles: int
    inputs: dict[str, bytes]  # each input's bits, cycle after cycle, eight to a byte

    @cached_property
    def elaboration(self) -> ElaboratedDesign:
        return elaborate(self.sources, self.clock)

    @property
    def circuit(self) -> Circuit:
        return self.elaboration.circuit

    @cached_property
    def stimulus(self) -> Bits:
        stimulus = np.zeros((self.cycles, len(self.circuit.input_nets)), np.uint8)
        for name, place in columns(self.circuit.inputs).items():
            bits = np.unpackbits(np.frombuffer(self.inputs[name], np.uint8), count=stimulus[:, place].size)
            stimulus[:, place] = bits.reshape(self.cycles, -1)
        return stimulus

    @property
    def stimulus_digest(self) -> str:
        return digest([self.clock, *(part for item in sorted(self.inputs.items()) for part in item)])

    def is_active(self, trace: Bits, signal: str) -> Bits:
        """For each cycle of a trace of the outputs, which bits of `valid` or of an alarm are active."""
        bits = trace[:, columns(self.circuit.outputs)[signal.removeprefix(ACTIVE_LOW)]]
        return bits ^ np.uint8(signal.startswith(ACTIVE_LOW))

    def __getstate__(self) -> dict[str, object]:
        """Other processes compute for themselves what is cached here."""
        return {each.name: getattr(self, each.name) for each in fields(self)}


def load_design(path: PathLike) -> UserDesign:
    """Elaborate the design that a TOML file describes, and check that it reproduces its recording."""
    path = Path(path)
    file = read_settings(path, DesignFile)
    defines = file.defines
    if isinstance(defines, dict):
        defines = tuple(f"{name}={value}" for name, value in sorted(defines.items()))
    parameters = [f"{name}={_literal(value)}" for name, value in sorted(file.parameters.items())]
    sources = gather(path.parent, file.sources, file.top, file.include_dirs, defines, parameters)
    for name in file.parameters:
        # Yosys passes over a parameter that the design does not have.
        if not any(re.search(rb"\b%b\b" % re.escape(name.encode()), text) for text in sources.files.values()):
            raise BadInput(f"{file.top} has no parameter {name}")
    elaboration = elaborate(sources, file.clock)
    circuit = elaboration.circuit
    watched = _watched_ports(file, circuit)
    widths = {name: len(nets) for name, nets in circuit.inputs.items()}
    widths |= {name: len(circuit.outputs[name]) for name in watched}
    recording = PortRecording(file.stimulus, file.scope, file.clock, elaboration.rising, widths)
    cycles = len(recording.edges)
    if file.start >= cycles:
        raise BadInput(f"start is {file.start:,}, and {file.stimulus} has only {cycles:,} cycles")

    # An input that changes at the very time of a clock edge follows that edge in a Verilog or cocotb
    # bench. A C++ bench that sets inputs and clock together has it precede the edge.
    differences = []
    for sampled in (recording.before_edges, recording.at_edges):
        inputs = {name: np.packbits(sampled(name) == 1).tobytes() for name in circuit.inputs}
        design = UserDesign(
            sources, file.clock, file.outputs, file.valid, file.alarms, file.start, cycles, inputs
        )
        trace = FaultSimulator(circuit, design.stimulus).trace
        if not (difference := _first_difference(design, trace, recording, watched)):
            _check_activity(design, trace, recording)
            return design
        differences.append(difference)
    raise BadInput(f"the fault-free design does not reproduce {file.stimulus}: {max(differences)[1]}")


def _literal(value: int | str) -> str:
    """Text is a Verilog string, unless it is a number such as 8'hff."""
    if isinstance(value, int):
        return str(int(value))
    return value if re.fullmatch(r"\d*'s?[bodh][\da-f_]+", value, re.IGNORECASE) else f'"{value}"'


def _watched_ports(file: DesignFile, circuit: Circuit) -> list[str]:
    signals = [*([file.valid] if file.valid is not None else []), *file.alarms]
    names = [*file.outputs, *(signal.removeprefix(ACTIVE_LOW) for signal in signals)]
    for name in names:
        if name not in circuit.outputs:
            raise BadInput(f"{file.top} has no output {name!r}; {suggestion(name, circuit.outputs)}")
    if file.valid is not None and len(circuit.outputs[file.valid.removeprefix(ACTIVE_LOW)]) != 1:
        raise BadInput(f"valid must name a single bit, and {file.valid} has more")
    return list(dict.fromkeys(names))


def _first_difference(
    design: UserDesign, trace: Bits, recording: PortRecording, names: list[str]
) -> tuple[int, str] | None:
    """The first cycle from `start` on in which a recorded 0 or 1 is not reproduced, and a description."""
    marked = design.is_active(trace, design.valid) if design.valid else np.uint8(1)
    found = []
    for name in names:
        recorded = recording.before_edges(name)
        simulated = trace[:, columns(design.circuit.outputs)[name]]
        differs = (recorded != simulated) & (recorded != UNKNOWN) & (marked if name in design.outputs else 1)
        differs[: design.start] = 0
        if differs.any():
            cycle = int(differs.any(axis=1).argmax())
            text = (
                f"in cycle {cycle:,}, which ends at {recording.time_of(cycle)}, {name} is "
                f"{_binary(simulated[cycle])} and was recorded as {_binary(recorded[cycle])}. Record these "
                "sources and parameters from time 0, and put start after the reset"
            )
            found.append((cycle, text))
    return min(found, default=None)


def _binary(bits: Bits) -> str:
    return f"{len(bits)}'b{''.join('01x'[bit] for bit in bits[::-1])}"


def _check_activity(design: UserDesign, trace: Bits, recording: PortRecording) -> None:
    """Refuse a design whose faults would all seem harmless, or all go unflagged, by mistake."""
    trace = trace[design.start :]
    for name in design.outputs:
        if (recording.before_edges(name)[design.start :] == UNKNOWN).all():
            raise BadInput(f"{name} is never 0 or 1 in {recording.path}, so the recording cannot be checked")
    if design.valid and not design.is_active(trace, design.valid).any():
        raise BadInput(
            f"{design.valid} marks no value from cycle {design.start:,} on, so nothing is compared"
        )
    for alarm in design.alarms:
        if design.is_active(trace, alarm).all():
            other = alarm.removeprefix(ACTIVE_LOW) if alarm.startswith(ACTIVE_LOW) else ACTIVE_LOW + alarm
            raise BadInput(
                f'the alarm {alarm} is always active with no fault; write "{other}" if that is its idle level'
            )


def store_design(folder: Folder, design: UserDesign) -> None:
    write_files({folder.path / DESIGN: msgspec.json.encode(design.__getstate__())})


def stored_design(folder: Folder, manifest: Manifest) -> UserDesign:
    """The design on which a campaign ran. A file that does not match the manifest is refused."""
    try:
        design = msgspec.json.decode((folder.path / DESIGN).read_bytes(), type=UserDesign)
        if identity(design).items() <= manifest.settings.items():
            return design
    except (OSError, RecursionError, msgspec.MsgspecError):
        pass
    raise BadInput(f"{folder.path / DESIGN} is missing, or is not the design that {MANIFEST} describes")


def identity(design: UserDesign) -> dict[str, object]:
    """The settings of a campaign that come from its design."""
    return {
        "design": design.sources.top,
        "rtl": design.sources.digest,
        "data": design.stimulus_digest,
        "cycles": design.cycles,
        "start": design.start,
        "outputs": list(design.outputs),
        "valid": design.valid,
        "alarms": list(design.alarms),
    }
