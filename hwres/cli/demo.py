"""`hwres demo`: the closed loop from end to end, and a page about it."""

from pathlib import Path
from typing import Annotated

import typer

from hwres.cli import devices
from hwres.cli.output import JsonOption, emit, progress, table
from hwres.errors import CheckFailed, DeviceFailed
from hwres.files import check_output


def command(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="For the page.")] = Path(
        "hwres-demo"
    ),
    device: devices.DeviceOption = "sim",
    seed: Annotated[int, typer.Option(min=0, help="Of the series, the reservoir and the victims.")] = 0,
    baud: devices.BaudOption = devices.DEFAULT_BAUD,
    protection: devices.ProtectionOption = None,
    spares: devices.SparesOption = None,
    board: devices.BoardOption = None,
    rtl: devices.RtlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train 100 neurons, run them on the RTL, break ten in mid-run, and find, prune and retrain."""
    from hwres.demo import NEURONS, RUNS, TASK, demonstrate
    from hwres.report.page import Tile
    from hwres.report.run import Recording, RunStory, run_page

    report = check_output(out / "report.html")
    with progress("Training and running", len(RUNS) + 1) as advance:
        demo = demonstrate(
            lambda: devices.open_device(device, baud, protection, spares, board, rtl), seed, advance
        )
    for result in demo.results.values():
        if result.failure:
            raise DeviceFailed(f"the device failed: {result.failure}")
    recovered, errors = demo.results["recovered"], demo.nrmse

    recordings = {name: Recording() for name in ("recovered", "faulty")}
    for name, recording in recordings.items():
        recording.add(0, demo.target, demo.results[name])
    found = len(set(recovered.pruned) & set(demo.broken))
    tiles = [
        Tile("Healthy NRMSE", errors["healthy"], "no faults"),
        Tile("Faulty NRMSE", errors["faulty"], "no recovery", "bad"),
        Tile("Recovered NRMSE", errors["recovered"], "pruned and retrained", "good"),
        Tile(
            "Broken neurons found",
            f"{found} of {len(demo.broken)}",
            f"{len(recovered.pruned) - found} healthy ones pruned",
        ),
    ]
    subtitle = f"{NEURONS} neurons predict the Hénon map on {device}, and {len(demo.broken)} of them break"
    settings = {"task": TASK, "device": device, "seed": seed, "errors": f"after step {demo.faults[-1].step}"}
    story = RunStory(
        "hwres demo",
        subtitle,
        tiles,
        recordings["recovered"],
        demo.faults,
        recovered.events,
        settings,
        unrepaired=recordings["faulty"],
    )
    run_page(story).write(report)

    lines = [*map(str, recovered.events), "", table(["", "NRMSE"], errors.items()), ""]
    lines += [f"broken  {demo.broken}", f"pruned  {recovered.pruned}", f"report  {report}"]
    facts = {"nrmse": errors, "injected": demo.broken, "pruned": recovered.pruned, "flipped": demo.flipped}
    emit(as_json, facts | {"events": recovered.events, "report": report}, "\n".join(lines))
    if recovered.pruned != demo.broken:
        raise CheckFailed("the neurons that were pruned are not those that were broken")
