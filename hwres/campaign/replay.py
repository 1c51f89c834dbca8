"""Runs one fault of a finished campaign again, in the RTL and with no shortcut."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hwres.campaign.interface import Method
from hwres.campaign.simulation import Simulation
from hwres.campaign.stored import stored_rtl, stored_workload
from hwres.campaign.verdicts import Observations
from hwres.errors import BadInput
from hwres.faults.spec import parse
from hwres.files import PathLike, atomic_path, check_output
from hwres.records.results import Folder
from hwres.toolchain.rtl import Rtl

WAVE_CYCLES = 20_000
_LEAD_CYCLES = 200  # of waveform before the fault


@dataclass(frozen=True)
class Replay:
    """A fault's stored row and its row now, which should agree if they come from the same sources."""

    stored: dict[str, Any] | None  # none for a fault that was given by its spec
    row: dict[str, Any]
    same_rtl: bool


def replay(
    path: PathLike,
    which: int | str,
    waves: Path | None = None,
    cycles: int = WAVE_CYCLES,
    rtl: Path | None = None,
) -> Replay:
    """`which` is a fault's id, or any spec to try on the campaign's design and data.

    `waves`, a .fst or .vcd file, gets `cycles` after the fault.
    `rtl` replaces the campaign's sources, to see whether a change has fixed the design. A campaign on the
    RTL of another release of hwres is replayed on this one's.
    """
    folder = Folder(path)
    manifest = folder.manifest()
    stored = None if isinstance(which, str) else folder.row(which)
    if waves and check_output(waves).suffix not in (".fst", ".vcd"):
        raise BadInput(f"a waveform's name must end in .fst or .vcd, and {waves} does not")
    fault = parse(stored["spec"] if stored else str(which))
    with nullcontext(Rtl.find(rtl)) if rtl else stored_rtl(folder, manifest) as sources:
        same_rtl = f"{sources.build:08x}" == manifest.settings["rtl"]
        workload = stored_workload(folder, manifest, sources)
        simulation = Simulation(workload, waves.suffix if waves else "")
    seen = Observations(1, workload.model.outputs)
    plan = simulation.plan(fault)
    if waves:
        with atomic_path(waves) as scratch:
            simulation.trace(scratch, range(max(0, plan.cycle - _LEAD_CYCLES), plan.cycle + cycles))
            simulation.run(plan, Method.THROUGH, seen, 0)
    else:
        simulation.run(plan, Method.THROUGH, seen, 0)
    verdicts = seen.verdicts(np.array([fault.step]), workload, manifest.settings["tolerance"])
    described = stored or {"spec": str(fault), "step": fault.step}
    return Replay(
        stored, described | {name: values.tolist()[0] for name, values in verdicts.items()}, same_rtl
    )
