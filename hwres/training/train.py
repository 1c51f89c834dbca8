"""`train`: from a user's arrays and options to a fitted model."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hwres import checks
from hwres.arrays import Codes, Floats
from hwres.errors import BadInput
from hwres.model import limits
from hwres.model.formats import Formats
from hwres.model.model import Model
from hwres.model.scaling import Scaling
from hwres.training.readouts.fit import choose_penalties, refitted
from hwres.training.readouts.solvers import checked_readout
from hwres.training.refine import refine
from hwres.training.reservoir import LARGEST_WEIGHT, Hyperparameters, Reservoir
from hwres.training.search import QUICK_TRIALS, TRIAL_NEURONS, TRIAL_ROWS, TUNE_TRIALS, search
from hwres.training.threads import one_thread
from hwres.training.topology import balanced_offsets, circulant_pattern
from hwres.training.training_set import TrainingSet, usable_rows

# The weights that each scale multiplies.
WEIGHTS = {"input_scale": "Win", "bias_scale": "bias", "feedback_scale": "Wfeed"}


def train(
    u: ArrayLike,
    y: ArrayLike,
    *,
    neurons: int = 100,
    density: float = 0.1,
    spectral_radius: float | None = None,
    leak: float | None = None,
    input_scale: float | None = None,
    bias_scale: float | None = None,
    feedback_scale: float | None = None,
    feedback: str = "none",
    bits: int = 16,
    horizon: int = 1,
    washout: int | None = None,
    smooth: float = 0.0,
    readout: str = "ridge",
    readout_options: Mapping[str, float] | None = None,
    tune: bool = False,
    tune_recurrent: bool = True,
    seed: int = 0,
    columns: dict[str, Any] | None = None,
    progress: Callable[[float], None] | None = None,
    **unknown: object,
) -> Model:
    """Train a fixed-point echo state network to give row t of `y` at row t of `u`.

    `u` and `y` are (steps, features) or 1-D, in their own units. Rows whose target is NaN drive the
    reservoir but are left out of the fit. The same arguments give the same model.

    - `density`: the share of neurons that each one reads, itself included (at least two).
    - `spectral_radius`, `leak`, `input_scale`, `bias_scale`, `feedback_scale`: held if given, else chosen
      on held-out rows. The radius is 0.8 unless tuning. Tuning starts from a given scale, and keeps one of 0.
    - `feedback`: "none", "measured" (the target, `horizon` rows late, as an input) or "free" (the
      model's own last output).
    - `horizon`: how many rows pass before a row's target is known. It does not shift `y`.
    - `washout`: first rows left out of the fit; 100, or a fifth of a short series.
    - `smooth`: the deviation, in rows, of a causal half-Gaussian filter on `u`.
    - `readout`, `readout_options`: the solver of Wout, for this fit and every refit. To plug in
      another, see `hwres.training.readouts.solvers`.
    - `tune`: search further, then refine the weights by gradient under random pruning.
      `tune_recurrent=False` leaves W random.
    - `columns`: stored as `Model.columns`.
    - `progress`: called with the share of the work done, up to 1.
    """
    for name in unknown:
        options = list(signature(train).parameters)[:-1]
        raise BadInput(f"train has no option {name!r}; {checks.suggestion(name, options)}")
    given = {
        name: checks.real(name, value, 0, most, above=name == "leak")
        for name, value, most in (
            ("spectral_radius", spectral_radius, LARGEST_WEIGHT),
            ("leak", leak, 1),
            ("input_scale", input_scale, LARGEST_WEIGHT),
            ("bias_scale", bias_scale, LARGEST_WEIGHT),
            ("feedback_scale", feedback_scale, LARGEST_WEIGHT),
        )
        if value is not None
    }
    neurons = checks.whole("neurons", neurons, 1, limits.MAX_NEURONS)
    terms = min(neurons, max(2, round(checks.real("density", density, 0, 1, above=True) * neurons)))
    limits.within_limits(neurons, neurons * terms, 1, 1)
    rng = np.random.default_rng(checks.whole("seed", seed, 0, 2**64 - 1))
    report = progress or (lambda done: None)

    def drawn(size: int) -> tuple[Model, Reservoir]:
        blank = blank_model(
            u,
            y,
            circulant_pattern(size, balanced_offsets(size, min(terms, size), rng)),
            bits=bits,
            feedback=feedback,
            washout=washout,
            horizon=checks.whole("horizon", horizon, 0, limits.MAX_ROWS),
            smooth=checks.real("smooth", 0 if smooth is None else smooth, 0, limits.MAX_SMOOTH),
            readout=checked_readout(readout, readout_options),
            columns=columns,
        )
        return blank, Reservoir.drawn(blank, rng)

    with one_thread():
        blank, unit = drawn(neurons)
        training_set = TrainingSet.of(blank)
        small, small_unit = (blank, unit) if neurons <= TRIAL_NEURONS else drawn(TRIAL_NEURONS)
        recent = training_set.tail(TRIAL_ROWS, blank.washout)
        hyper = search(
            lambda trial: choose_penalties(small_unit.scaled(trial).trial(small), recent).score,
            _held(given, tune=tune, fed=feedback != "none"),
            TUNE_TRIALS if tune else QUICK_TRIALS,
            rng,
            lambda done: report(done * (0.2 if tune else 0.9)),
        )
        reservoir = unit.scaled(hyper)
        if tune:
            frozen = _frozen(given, recurrent=tune_recurrent)
            reservoir = refine(
                blank, reservoir, training_set, frozen, rng, lambda done: report(0.2 + 0.75 * done)
            )
    model = refitted(reservoir.into(blank), choose=True)
    report(1.0)
    return model


def _held(given: Mapping[str, float], *, tune: bool, fed: bool) -> dict[str, float]:
    """The hyperparameters that the search leaves alone."""
    held = {} if tune else {"spectral_radius": Hyperparameters.spectral_radius}
    return held | ({} if fed else {"feedback_scale": 0.0}) | dict(given)


def _frozen(given: Mapping[str, float], *, recurrent: bool) -> set[str]:
    """The parts of a reservoir that refinement leaves alone."""
    absent = {weights for scale, weights in WEIGHTS.items() if given.get(scale) == 0}
    return absent | ({"leak"} & set(given)) | (set() if recurrent else {"W"})


def blank_model(
    u: ArrayLike,
    y: ArrayLike,
    pattern: tuple[Codes, Codes],
    *,
    bits: int,
    feedback: str,
    washout: int | None,
    **fields: Any,
) -> Model:
    """A model of W's `pattern` (sources, starts) that holds the checked series, with every weight zero."""
    sources, starts = pattern
    formats = Formats(bits)
    checks.choice("feedback", feedback, limits.FEEDBACKS)
    train_u, train_y = checked_series(u, y)
    neurons = len(starts) - 1
    outputs = train_y.shape[1]
    inputs = train_u.shape[1] + (outputs if feedback == "measured" else 0)
    limits.within_limits(neurons, len(sources), inputs, outputs)
    if washout is None:
        washout = min(100, len(train_u) // 5)
    washout = checks.whole("washout", washout, 0, limits.MAX_ROWS)
    usable_rows(train_y, washout)
    return Model(
        bits=bits,
        Win=np.zeros((neurons, inputs), np.int32),
        W=np.zeros(len(sources), np.int32),
        W_sources=sources,
        W_starts=starts,
        Wback=np.zeros((neurons, outputs if feedback == "free" else 0), np.int32),
        bias=np.zeros(neurons, np.int32),
        leak=1 << formats.leak_frac,
        Wout=np.zeros((outputs, neurons + inputs + 1), np.int64),
        alive=np.ones(neurons, np.bool_),
        input_scaling=Scaling.of("input", train_u, checks.names_of(u)),
        output_scaling=Scaling.of("target", train_y, checks.names_of(y)),
        train_u=train_u,
        train_y=train_y,
        feedback=feedback,
        washout=washout,
        flat=np.ndim(y) == 1,
        input_names=checks.names_of(u),
        refit=refitted,
        **fields,
    )


def training_rows(rows: int, split: float) -> int:
    """How many of the first rows train, if the share `split` does."""
    return round(checks.real("split", split, 0, 1, above=True) * rows)


def checked_series(u: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    """A user's series as two tables of as many rows."""
    inputs, targets = checks.table("u", u), checks.table("y", y, gaps=True)
    if len(inputs) != len(targets):
        raise BadInput(f"u has {len(inputs)} rows and y has {len(targets)}")
    if len(inputs) > limits.MAX_ROWS or inputs.size + targets.size > limits.MAX_VALUES:
        raise BadInput(
            f"a training series has at most {limits.MAX_ROWS:,} rows and {limits.MAX_VALUES:,} values, "
            f"not {len(inputs):,} and {inputs.size + targets.size:,}"
        )
    if inputs.shape[1] == 0:
        raise BadInput("u has no columns")
    return inputs, targets
