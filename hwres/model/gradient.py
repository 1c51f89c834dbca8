"""The gradient of a reservoir's training error, by back-propagation through its fixed-point trace."""

import numpy as np
from numpy.typing import NDArray

from hwres.model import ridge
from hwres.model.formats import Floats
from hwres.model.jit import kernel
from hwres.model.lesson import Lesson, present
from hwres.model.model import Model
from hwres.model.reservoir import Reservoir

Singles = NDArray[np.float32]


def gradient(model: Model, lesson: Lesson, penalty: float) -> tuple[Reservoir, float]:
    """The gradient of the log of the ridge objective with respect to each real weight, and that log.

    The readout is solved exactly, so it is at a minimum and its own change contributes nothing. Rounding
    is taken as the identity. W must lie on circulant diagonals.
    """
    neurons, full = model.neurons, np.float32(2**model.formats.state_frac)
    rows = slice(None)
    trace = lesson.trace(model, rows)
    moments = lesson.block_moments(model, rows, trace)
    solved = ridge.solve(moments, [penalty], {})[0]
    weights = np.zeros(model.Wout.T.shape)
    weights[present(model)] = solved

    # Row t holds x[t-1] and the outputs fed back at step t.
    past = np.zeros((len(trace) + 1, trace.shape[1]), np.float32)
    np.multiply(trace, 1 / full, out=past[1:], dtype=np.float32)
    inputs = np.column_stack([lesson.codes / full, np.full(len(trace), 1 - 1 / full)])
    error = past[1:, :neurons] @ weights[:neurons] + inputs @ weights[neurons:] - lesson.targets
    error[~lesson.used] = 0
    objective = np.sum(error**2, axis=0) + penalty * moments.rows * np.sum(solved[:-1] ** 2, axis=0) + 1e-30
    pull = (2 * error / objective).astype(np.float32) @ weights[:neurons].T.astype(np.float32)

    sources = model.W_sources.reshape(neurons, -1)
    # transposed[k, j] is the weight by which the k-th diagonal reads neuron j.
    transposed = np.empty(sources.T.shape, np.float32)
    np.put_along_axis(transposed, sources.T, model.W.reshape(neurons, -1).T / 2**model.formats.weight_frac, 1)
    leak = np.float32(model.leak / 2**model.formats.leak_frac)
    slopes, leak_slope = _backward(pull, past, transposed, sources[0].astype(np.uint32), leak, model.alive)

    by_past, by_input = pull.T @ past[:-1, neurons:], pull.T @ inputs.astype(np.float32)
    return Reservoir(
        Win=by_input[:, : model.features],
        W=slopes.T.ravel().astype(np.float64),
        Wfeed=by_past if model.feedback == "free" else by_input[:, model.features : -1],
        bias=by_input[:, -1],
        leak=float(leak_slope.sum()),
    ), float(np.log(objective).sum())


@kernel
def _backward(pull, past, transposed, offsets, leak, alive):
    """Turn `pull` from the direct gradient on each state into the whole gradient on each tanh argument."""
    steps, n = pull.shape
    one = np.float32(1)
    carried, twice, before = np.zeros(n, np.float32), np.zeros(2 * n, np.float32), np.zeros(2 * n, np.float32)
    slopes = np.zeros(transposed.shape, np.float32)
    leak_slope = np.zeros(n, np.float32)
    living = alive.astype(np.float32)
    for t in range(steps - 1, -1, -1):
        for i in range(n):
            total = (pull[t, i] + carried[i]) * living[i]
            move = (past[t + 1, i] - past[t, i]) / leak
            tanh = past[t, i] + move
            leak_slope[i] += total * move
            pull[t, i] = total * leak * (one - tanh * tanh)
            carried[i] = total * (one - leak)
        for start in (np.uint64(0), np.uint64(n)):
            for i in range(np.uint64(n)):
                twice[start + i] = pull[t, i]
                before[start + i] = past[t, i]
        for k in range(len(offsets)):
            ahead, behind = np.uint64(offsets[k]), np.uint64(n - offsets[k])
            for i in range(np.uint64(n)):
                carried[i] += transposed[k, i] * twice[behind + i]
            for i in range(np.uint64(n)):
                slopes[k, i] += twice[i] * before[ahead + i]
    return slopes, leak_slope
