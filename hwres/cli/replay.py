"""`hwres replay`: run one fault of a campaign again, and write its waveform."""

from pathlib import Path
from typing import Annotated

import typer

from hwres.cli.devices import RtlOption
from hwres.cli.output import JsonOption, emit, note, table
from hwres.errors import CheckFailed

_COMPARED = ("outcome", "alarm", "latency", "max_error")


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A campaign's folder.")],
    fault_id: Annotated[int, typer.Argument(metavar="ID", min=0, max=2**62, help="The fault's id.")],
    waves: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every signal to a .fst or .vcd file.")
    ] = None,
    cycles: Annotated[
        int, typer.Option(min=1, max=10**12, help="Clock cycles of waveform after the fault.")
    ] = 20_000,
    rtl: RtlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run one fault of a campaign again in the RTL, with no shortcut. --rtl tries it on other sources."""
    from hwres.campaign.replay import replay

    again = replay(folder, fault_id, waves, cycles, rtl)
    stored = again.stored
    row = again.row
    if not (rtl or again.same_rtl):
        note("this campaign ran on the RTL of another release of hwres, so its results may differ")
    changed = [name for name in _COMPARED if stored[name] != row[name]]
    shown = [
        (name, stored[name], row[name])
        for name in (*_COMPARED, "latency_cycles", "rejected", "lost", "latent")
    ]
    cells = [["-" if cell is None else cell for cell in line] for line in shown]
    lines = [row["spec"], table(["", "stored", "now"], cells)]
    if waves:
        lines.append(f"Wrote {waves}")
    emit(as_json, row | {"reproduced": not changed, "waves": waves}, "\n".join(lines))
    if changed and again.same_rtl:
        raise CheckFailed(f"the replay gives another {' and '.join(changed)} than the campaign stored")
