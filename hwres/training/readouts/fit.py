"""Fits a model's readout on its training series, scoring it after quantisation on held-out rows."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from hwres.arrays import Floats, Wide
from hwres.model import golden
from hwres.model.formats import nearest
from hwres.model.model import Model
from hwres.model.moments import Moments
from hwres.model.recordings import DeviceRows, Recordings
from hwres.training.free_run import FreeRuns
from hwres.training.readouts.held_out import accuracy_of, held_out_outputs, threshold_of
from hwres.training.readouts.solvers import solver_named
from hwres.training.threads import one_thread
from hwres.training.training_set import FOLDS, TrainingSet, present

# A refit whose held-out error is this many times the original's looks for a better penalty.
RECHOOSE = 2.0
# However uncertain its gain over the last value is, a differenced model keeps this share of it.
KEPT_GAIN = 0.25


@dataclass(frozen=True, eq=False)
class PenaltyChoice:
    """For each output, the best penalty and what it gave, fitted without the held-out rows."""

    penalties: tuple[float, ...]
    weights: Floats  # (features, outputs), quantised
    nrmse: float  # on the held-out rows, over the deviation of all training targets
    score: float  # the same of the solver's loss, by which reservoirs are compared
    whole: Moments


def refitted(model: Model, rows: Recordings | DeviceRows | None = None, *, choose: bool = False) -> Model:
    """The model with Wout and its held-out figures fitted anew; with `choose`, its stored penalties too.

    Otherwise the stored penalties serve, which is far quicker, unless they now do much worse than when
    they were chosen. They are never changed, so the order in which neurons are pruned does not matter.
    `rows` take the place of the training rows, for this fit only.
    """
    with one_thread():
        training_set = TrainingSet.of(model, rows)
        readout = model.readout
        # A free loop that was stable may not be now, so it always chooses.
        stored = () if choose or rows is not None or _loops(model) else readout.penalties
        choice = choose_penalties(model, training_set, stored)
        worse = readout.nrmse is not None and choice.nrmse > RECHOOSE * readout.nrmse
        if stored and (worse or not model.formats.readout_holds(choice.weights).all()):
            choice = choose_penalties(model, training_set)
        if training_set.averaged:
            choice = _unsaturated(model, training_set, choice)
        fitted = model.sibling(model.alive, readout_codes(model, _final_weights(model, choice)))
        figures = _figures(fitted, training_set, choice, copied=isinstance(rows, DeviceRows))
    if choose:
        readout = replace(readout, penalties=choice.penalties, nrmse=choice.nrmse)
    return fitted.sibling(fitted.alive, fitted.Wout, readout=readout, **figures)


def _unsaturated(model: Model, training_set: TrainingSet, choice: PenaltyChoice) -> PenaltyChoice:
    """The choice, or the next stronger penalty with which no row's outputs pass half of full scale.

    A fit on each recording's mean does not see single rows. If those saturated, their mean would be wrong.
    """
    for penalty in solver_named(model.readout.name).penalties(model.readout.options):
        if penalty <= max(choice.penalties):
            continue
        fitted = model.sibling(model.alive, readout_codes(model, _final_weights(model, choice)))
        outputs = golden.outputs(fitted, training_set.codes, None, training_set.resets)[0]
        if np.abs(outputs).max() <= model.formats.one // 2:
            break
        choice = choose_penalties(model, training_set, (penalty,) * model.outputs)
    return choice


def _figures(
    model: Model, training_set: TrainingSet, choice: PenaltyChoice, *, copied: bool
) -> dict[str, Any]:
    """The held-out figures of a new readout.

    If it `copied` an earlier one's outputs, its error adds in quadrature to that one's, which `model` still
    has. Its accuracy is then unknown.
    """
    figures: dict[str, Any] = {"validation_nrmse": choice.nrmse}
    if not (copied or model.task == "classify" or model.false_alarms):
        return figures
    outputs, targets = held_out_outputs(model, training_set, choice.penalties)
    step = model.output_scaling.span / 2**model.formats.state_frac
    if copied and model.series_summary:
        # The stream may vary far less than the training rows did, so it is their deviations that count.
        errors = np.sqrt(np.mean((outputs - targets) ** 2, axis=0)) * step / model.series_summary.deviations
        figures["validation_nrmse"] = math.hypot(errors.mean(), model.validation_nrmse)
    if model.task == "classify":
        figures["accuracy"] = math.nan if copied else accuracy_of(outputs, targets)
    if model.false_alarms:
        threshold = threshold_of(outputs - targets, model.false_alarms) * step
        figures["threshold"] = tuple(np.hypot(threshold, (model.threshold or 0) if copied else 0).tolist())
    return figures


def _final_weights(model: Model, choice: PenaltyChoice) -> Floats:
    """The weights fitted on the held-out rows as well."""
    weights = choice.weights.copy()
    readout = model.readout
    # In a closed loop, the weights that were seen to be stable are the ones to keep.
    for penalty in () if _loops(model) else set(choice.penalties):
        final = solver_named(readout.name).solve(choice.whole, [penalty], readout.options)[0]
        outputs = (np.array(choice.penalties) == penalty) & model.formats.readout_holds(final)
        weights[:, outputs] = final[:, outputs]
    return weights


def choose_penalties(
    model: Model, training_set: TrainingSet, penalties: tuple[float, ...] = (), *, cross_validate: bool = True
) -> PenaltyChoice:
    """Fit without the held-out rows and score on them, with each output's given penalty or else the best.

    For a solver with `caution`, the best is found over every fold, unless `cross_validate` is false.
    """
    solver = solver_named(model.readout.name)
    options = model.readout.options
    generates = model.task == "generate"
    caution = None if penalties or generates else getattr(solver, "caution", None)
    tried = sorted(set(penalties)) or list(solver.penalties(options))
    if model.differenced and not penalties:
        # Ridge spares the inputs, but the last value is reached only when their weights shrink too.
        tried += [10 * tried[-1], 100 * tried[-1]]
    every_fold = cross_validate and caution is not None
    parts = training_set.moments(model, range(1, FOLDS)) if every_fold else training_set.moments(model)
    # Rounding the output to its word adds a twelfth of a step squared.
    rounding = 4.0**-model.formats.state_frac / 12

    fold_losses = []
    for held in parts if every_fold else parts[-1:]:
        fit = reduce(add, (part for part in parts if part is not held))
        trials = _quantised(model, np.array(solver.solve(fit, tried, options)))
        # Each penalty's weights are scored as further outputs, all in one product.
        repeated = replace(
            held, cross=np.tile(held.cross, len(tried)), energy=np.tile(held.energy, len(tried))
        )
        abreast = np.hstack(list(trials))
        fold_losses.append(solver.loss(repeated, abreast, options).reshape(len(tried), -1) / held.rows)
    errors = repeated.squared_error(abreast).reshape(len(tried), -1) / held.rows + rounding
    losses = np.mean(fold_losses, axis=0) + rounding
    if model.feedback == "free":
        looped = np.array([_closed_loop_error(model, training_set, weights) for weights in trials])
        losses = losses + np.maximum(looped - errors, 0)
        errors = looped
    whole = fit + held
    if generates:
        # The weights that are run free are the very ones that will be kept.
        trials = _quantised(model, np.array(solver.solve(whole, tried, options)))
        runs = FreeRuns(model, training_set)
        losses = losses + [runs.loss(readout_codes(model, weights)) for weights in trials]
    # A classifier's error changes so little with its penalty that caution alone would choose it.
    if caution is not None and model.task != "classify":
        losses *= [[caution(penalty)] for penalty in tried]

    if penalties:
        best = [tried.index(penalty) for penalty in penalties]
    elif _loops(model) or model.task == "classify":
        # Outputs that feed one another, or compete for a label, cannot be chosen apart.
        best = [int(losses.sum(axis=1).argmin())] * model.outputs
    elif model.differenced:
        best = _nearest_to_last_value(losses, training_set.uncertainty)
    else:
        best = losses.argmin(axis=0).tolist()
    outputs = np.arange(model.outputs)
    least = losses.min(axis=0) if model.differenced and not penalties else losses[best, outputs]
    variance = _variance(model, whole)
    return PenaltyChoice(
        penalties=tuple(float(tried[index]) for index in best),
        weights=trials[best, :, outputs].T,
        nrmse=float(np.sqrt(errors[best, outputs] / variance).mean()),
        score=float(np.sqrt(least / variance).mean()),
        whole=whole,
    )


def readout_codes(model: Model, weights: Floats) -> Wide:
    """Wout from real weights (features, outputs) on the living neurons, the inputs and the constant."""
    Wout = np.zeros(model.Wout.shape, np.int64)
    Wout[:, present(model)] = nearest(weights.T, model.formats.readout_bits, model.formats.readout_frac)
    return Wout


def _loops(model: Model) -> bool:
    return model.feedback == "free" or model.task == "generate"


def _nearest_to_last_value(losses: Floats, uncertainty: Floats) -> list[int]:
    """For each output, the strongest penalty whose loss the rows cannot tell from the least.

    The strongest of all predicts only the mean change. A gain over that which a few jumps made may not recur.
    """
    least = losses.min(axis=0)
    slack = np.minimum(least * uncertainty, (losses[-1] - least) * (1 - KEPT_GAIN))
    tied = losses <= least + slack
    return [int(np.flatnonzero(column)[-1]) for column in tied.T]


def _variance(model: Model, whole: Moments) -> Floats:
    """Of each target, in full scales. A differenced model too is judged against that of the levels."""
    if model.differenced and model.series_summary:
        variance = (model.series_summary.deviations / model.output_scaling.span) ** 2
    else:
        variance = (whole.energy - whole.cross[-1] ** 2 / whole.gram[-1, -1]) / whole.rows
    return np.asarray(np.maximum(variance, 1e-15))


def _closed_loop_error(model: Model, training_set: TrainingSet, weights: Floats) -> Floats:
    """Each output's mean squared error on the held-out rows, running free from the first row."""
    candidate = model.sibling(model.alive, readout_codes(model, weights))
    outputs = golden.outputs(candidate, training_set.codes, None, training_set.resets)[0]
    error = (
        outputs[training_set.split :] / 2.0**model.formats.state_frac
        - training_set.targets[training_set.split :]
    )
    return np.asarray(np.mean(error[training_set.used[training_set.split :]] ** 2, axis=0))


def _quantised(model: Model, weights: Floats) -> Floats:
    """The nearest real weights that Wout's format holds."""
    formats = model.formats
    return nearest(weights, formats.readout_bits, formats.readout_frac) / 2.0**formats.readout_frac
