"""Two ways to the one minimum of ½wᵀAw - bᵀw + λ‖w‖₁, for a positive definite A."""

import numpy as np
from scipy.linalg import eigvalsh
from scipy.linalg.lapack import dposv

from hwres.arrays import Floats
from hwres.errors import CheckFailed
from hwres.jit import kernel

MAX_ROUNDS = 1000


def active_set(
    A: Floats, b: Floats, l1: float, start: Floats | None = None, tolerance: float = 1e-9
) -> Floats:
    """The minimum, from `start` or from zero.

    A sweep of coordinate descent says which weights are in use and with which signs, and a linear solve
    then goes straight to the best such weights. Sweeps alone crawl, since reservoir states and
    neighbouring basis functions are nearly collinear. No step raises the objective.
    """
    A = np.ascontiguousarray(A)
    b = np.ascontiguousarray(b)
    weights = np.zeros(len(b)) if start is None else start.copy()
    allowed = tolerance * np.abs(b).max()
    for _ in range(MAX_ROUNDS):
        pull = b - A @ weights
        if violation(pull, weights, l1) <= allowed:
            return weights
        _sweep(A, pull, weights, float(l1))
        weights = _settled(A, b, l1, weights)
    raise CheckFailed(f"the sparse solver did not converge in {MAX_ROUNDS} rounds")


def lca(A: Floats, b: Floats, l1: float, tolerance: float = 1e-9, max_steps: int = 2_000_000) -> Floats:
    """The minimum, as the resting point of the local competition algorithm's analogue network.

        w = soft(u, λ),    τ·du/dt = b - u - (A - I)·w

    Euler's method is stable for steps below 2 / max(1, A's largest eigenvalue). Dividing the objective by
    that eigenvalue moves no minimum and makes the limit 2, so that silent nodes move as fast as active ones.
    """
    scale = float(eigvalsh(A, subset_by_index=[len(A) - 1] * 2)[0])
    A = A / scale
    b = b / scale
    l1 = l1 / scale
    allowed = tolerance * np.abs(b).max()
    potential = np.zeros(len(b))
    for _ in range(max_steps):
        weights = potential - np.clip(potential, -l1, l1)
        drive = b - potential - (A @ weights - weights)
        if np.abs(drive).max() <= allowed:
            return np.asarray(weights)
        potential += 1.5 * drive
    raise CheckFailed(f"the LCA dynamics did not settle in {max_steps:,} steps")


def objective(A: Floats, b: Floats, l1: float, weights: Floats) -> float:
    return float(weights @ (A @ weights / 2 - b) + l1 * np.abs(weights).sum())


def violation(pull: Floats, weights: Floats, l1: float) -> float:
    """How far from a minimum, where `pull` = b - Aw is λ·sign(w) if w ≠ 0 and within ±λ otherwise."""
    return float(np.where(weights == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(weights))).max())


@kernel
def _sweep(A: Floats, pull: Floats, weights: Floats, l1: float) -> None:
    """Minimise over each weight in turn, in place."""
    for i in range(len(weights)):
        if A[i, i] <= 0:
            weights[i] = 0
            continue
        free = pull[i] + A[i, i] * weights[i]
        new = np.sign(free) * max(abs(free) - l1, 0.0) / A[i, i]
        change = new - weights[i]
        if change != 0:
            weights[i] = new
            for j in range(len(weights)):
                pull[j] -= A[i, j] * change


def _settled(A: Floats, b: Floats, l1: float, weights: Floats) -> Floats:
    """Descend to the minimum over a subset of the weights in use, each keeping its sign."""
    while (used := np.flatnonzero(weights)).size:
        block = A.take(used, axis=0).take(used, axis=1)
        now = weights[used]
        _, goal, failed = dposv(block, b[used] - l1 * np.sign(now))
        if failed:
            break
        crossing = goal * now < 0
        if not l1 or not crossing.any():
            weights[used] = goal
            break
        weights[used] = _towards(block, b[used], l1, now, goal)
    return weights


def _towards(A: Floats, b: Floats, l1: float, now: Floats, goal: Floats) -> Floats:
    """A better point on the way to `goal`, at which one or more weights that would change sign are zero."""
    crossing = goal * now < 0
    zero_at = np.full(len(now), np.inf)
    zero_at[crossing] = now[crossing] / (now - goal)[crossing]
    step = 1.0
    first = zero_at.min()
    before = objective(A, b, l1, now)
    while True:
        trial = np.where(zero_at <= step, 0, now + step * (goal - now))
        # Up to the first crossing the objective is a quadratic that falls towards `goal`.
        if step == first or objective(A, b, l1, trial) < before:
            return trial
        step = max(step / 3, first)
