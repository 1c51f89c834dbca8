"""W's pattern: circulant diagonals placed so that every row reads the state banks evenly.

Neuron n lives in bank n mod L, and a row takes as many cycles as its fullest bank has terms.
"""

import numpy as np

from hwres.arrays import Codes, Floats, Wide

# The lane counts to balance for, in order of importance.
LANES = (4, 16, 8)
# How many offsets may be placed in all, over the attempts, before the best so far is taken.
PLACEMENTS = 6000


def balanced_offsets(neurons: int, terms: int, rng: np.random.Generator) -> Wide:
    """`terms` distinct offsets in rising order, the first being 0; row i reads (i + offset) mod neurons."""
    if terms == neurons:
        return np.arange(neurons)
    clash = _clashes(neurons)
    ideal = tuple(-(-terms // lanes) for lanes in LANES)
    attempts = []
    for _ in range(max(1, PLACEMENTS // (3 * terms))):
        offsets = _placed(clash, terms, rng)
        attempts.append((tuple(fullest_bank(neurons, offsets, lanes) for lanes in LANES), offsets))
        if attempts[-1][0] == ideal:
            break
    return min(attempts, key=lambda attempt: attempt[0])[1]


def fullest_bank(neurons: int, offsets: Wide, lanes: int) -> int:
    """The most terms that any row has in one bank."""
    # Rows differ, but for a rotation of the banks, only in how many of the last offsets wrap round.
    banks = np.eye(lanes, dtype=np.int64)
    plain, wrapped = banks[offsets % lanes], banks[(offsets - neurons) % lanes]
    return int((wrapped.sum(axis=0) + np.cumsum(plain - wrapped, axis=0)).max())


def circulant_pattern(neurons: int, offsets: Wide) -> tuple[Codes, Codes]:
    """`W_sources` and `W_starts` of those diagonals."""
    sources = (np.arange(neurons)[:, None] + offsets) % neurons
    return sources.ravel().astype(np.int32), np.arange(neurons + 1, dtype=np.int32) * len(offsets)


def radius(W: Floats, sources: Codes, starts: Codes) -> float:
    """The spectral radius of a matrix in CSR form: exact up to 256 neurons, within about 1% beyond."""
    from scipy.sparse import csr_array

    neurons = len(starts) - 1
    matrix = csr_array((W, sources, starts), shape=(neurons, neurons))
    if neurons <= 256:
        return float(np.abs(np.linalg.eigvals(matrix.toarray())).max())
    # Eigenvalues crowd the rim of a random matrix's disc, where ARPACK stalls; a vector's growth does not.
    vector = np.cos(np.arange(neurons))
    growth = []
    for _ in range(600):
        vector = matrix @ vector
        growth.append(np.linalg.norm(vector))
        if growth[-1] == 0:
            return 0.0
        vector /= growth[-1]
    return float(np.exp(np.mean(np.log(growth[200:]))))


def _clashes(neurons: int) -> Floats:
    """The cost of two offsets a given distance apart: the share of rows where they meet in a bank."""
    apart = np.arange(neurons)
    clash = np.zeros(neurons)
    for lanes, weight in zip(LANES, (4.0, 2.0, 0.5), strict=True):
        rows = (neurons - apart) * (apart % lanes == 0) + apart * ((neurons - apart) % lanes == 0)
        # Any one row that clashes can set the pace, so a clash costs something however few rows have it.
        clash += weight * (rows / neurons + (rows > 0))
    clash[0] = 1e9
    return clash


def _placed(clash: Floats, terms: int, rng: np.random.Generator) -> Wide:
    """Put each offset where it clashes least with the others, three times over; chance breaks near ties."""
    neurons = len(clash)
    twice = np.tile(clash, 2)
    offsets = np.zeros(terms, np.int64)
    cost = clash.copy()
    for sweep in range(3):
        for term in range(1, terms):
            if sweep:
                cost -= twice[neurons - offsets[term] :][:neurons]
            offsets[term] = np.argmin(cost + rng.random(neurons))
            cost += twice[neurons - offsets[term] :][:neurons]
    return np.sort(offsets)
