"""The Numba loop that steps a reservoir.

A step is a few simple passes over the neurons, each of which the compiler can vectorise. Indices are
unsigned wherever they come from memory, because Numba guards signed ones against being negative.
"""

from typing import Any

import numpy as np

from hwres.arrays import Codes, Flags, Indices, Shorts, Wide
from hwres.jit import helper, kernel
from hwres.model.arithmetic import Int, argument, interpolated, leaked, read_out, segment
from hwres.model.layout import GROUP, PASS, Layout


@kernel
def advance(fields: Any, codes: Codes, state: Codes, given: Codes, resets: Flags, out: Codes) -> None:
    """Step through `codes`, updating `state` and writing the last columns of each trace row to `out`.

    `fields` is a `Layout` as a plain tuple, which Numba takes faster. If `given` has rows, they are the
    last columns of a trace, and each replaces what was computed as the source of all that follows.
    """
    w = Layout(*fields)
    n = w.neurons
    size = len(w.bias)
    outputs = len(w.Wout)
    inputs = codes.shape[1]
    # The state twice, end to end: a diagonal then reads it straight through, with no wrapping.
    x = np.zeros(n + size, np.int32)
    # The state in the widths that the other two forms of W multiply with no conversion.
    short_x = np.zeros(w.dense.shape[1], np.int16)
    wide_x = np.zeros(n if len(w.ends) else 0, np.int64)
    new = np.zeros(size, np.int32)
    z = np.zeros(size, np.int32)
    partial = np.zeros(size, np.int32)
    acc = np.zeros(size, np.int64)
    found = np.zeros(size, np.int64)
    keep_states = out.shape[1] > outputs
    given_states = given.shape[1] > outputs

    for i in range(n):
        new[i] = state[i] & w.mask[i]
    for t in range(len(codes)):
        if len(resets) and resets[t]:
            for i in range(n):
                new[i] = 0
            for o in range(outputs):
                state[n + o] = 0
        for i in range(size):
            acc[i] = w.bias[i] + w.drive[0, i] * codes[t, 0]
        for j in range(1, len(w.drive)):
            value = codes[t, j] if j < inputs else state[n + j - inputs]
            for i in range(size):
                acc[i] += w.drive[j, i] * value
        if len(w.offsets):
            for i in range(n):
                x[i] = new[i]
            for i in range(n):
                x[np.uint64(n + i)] = new[i]
            if w.narrow:
                _add_diagonals(partial, w.diagonals, w.offsets, x)
            else:
                _add_diagonals(acc, w.diagonals, w.offsets, x)
        elif len(w.dense):
            for i in range(n):
                short_x[i] = new[i]
            _multiply_dense(partial, w.dense, short_x)
        else:
            for i in range(n):
                wide_x[i] = new[i]
            _add_groups(acc, w.terms, w.ends, w.rows, wide_x)
        _activate(new, acc, partial, z, found, w.leak, w.table, w.bits)

        if keep_states:
            for i in range(n):
                out[t, i] = new[i]
        if given_states:
            for i in range(n):
                new[i] = given[t, i] & w.mask[i]
        for o in range(outputs):
            total = w.Wout[o, size + inputs] * ((1 << (w.bits - 1)) - 1)
            for i in range(size):
                total += w.Wout[o, i] * new[i]
            for j in range(inputs):
                total += w.Wout[o, size + j] * codes[t, j]
            out[t, o - outputs] = read_out(total, w.bits)
            state[n + o] = given[t, o - outputs] if len(given) else out[t, o - outputs]
    for i in range(n):
        state[i] = new[i]


@kernel
def read_outs(sums: Wide, bits: int) -> Wide:
    """The output for each exact sum of readout products."""
    return np.array([read_out(total, bits) for total in sums])


@helper
def _add_diagonals(acc: Codes | Wide, diagonals: Codes, offsets: Indices, x: Codes) -> None:
    for first in range(len(offsets) // PASS):
        d = np.uint64(first * PASS)
        a = d
        b = d + np.uint64(1)
        c = d + np.uint64(2)
        e = d + np.uint64(3)
        f = d + np.uint64(4)
        at_a = offsets[a]
        at_b = offsets[b]
        at_c = offsets[c]
        at_e = offsets[e]
        at_f = offsets[f]
        for i in range(np.uint64(len(acc))):
            acc[i] += (
                diagonals[a, i] * x[at_a + i]
                + diagonals[b, i] * x[at_b + i]
                + diagonals[c, i] * x[at_c + i]
                + diagonals[e, i] * x[at_e + i]
                + diagonals[f, i] * x[at_f + i]
            )


@helper
def _multiply_dense(sums: Codes, dense: Shorts, x: Shorts) -> None:
    for group in range(len(dense) // GROUP):
        row = np.uint64(GROUP * group)
        a = b = c = d = np.int32(0)
        for j in range(len(x)):
            a = _narrow_sum(a, dense[row, j], x[j])
            b = _narrow_sum(b, dense[row + np.uint64(1), j], x[j])
            c = _narrow_sum(c, dense[row + np.uint64(2), j], x[j])
            d = _narrow_sum(d, dense[row + np.uint64(3), j], x[j])
        for member, total in enumerate((a, b, c, d)):
            sums[row + np.uint64(member)] = total


@helper
def _narrow_sum(total: Int, weight: Int, value: Int) -> Int:
    """Kept to 32 bits, so that the compiler can use its multiply-and-add of 16-bit pairs."""
    return np.int32(total + np.int32(np.int32(weight) * np.int32(value)))


@helper
def _add_groups(acc: Wide, terms: Wide, ends: Indices, rows: Indices, x: Wide) -> None:
    at = np.uint64(0)
    for group in range(len(ends)):
        a = b = c = d = 0
        while at < ends[group]:
            a += _product(terms[at], x)
            b += _product(terms[at + np.uint64(1)], x)
            c += _product(terms[at + np.uint64(2)], x)
            d += _product(terms[at + np.uint64(3)], x)
            at += np.uint64(GROUP)
        for member, total in enumerate((a, b, c, d)):
            acc[rows[np.uint64(GROUP * group + member)]] += total


@helper
def _product(term: Int, x: Wide) -> Int:
    return (term >> 32) * x[np.uint32(term)]


@helper
def _activate(
    x: Codes, acc: Wide, partial: Codes, z: Codes, found: Wide, leak: Codes, table: Wide, bits: int
) -> None:
    """`arithmetic.activate` for every neuron, in three passes so that only the look-up is scalar."""
    for i in range(len(x)):
        z[i] = argument(acc[i] + partial[i], bits)
        partial[i] = segment(z[i], bits)
    for i in range(len(x)):
        found[i] = table[np.uint32(partial[i])]
    for i in range(len(x)):
        target = interpolated(z[i], np.int32(found[i]), np.int32(found[i] >> 32), bits)
        x[i] = leaked(target, x[i], leak[i], bits)
        partial[i] = 0
