"""Fits a model's readout on its training series, judging it after quantisation on held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from hwres.errors import BadInput
from hwres.model import golden
from hwres.model.formats import Codes, Flags, Floats, Wide
from hwres.model.model import Model
from hwres.model.solvers import Moments

HELD_OUT = 0.2
MIN_ROWS = 10
# Rows of states held at once: memory does not grow with the series.
CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Lesson:
    """A training series as a model's device sees it. Rows from `split` on are held out."""

    codes: Codes
    targets: Floats  # fractions of full scale
    used: Flags  # past the washout, with every target known
    split: int

    @classmethod
    def of(cls, model: Model) -> "Lesson":
        scaling = model.output_scaling
        targets = (model.train_y - scaling.centre) / scaling.span
        used = usable_rows(targets, model.washout)
        rows = np.flatnonzero(used)
        split = int(rows[len(rows) - int(len(rows) * HELD_OUT)])
        return cls(model.encode(model.train_u, model.train_y)[0], targets, used, split)

    def teacher(self, bits: int) -> Codes:
        """The codes that free feedback would carry if every output were right; a gap repeats the last."""
        known = np.vstack([np.zeros_like(self.targets[:1]), self.targets[:-1]])
        rows = np.arange(len(known))[:, None]
        latest = np.maximum.accumulate(np.where(np.isnan(known), 0, rows), axis=0)
        full = 1 << (bits - 1)
        codes = np.rint(np.take_along_axis(known, latest, axis=0) * full)
        return np.asarray(np.clip(codes, 1 - full, full - 1), np.int32)


def usable_rows(y: Floats, washout: int) -> Flags:
    """The rows that a fit can use. Raises BadInput if they are too few."""
    used = np.asarray(~np.isnan(y).any(axis=1))
    used[:washout] = False
    if (count := np.count_nonzero(used)) < MIN_ROWS:
        raise BadInput(
            f"too few rows to train on: {count} of {len(y)} have a target after the washout of {washout}, "
            f"and at least {MIN_ROWS} are needed"
        )
    return used


def refitted(model: Model, *, choose: bool = False) -> Model:
    """The model with Wout and `validation_nrmse` fitted anew.

    The stored penalties are used again, unless asked to `choose`, or there are none, or their weights no
    longer fit the format. Free feedback always chooses, since a loop that was stable may not be now.
    """
    lesson = Lesson.of(model)
    fit, held = _moments(model, lesson)
    readout, solver, whole = model.readout, model.readout.solver, fit + held
    choose = choose or not readout.penalties or model.feedback == "free"
    penalties = list(solver.penalties(readout.options) if choose else sorted(set(readout.penalties)))
    trials = [_quantised(model, weights) for weights in solver.solve(fit, penalties, readout.options)]
    if model.feedback == "free":
        errors = np.array([_closed_loop_error(model, lesson, weights) for weights in trials])
        # Outputs that feed one another cannot be chosen apart.
        best = [int(errors.sum(axis=1).argmin())] * model.outputs
    else:
        # Rounding the output to its word adds a twelfth of a step squared.
        rounding = held.rows * 4.0**-model.formats.state_frac / 12
        errors = np.array([held.squared_error(weights) + rounding for weights in trials])
        if choose:
            losses = [solver.loss(held, weights, readout.options) for weights in trials]
            best = np.argmin(losses, axis=0).tolist()
        else:
            best = [penalties.index(penalty) for penalty in readout.penalties]

    weights = np.column_stack([trials[index][:, output] for output, index in enumerate(best)])
    # With free feedback, the weights that were seen to be stable are the ones to keep.
    if model.feedback != "free":
        for index in set(best):
            final = solver.solve(whole, [penalties[index]], readout.options)[0]
            chosen = (np.array(best) == index) & _fits(model, final)
            weights[:, chosen] = _quantised(model, final)[:, chosen]
    if not choose and not _fits(model, weights).all():
        return refitted(model, choose=True)

    variance = (
        whole.energy / whole.rows - (whole.cross[-1] / whole.rows) ** 2 * whole.rows / whole.gram[-1, -1]
    )
    mean_square = errors[best, range(model.outputs)] / held.rows
    return replace(
        model,
        Wout=_codes(model, weights),
        readout=replace(readout, penalties=tuple(float(penalties[index]) for index in best)),
        validation_nrmse=float(np.mean(np.sqrt(mean_square / np.maximum(variance, 1e-12)))),
    )


def _moments(model: Model, lesson: Lesson) -> tuple[Moments, Moments]:
    """The moments of the rows to fit and of those held out."""
    neurons, width = model.neurons, model.neurons + model.inputs + 1
    forced = lesson.teacher(model.bits) if model.feedback == "free" else None
    full = 2.0**model.formats.state_frac
    alive = np.flatnonzero(model.alive)
    size = width - neurons + len(alive)
    state = np.zeros(neurons + model.outputs, np.int32)
    parts = []
    for first, last in ((0, lesson.split), (lesson.split, len(lesson.codes))):
        sums = np.zeros((size + model.outputs,) * 2)
        for start in range(first, last, CHUNK):
            rows = slice(start, min(start + CHUNK, last))
            trace = (
                golden.run(model, lesson.codes[rows], state)
                if forced is None
                else _forced(model, lesson.codes[rows], state, forced[rows])
            )
            state = trace[-1]
            block = np.hstack(
                [
                    trace[:, alive],
                    lesson.codes[rows],
                    np.full((len(trace), 1), full - 1),
                    lesson.targets[rows] * full,
                ]
            )[lesson.used[rows]]
            sums += block.T @ block
        sums /= full * full
        count = np.count_nonzero(lesson.used[first:last])
        parts.append(Moments(sums[:size, :size], sums[:size, size:], sums.diagonal()[size:], int(count)))
    return parts[0], parts[1]


def _forced(model: Model, codes: Codes, state: Codes, forced: Codes) -> Codes:
    trace = np.empty((len(codes), len(state)), np.int32)
    state = state.copy()
    for t in range(len(codes)):
        state[model.neurons :] = forced[t]
        trace[t] = state = golden.run(model, codes[t : t + 1], state)[0]
    return trace


def _closed_loop_error(model: Model, lesson: Lesson, weights: Floats) -> Floats:
    """Each output's squared error on the held-out rows, running free from the first row."""
    outputs = golden.outputs(replace(model, Wout=_codes(model, weights)), lesson.codes)[0]
    error = outputs[lesson.split :] / 2.0**model.formats.state_frac - lesson.targets[lesson.split :]
    return np.asarray(np.sum(error[lesson.used[lesson.split :]] ** 2, axis=0))


def _limit(model: Model) -> float:
    """The largest readout weight."""
    return float((2 ** (model.formats.readout_bits - 1) - 1) / 2**model.formats.readout_frac)


def _fits(model: Model, weights: Floats) -> Flags:
    return np.asarray(np.abs(weights).max(axis=0) < _limit(model))


def _quantised(model: Model, weights: Floats) -> Floats:
    """The nearest real weights that Wout's format holds."""
    scale, limit = 2.0**model.formats.readout_frac, _limit(model)
    return np.asarray(np.rint(np.clip(weights, -limit, limit) * scale) / scale)


def _codes(model: Model, weights: Floats) -> Wide:
    """Wout from quantised weights on the living neurons, inputs and constant."""
    Wout = np.zeros(model.Wout.shape, np.int64)
    present = np.concatenate([model.alive, np.ones(model.inputs + 1, np.bool_)])
    Wout[:, present] = weights.T * 2.0**model.formats.readout_frac
    return Wout
