"""How long Mackey-Glass runs free: hwres by default, and reservoirpy after as many trials.

The seeds played no part in developing the training.
"""

import numpy as np

import hwres
from hwres.data.tasks import task
from hwres.training.free_run import RUNS, STEPS, TOLERANCE
from hwres.training.refine import CHECKS
from hwres.training.search import QUICK_TRIALS, search
from scripts.common import markdown_table
from scripts.reproductions._shared import a_tenth, float_reservoir
from scripts.results import publish

COMMAND = "scripts/reproduce generation"
SEEDS = range(701, 706)
NEURONS = 100
TRAIN_ROWS = 1500
WASHOUT = 100
# Each test run follows the true rows up to one of these, and then runs free for at most so many steps.
TEST_STARTS = np.arange(TRAIN_ROWS, TRAIN_ROWS + 2000, 200)
TEST_STEPS = 2000
# hwres scores this many reservoirs: those of the search, the refinement's checks and the two finalists.
TRIALS = QUICK_TRIALS + CHECKS + 3
PENALTIES = 10.0 ** np.arange(-16, -2, 2)


def steps_within_tolerance(runs, x, starts):
    """For runs (..., starts, steps), the steps before the first error beyond the tolerance."""
    steps = runs.shape[-1]
    lost = ~(np.abs(runs - x[starts[:, None] + np.arange(steps)]) <= TOLERANCE * x.std())
    return np.where(lost.any(axis=-1), lost.argmax(axis=-1), steps)


def ours(x, seed):
    """The test runs' lengths, whole and with a tenth of the neurons pruned."""
    model = hwres.train(x[: TRAIN_ROWS - 1], x[1:TRAIN_ROWS], task="generate", seed=seed)
    models = model, model.pruned(a_tenth(model, [seed, 1]))
    runs = np.array([[each.generate(x[:start], TEST_STEPS) for start in TEST_STARTS] for each in models])
    return steps_within_tolerance(runs, x, TEST_STARTS)


class Rival:
    """A reservoirpy reservoir with dense input weights, a bias, and a ridge readout for each penalty."""

    def __init__(self, hyper, x, seed):
        self.node = float_reservoir(NEURONS, hyper, seed)
        self.states = self.node.run(x[:, None])
        self.W = self.node.W.toarray()
        assert np.allclose(self.stepped(self.states[:-1], x[1:]), self.states[1:]), "another update rule"
        fitted = self.states[WASHOUT : TRAIN_ROWS - 1]
        wanted = x[WASHOUT + 1 : TRAIN_ROWS]
        left, values, right = np.linalg.svd(fitted - fitted.mean(axis=0), full_matrices=False)
        self.weights = (values / (values**2 + PENALTIES[:, None]) * (left.T @ wanted)) @ right
        self.constants = wanted.mean() - self.weights @ fitted.mean(axis=0)

    def stepped(self, states, inputs):
        """reservoirpy's update, on many states at once. Its own loop would take minutes over the trials."""
        node = self.node
        drive = states @ self.W.T + inputs[..., None] * np.ravel(node.Win) + np.ravel(node.bias)
        return (1 - node.lr) * states + node.lr * np.tanh(drive)

    def free_runs(self, starts, steps):
        """(penalties, starts, steps)."""
        states = np.tile(self.states[starts - 1], (len(PENALTIES), 1, 1))
        runs = np.empty((len(PENALTIES), len(starts), steps))
        for step in range(steps):
            runs[:, :, step] = np.einsum("psn,pn->ps", states, self.weights) + self.constants[:, None]
            states = self.stepped(states, runs[:, :, step])
        return runs


def rival(x, seed):
    """The test runs' lengths after hwres's own search, which chooses by free runs on the training rows."""
    known = x[:TRAIN_ROWS]
    x = (x - (known.min() + known.max()) / 2) / np.ptp(known)
    starts = np.linspace(WASHOUT, TRAIN_ROWS - STEPS, RUNS).astype(int)

    def lengths(hyper):
        """The mean length of the runs, for each penalty."""
        runs = Rival(hyper, x[:TRAIN_ROWS], seed).free_runs(starts, STEPS)
        return steps_within_tolerance(runs, x, starts).mean(axis=1)

    rng = np.random.default_rng(seed)
    hyper = search(lambda trial: 1 / (1 + lengths(trial).max()), {"feedback_scale": 0}, TRIALS, rng)
    runs = Rival(hyper, x[: TEST_STARTS[-1]], seed).free_runs(TEST_STARTS, TEST_STEPS)
    return steps_within_tolerance(runs[lengths(hyper).argmax()], x, TEST_STARTS)


def main():
    lengths = []
    for seed in SEEDS:
        x = task("mackey-glass", TEST_STARTS[-1] + TEST_STEPS, seed)[0][:, 0]
        lengths.append([*ours(x, seed), rival(x, seed)])
    labels = ("hwres (16 bits)", "hwres, a tenth pruned", f"reservoirpy (float), {TRIALS} trials")
    rows = [
        [label, *(round(figure) for figure in (runs.mean(), runs.mean(axis=1).min(), runs.min()))]
        for label, runs in zip(labels, np.swapaxes(lengths, 0, 1), strict=True)
    ]
    header = ["Generator", "Mean steps", "Mean of the worst seed", "Shortest run"]
    publish("jobs", "generation", COMMAND, markdown_table(header, rows))
