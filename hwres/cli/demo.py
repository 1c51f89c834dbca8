"""`hwres demo`: the closed loop from end to end, and a page about it."""

from pathlib import Path
from typing import Annotated

import typer

from hwres.cli.devices import BaudOption, DesignOptions, DeviceOption
from hwres.cli.groups import with_groups
from hwres.cli.output import JsonOption, emit, progress, table
from hwres.errors import CheckFailed, DeviceFailed
from hwres.files import check_output

_FOLDER = Path("hwres-demo")


@with_groups
def command(
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the report.")
    ] = _FOLDER,
    device: DeviceOption = "sim",
    seed: Annotated[
        int, typer.Option(min=0, max=2**63, help="Draws the series, the reservoir and the faulty neurons.")
    ] = 0,
    baud: BaudOption = None,
    *,
    design: DesignOptions,
    as_json: JsonOption = False,
) -> None:
    """Train 100 neurons, run them on the RTL, break ten in mid-run, then find and prune them."""
    from hwres.demo import RUNS, demonstrate
    from hwres.report.demo import demo_page

    report = check_output(out / "report.html")
    with progress("Training and running", len(RUNS) + 1) as advance:
        demo = demonstrate(lambda: design.open(device, baud), seed, advance)
    for result in demo.results.values():
        if result.failure:
            raise DeviceFailed(f"the device failed: {result.failure}")
    recovered = demo.results["recovered"]
    errors = demo.nrmse

    demo_page(demo, device, seed).write(report)

    lines = [*map(str, recovered.events), "", table(["", "NRMSE"], errors.items()), ""]
    lines += [f"broken  {demo.broken}", f"pruned  {recovered.pruned}", f"report  {report}"]
    facts = {"nrmse": errors, "injected": demo.broken, "pruned": recovered.pruned, "flipped": demo.flipped}
    emit(as_json, facts | {"events": recovered.events, "report": report}, "\n".join(lines))
    if recovered.pruned != demo.broken:
        raise CheckFailed("the neurons that were pruned are not those that were broken")
