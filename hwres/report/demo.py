"""The page of the demonstration."""

from hwres.control.recording import Recording
from hwres.demo import NEURONS, TASK, Demo
from hwres.report.page import Page, Tile
from hwres.report.run import RunStory, run_page


def demo_page(demo: Demo, device: str, seed: int) -> Page:
    recovered = demo.results["recovered"]
    errors = demo.nrmse
    broken = len(demo.broken)
    found = len(set(recovered.pruned) & set(demo.broken))

    def recording(name: str) -> Recording:
        made = Recording()
        made.add(0, demo.target, demo.results[name])
        return made

    story = RunStory(
        title="hwres demo",
        subtitle=f"{NEURONS} neurons predict the Hénon map on {device}, and {broken} of them break",
        tiles=[
            Tile("Healthy NRMSE", errors["healthy"], "no faults"),
            Tile("Faulty NRMSE", errors["faulty"], "no recovery", "bad"),
            Tile("Recovered NRMSE", errors["recovered"], "pruned and retrained", "good"),
            Tile(
                "Broken neurons found",
                f"{found} of {broken}",
                f"{len(recovered.pruned) - found} healthy ones pruned",
            ),
        ],
        recording=recording("recovered"),
        faults=demo.faults,
        events=recovered.events,
        settings={
            "task": TASK,
            "device": device,
            "seed": seed,
            "errors": f"after step {demo.faults[-1].step}",
        },
        unrepaired=recording("faulty"),
    )
    return run_page(story)
