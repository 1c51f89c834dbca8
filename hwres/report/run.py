"""The page for a run: predictions, error, states, and what was found and done."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from hwres.control.confusion import Confusion
from hwres.control.recording import Recording
from hwres.control.score import linear_scores
from hwres.control.stream import Stream
from hwres.data.series import Series
from hwres.faults.spec import Fault
from hwres.records.events import Event
from hwres.report import figures
from hwres.report.page import Page, Tile

_CLOSE_UP_STEPS = 150
_MOST_LABELLED_CLASSES = 24  # whose counts fit the squares of a confusion matrix
_SCORE_COLUMNS = ("Target", "Rows", "NRMSE", "Repeating the last value", "Linear baseline")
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
    scores: Sequence[tuple[str, int, float, float, float]] = ()  # under _SCORE_COLUMNS
    confusion: Confusion | None = None
    classes: Sequence[object] = ()
    threshold: Sequence[float] | None = None
    generated_from: int | None = None  # the step at which the free run began


def stream_page(
    stream: Stream,
    recording: Recording,
    faults: Sequence[Fault],
    events: Sequence[Event],
    settings: Mapping[str, object],
    series: Series | None,
) -> Page:
    """The page of `hwres run`. `settings` has its `data` and `device`. `series` is None for live rows."""
    progress = stream.progress
    context = stream.controller.context
    model = stream.controller.model
    neurons = model.neurons
    pruned = len(model.pruned_neurons)
    scores = [] if stream.confusion else _scores(stream, series)
    tiles = [
        _quality(stream),
        Tile(
            "Steps",
            context.position,
            f"{progress.invalid:,} not valid",
            "bad" if progress.invalid else "plain",
        ),
        Tile("States checked", progress.checked),
        Tile("Pruned", pruned, f"of {neurons} neurons", "warn" if pruned else "plain"),
    ]
    if model.threshold is not None:
        note = "" if model.false_alarms is None else f"expect {100 * model.false_alarms:.3g}% of healthy rows"
        tiles.append(Tile("Anomalies", progress.anomalies, note))
    if progress.generated:
        tiles.append(Tile("Generated", progress.generated, "steps, with no input"))
    notices = stream.cautions()
    notices += [f"From step {e.step:,}, {e.detail}" for e in events if e.diagnosis == "drift"]
    if unplotted := context.position - recording.steps:
        notices.append(f"The plots lack {unplotted:,} steps, of which an earlier run kept no recording")
    story = RunStory(
        title=f"Run of {Path(str(settings['data'])).name}",
        subtitle=f"{neurons} neurons on {settings['device']}" + (", adapting" if context.adapted else ""),
        tiles=tiles,
        recording=recording,
        faults=faults,
        events=events,
        settings=settings,
        failure=stream.failure,
        notices=notices,
        scores=scores,
        confusion=stream.confusion,
        classes=model.classes,
        threshold=context.original.threshold,  # by which rows are judged, also after a refit
        generated_from=context.position - progress.generated if progress.generated else None,
    )
    return run_page(story)


def _quality(stream: Stream) -> Tile:
    """The headline figure, on what the model was not trained on if there is any."""
    if confusion := stream.confusion:
        unseen = confusion.has_unseen
        accuracy = confusion.accuracy(unseen=unseen)
        if math.isnan(accuracy):
            return Tile("Accuracy", None, "the data has no labels")
        note = f"on {confusion.unit} not trained on" if unseen else f"on the training {confusion.unit}"
        return Tile("Accuracy", f"{accuracy:.1%}", note)
    if errors := [score.nrmse for score in stream.score.unseen() if score.rows]:
        return Tile("NRMSE", fmean(errors), "on rows not trained on")
    on_training_data = stream.score.training_rows > stream.controller.model.washout
    return Tile("NRMSE", stream.score.nrmse, "on the training rows" if on_training_data else "")


def _scores(stream: Stream, series: Series | None) -> list[tuple[str, int, float, float, float]]:
    model = stream.controller.model
    rows = stream.controller.context.position - stream.progress.generated
    linear = linear_scores(model, series, rows) if series else [math.nan] * model.outputs
    return [
        (score.target, score.rows, score.nrmse, score.baseline_nrmse, linear_nrmse)
        for score, linear_nrmse in zip(stream.score.unseen(), linear, strict=True)
        if score.rows
    ]


def run_page(story: RunStory) -> Page:
    page = Page(story.title, story.subtitle)
    if story.failure:
        page.notice(f"The device failed: {story.failure}", "bad")
    for notice in story.notices:
        page.notice(f"{notice}.")
    page.tiles(story.tiles)
    if story.scores:
        page.heading("Error on rows that the model was not trained on")
        caption = (
            "The linear baseline is ridge regression on the last inputs, fitted on the training rows. "
            "It needs their file, and data that is not live."
        )
        page.table(_SCORE_COLUMNS, story.scores, caption)
    if story.confusion and story.confusion.matrix().any():
        page.heading("Confusion matrix")
        _confusion(page, story.confusion, [str(label) for label in story.classes])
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


def _confusion(page: Page, confusion: Confusion, classes: list[str]) -> None:
    unseen = confusion.has_unseen
    matrix = confusion.matrix(unseen=unseen)
    totals = matrix.sum(axis=1)
    shares = matrix / np.maximum(totals, 1)[:, None]
    caption = f"{confusion.unit.capitalize()} by true class and label"
    caption += ", without the training data." if unseen else "."
    with page.figure(caption, height=min(2 + 0.3 * len(classes), 9)) as axes:
        axes.grid(False)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        names = [name[:24] for name in classes]
        axes.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 3 else 0)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="label", ylabel="true class")
        for row, column in np.argwhere(matrix) if len(classes) <= _MOST_LABELLED_CLASSES else ():
            colour = "white" if shares[row, column] > 0.5 else figures.INK
            axes.text(column, row, matrix[row, column], ha="center", va="center", color=colour, fontsize=8)
    rows = zip(classes, totals, matrix.diagonal(), matrix.sum(axis=0) - matrix.diagonal(), strict=True)
    page.table(["Class", confusion.unit.capitalize(), "Labelled rightly", "Others taken for it"], rows)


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
        if story.generated_from is not None:
            figures.mark(pair[0], [story.generated_from], label="free run begins", color=figures.GREEN)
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
        if story.threshold is not None:
            axes.axhline(story.threshold[number], color=figures.ORANGE, linewidth=0.9, label="threshold")
        if anomalies := list(story.recording.anomalies):
            bottom = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.plot(
                anomalies, [0.03] * len(anomalies), "^", color=figures.ORANGE, label="anomaly", **bottom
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
