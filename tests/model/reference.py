"""The device's arithmetic in plain Python integers, written from docs/arithmetic.md and sharing no code."""

import math


def rnd(value, shift):
    return (value + 2 ** (shift - 1)) // 2**shift


def sat(value, bits):
    one = 2 ** (bits - 1) - 1
    return max(-one, min(one, value))


def knot(k, bits):
    return sat(round(math.tanh(k / 32) * 2 ** (bits - 1)), bits)


def neuron(acc, old, leak, bits):
    size = min(abs(rnd(acc, bits - 3)), 2 ** (bits + 2) - 1)
    k, along = divmod(size, 2 ** (bits - 6))
    tanh = sat(knot(k, bits) + rnd((knot(k + 1, bits) - knot(k, bits)) * along, bits - 6), bits)
    return sat(old + rnd(leak * ((-tanh if acc < 0 else tanh) - old), bits - 2), bits)


def dot(weights, values):
    return sum(int(weight) * int(value) for weight, value in zip(weights, values, strict=True))


def living(model, row):
    return [int(value) * bool(alive) for value, alive in zip(row[: model.neurons], model.alive, strict=True)]


def states(model, codes, before):
    """One step's states, from its input codes and the trace row before."""
    x, fed = living(model, before), before[model.neurons :] if model.feedback == "free" else []
    new = []
    for i in range(model.neurons):
        row = slice(model.W_starts[i], model.W_starts[i + 1])
        acc = dot(model.Win[i], codes) + dot(model.W[row], [x[j] for j in model.W_sources[row]])
        acc += dot(model.Wback[i], fed) + int(model.bias[i]) * (2 ** (model.bits - 1) - 1)
        new.append(neuron(acc, x[i], model.leak, model.bits))
    return living(model, new)


def outputs(model, codes, x):
    features = [*living(model, x), *codes, 2 ** (model.bits - 1) - 1]
    return [sat(rnd(dot(row, features), model.bits // 2 + model.bits - 1), model.bits) for row in model.Wout]


def trace(model, codes, before):
    rows = []
    for step in codes:
        x = states(model, step, before)
        before = x + outputs(model, step, x)
        rows.append(before)
    return rows
