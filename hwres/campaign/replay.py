"""Runs one fault of a finished campaign again, in the RTL and with no shortcut."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hwres.campaign.simulation import Method, Simulation
from hwres.campaign.verdicts import Observations
from hwres.campaign.workload import Workload
from hwres.errors import BadInput
from hwres.faults.spec import parse
from hwres.files import PathLike, atomic_path, check_output
from hwres.protocol.hardware import Hardware
from hwres.records.results import INPUTS, MANIFEST, MODEL, Folder, Settings
from hwres.toolchain.rtl import Rtl
from hwres.training.loading import load

WAVE_CYCLES = 20_000
_LEAD = 200  # cycles of waveform before the fault


@dataclass(frozen=True)
class Replay:
    """A fault's stored row and its row now, which should agree if they come from the same sources."""

    stored: dict[str, Any]
    row: dict[str, Any]
    same_rtl: bool


def replay(
    path: PathLike,
    fault_id: int,
    waves: Path | None = None,
    cycles: int = WAVE_CYCLES,
    rtl: Path | None = None,
) -> Replay:
    """`waves`, a .fst or .vcd file, gets `cycles` after the fault.

    `rtl` replaces the campaign's sources, to see whether a change has mended the design. A campaign on the
    RTL of another release of hwres is replayed on this one's.
    """
    folder = Folder(path)
    manifest, stored = folder.manifest(), folder.row(fault_id)
    if waves and check_output(waves).suffix not in (".fst", ".vcd"):
        raise BadInput(f"a waveform's name must end in .fst or .vcd, and {waves} does not")
    sources = Rtl.find(rtl or manifest.rtl)
    same_rtl = f"{sources.build:08x}" == manifest.settings["rtl"]
    if manifest.rtl and not (rtl or same_rtl):
        raise BadInput(
            f"the campaign ran on RTL with hash {manifest.settings['rtl']}, and {sources.folder} now has "
            f"{sources.build:08x}; name the sources to use with --rtl"
        )
    workload, fault = _workload(folder, manifest.settings, sources), parse(stored["spec"])
    simulation, seen = (
        Simulation(workload, waves.suffix if waves else ""),
        Observations(1, workload.model.outputs),
    )
    if waves:
        strike = simulation.cycle_of(fault)
        with atomic_path(waves) as scratch:
            simulation.trace(scratch, range(max(0, strike - _LEAD), strike + cycles))
            simulation.run(fault, Method.THROUGH, seen, 0)
    else:
        simulation.run(fault, Method.THROUGH, seen, 0)
    verdicts = seen.verdicts(np.array([fault.step]), workload, manifest.settings["tolerance"])
    return Replay(stored, stored | {name: values.tolist()[0] for name, values in verdicts.items()}, same_rtl)


def _workload(folder: Folder, settings: Settings, rtl: Rtl) -> Workload:
    model = load(folder.path / MODEL)
    try:
        codes = np.load(folder.path / INPUTS)
        hardware = msgspec.convert({**settings, "build": rtl.build}, Hardware)
        workload = Workload(model, codes, hardware, rtl, settings["window"], settings["divisor_bits"])
        unchanged = (workload.model_digest, workload.data_digest) == (settings["model"], settings["data"])
    except (ValueError, EOFError, TypeError):
        unchanged = False
    if not unchanged:
        raise BadInput(f"{MODEL} and {INPUTS} in {folder.path} are not those that {MANIFEST} describes")
    return workload
