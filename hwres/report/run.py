"""The page for a run: predictions, error, states, and what was found and done."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from hwres.control.recording import Recording
from hwres.control.score import TargetScore
from hwres.control.stream import Stream
from hwres.faults.spec import Fault
from hwres.records.events import Event
from hwres.report import figures
from hwres.report.page import Page, Tile

_CLOSE_UP_STEPS = 150
_NOT_REPAIRS = ("none", "warn", "fail")  # actions of events


@dataclass(frozen=True)
class RunStory:
    """What the page of a run shows."""

    title: str
    subtitle: str
    tiles: Sequence[Tile]
    recording: Recording
    faults: Sequence[Fault]
    events: Sequence[Event]
    settings: Mapping[str, object]
    failure: str | None = None
    unrepaired: Recording | None = None  # the same faults with no recovery
    notices: Sequence[str] = ()
    scores: Sequence[TargetScore] = ()


def stream_page(
    stream: Stream,
    recording: Recording,
    faults: Sequence[Fault],
    events: Sequence[Event],
    settings: Mapping[str, object],
) -> Page:
    """The page of `hwres run`. `settings` has its `data` and `device`."""
    progress = stream.progress
    context = stream.controller.context
    neurons = context.model.neurons
    pruned = len(context.model.pruned_neurons)
    training_rows = stream.score.training_rows
    on_training_data = training_rows > context.model.washout
    scores = [score for score in stream.score.unseen() if score.rows]
    if scores:
        error = Tile("NRMSE", fmean(score.nrmse for score in scores), "on rows not trained on")
    else:
        error = Tile("NRMSE", stream.score.nrmse, "on the training rows" if on_training_data else "")
    tiles = [
        error,
        Tile(
            "Steps",
            context.position,
            f"{progress.invalid:,} not valid",
            "bad" if progress.invalid else "plain",
        ),
        Tile("States checked", progress.checked),
        Tile("Pruned", pruned, f"of {neurons} neurons", "warn" if pruned else "plain"),
    ]
    notices = stream.cautions()
    if unplotted := context.position - recording.steps:
        notices.append(f"The plots lack {unplotted:,} steps, of which an earlier run kept no recording")
    story = RunStory(
        title=f"Run of {Path(str(settings['data'])).name}",
        subtitle=f"{neurons} neurons on {settings['device']}",
        tiles=tiles,
        recording=recording,
        faults=faults,
        events=events,
        settings=settings,
        failure=stream.failure,
        notices=notices,
        scores=scores,
    )
    return run_page(story)


def run_page(story: RunStory) -> Page:
    page = Page(story.title, story.subtitle)
    if story.failure:
        page.notice(f"The device failed: {story.failure}", "bad")
    for notice in story.notices:
        page.notice(f"{notice}.")
    page.tiles(story.tiles)
    if story.scores:
        page.heading("Error on rows that the model was not trained on")
        page.table(["Target", "Rows", "NRMSE", "Repeating the last value"], map(astuple, story.scores))
    outputs = story.recording.outputs()
    for number in range(len(outputs)):
        page.heading("Predictions" if len(outputs) == 1 else f"Output {number}")
        _predictions(page, story, number)
    if len(story.recording.states.table()):
        page.heading("States")
        _states(page, story)
    page.heading("Events")
    if story.events:
        rows = [
            (event.step, event.diagnosis, ", ".join(map(str, event.neurons)), event.action, event.detail)
            for event in story.events
        ]
        page.table(["Step", "Diagnosis", "Neurons", "Action", "Detail"], rows)
    else:
        page.text("No fault was detected.")
    if story.faults:
        page.heading("Injected faults")
        page.table(["Step", "Fault"], [(fault.step, str(fault)) for fault in story.faults])
    page.heading("Settings")
    page.facts(story.settings)
    return page


def _predictions(page: Page, story: RunStory, number: int) -> None:
    steps, target, prediction = story.recording.outputs()[number]
    unrepaired = story.unrepaired.outputs()[number][2] if story.unrepaired else None
    with page.figure("Prediction against target: the whole run, and its end.", rows=2, height=4.4) as pair:
        for axes, part in zip(pair, (slice(None), slice(-_CLOSE_UP_STEPS, None)), strict=True):
            figures.line(axes, target[part], steps[part], label="target", color=figures.GREY, linewidth=2.4)
            if unrepaired is not None:
                look = {"color": figures.RED, "linewidth": 0.7, "alpha": 0.7}
                figures.line(axes, unrepaired[part], steps[part], label="no recovery", **look)
            figures.line(
                axes, prediction[part], steps[part], label="prediction", color=figures.BLUE, linewidth=0.9
            )
        figures.legend(pair[0])
        pair[1].set_xlabel("step")
    error = np.abs(prediction - target)
    if not (error > 0).any():
        return
    with page.figure("Error over time, with faults and repairs marked.") as axes:
        if unrepaired is not None:
            look = {"color": figures.RED, "linewidth": 0.6}
            figures.line(axes, np.abs(unrepaired - target), steps, label="no recovery", **look)
        figures.line(axes, error, steps, label="delivered", color=figures.BLUE, linewidth=0.6)
        figures.mark(
            axes,
            [fault.step for fault in story.faults if steps[0] <= fault.step <= steps[-1]],
            label="fault",
            color=figures.PURPLE,
        )
        if repairs := [event.step for event in story.events if event.action not in _NOT_REPAIRS]:
            top = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.plot(repairs, [0.97] * len(repairs), "v", color=figures.GREEN, label="repair", **top)
        axes.set(yscale="log", xlabel="step", ylabel="absolute error")
        axes.set_ylim(bottom=np.nanmedian(error[error > 0]) / 50)
        figures.legend(axes)


def _states(page: Page, story: RunStory) -> None:
    shown = [("With no recovery", story.unrepaired)] if story.unrepaired else []
    shown.append(("As delivered", story.recording))
    caption = "Each neuron's state as the device reported it. A pruned neuron stays at 0, which is white."
    with page.figure(caption, rows=len(shown), height=2.8 * len(shown), squeeze=False) as grid:
        for axes, (title, recording) in zip(grid[:, 0], shown, strict=True):
            steps, states = recording.states.rows()
            image = figures.heat_map(axes, states, vmin=-1, vmax=1)
            image.set_extent((steps[0] - 0.5, steps[-1] + 0.5, -0.5, states.shape[1] - 0.5))
            axes.set(title=title if len(shown) > 1 else "", ylabel="neuron")
            axes.figure.colorbar(image, ax=axes, pad=0.01, label="state")
        axes.set_xlabel("step")
