"""Timing sign-off of what nextpnr routed, with the delays that it leaves out."""

import json
from dataclasses import dataclass
from pathlib import Path

from hwres.boards import delays, timing
from hwres.boards.records import Board
from hwres.toolchain.cache import cached_build

# Files in nextpnr's folder.
LOG = "nextpnr.log"
REPORT = "report.json"
DELAYS = "delays.sdf"


@dataclass(frozen=True)
class SignOff:
    """`holds` is whether every hold time is met. `log` has the critical path."""

    fmax_mhz: float
    nextpnr_fmax_mhz: float
    holds: bool
    untimed_types: list[str]  # of the cells on a path whose delays are still unknown
    log: Path


def sign_off(board: Board, routed: Path) -> SignOff:
    """The lower of nextpnr's Fmax and that of an analysis with every delay in it."""
    clocks = json.loads((routed / REPORT).read_bytes())["fmax"]
    nextpnr_mhz = min(clock["achieved"] for name, clock in clocks.items() if "$PACKER" not in name)
    # nextpnr only warns of these once it is allowed to miss its clock.
    holds = "Hold/min time violation" not in (routed / LOG).read_text(errors="replace")

    def build(folder: Path) -> None:
        missing = delays.delays_of(board, routed)
        graph = timing.TimingGraph((routed / DELAYS).read_text())
        graph.add(missing.missing)
        path = graph.critical_path()
        period_ns = missing.with_margin(path.period_ns)
        (folder / "result.json").write_text(json.dumps([period_ns, sorted(graph.untimed_types())]))
        (folder / "timing.log").write_text(
            f"Fmax is {1000 / period_ns:.2f} MHz, where nextpnr gives {nextpnr_mhz:.2f}.\n"
            f"Hold times are {'met' if holds else f'violated: see {routed / LOG}'}.\n"
            f"The critical path needs {path.period_ns:.2f} ns, and {period_ns:.2f} with a margin.\n"
            f"It reaches these pins at these times, in ns from the clock's source:\n\n{path}\n"
        )

    code = [Path(name) for name in (__file__, delays.__file__, timing.__file__)]
    folder = cached_build("timing", [routed.name, *code], build)
    period_ns, untimed = json.loads((folder / "result.json").read_bytes())
    return SignOff(min(1000 / period_ns, nextpnr_mhz), nextpnr_mhz, holds, untimed, folder / "timing.log")
