"""The Numba loop that steps a reservoir."""

import numpy as np

from hwres.model.arithmetic import activate, read_out
from hwres.model.jit import kernel


@kernel
def advance(
    Win, W, sources, starts, Wback, bias, leak, Wout, alive, base, slope, bits, codes, state, given, out
):  # type: ignore[no-untyped-def]
    n, inputs = Win.shape
    outputs = Wout.shape[0]
    one = (1 << (bits - 1)) - 1
    new = np.zeros(n + outputs, np.int32)
    for t in range(len(codes)):
        for i in range(n):
            state[i] *= alive[i]
        for i in range(n):
            acc = bias[i] * one
            for j in range(inputs):
                acc += Win[i, j] * codes[t, j]
            for j in range(Wback.shape[1]):
                acc += Wback[i, j] * state[n + j]
            for j in range(starts[i], starts[i + 1]):
                acc += W[j] * state[sources[j]]
            new[i] = activate(acc, state[i], leak, base, slope, bits) * alive[i]
        for i in range(n):
            state[i] = (given[t, i] if len(given) else new[i]) * alive[i]
        for o in range(outputs):
            acc = Wout[o, n + inputs] * one
            for i in range(n):
                acc += Wout[o, i] * state[i]
            for j in range(inputs):
                acc += Wout[o, n + j] * codes[t, j]
            new[n + o] = read_out(acc, bits)
            state[n + o] = given[t, n + o] if len(given) else new[n + o]
        for i in range(out.shape[1]):
            out[t, i] = new[n + outputs - out.shape[1] + i]
