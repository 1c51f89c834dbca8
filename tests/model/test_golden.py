"""The Numba kernels against plain Python integers and fxpmath."""

from dataclasses import replace

import numpy as np
import pytest
from fxpmath import Fxp
from hypothesis import given, settings
from hypothesis import strategies as st

from hwres.errors import BadInput
from hwres.model import golden
from hwres.model.arithmetic import activate, read_out
from hwres.model.formats import WIDTHS, Formats, nearest, quantise, tanh_table
from hwres.training.synthetic import random_model
from tests.model import reference

seeded = settings(max_examples=100)


@st.composite
def cases(draw):
    """A partly pruned model, and input codes and a trace of arbitrary words, the most negative included."""
    seed = draw(st.integers(0, 2**32))
    model = random_model(
        seed,
        neurons=draw(st.integers(1, 45)),
        terms=draw(st.sampled_from([1, 2, 5, 6, 13, 45])),
        inputs=draw(st.integers(1, 3)),
        outputs=draw(st.integers(1, 3)),
        bits=draw(st.sampled_from(WIDTHS)),
        feedback=draw(st.sampled_from(["none", "measured", "free"])),
        extreme=draw(st.booleans()),
        circulant=draw(st.booleans()),
    )
    rng, top = np.random.default_rng(seed), 2 ** (model.bits - 1)

    def words(*shape):
        ends = rng.choice([-top, top - 1, 0], shape)
        return np.where(rng.random(shape) < 0.3, ends, rng.integers(-top, top, shape)).astype(np.int32)

    model = replace(model, alive=rng.random(model.neurons) < 0.8)
    return model, words(6, model.inputs), words(7, model.neurons + model.outputs)


@seeded
@given(cases())
def test_a_run_equals_the_integer_reference(case):
    model, codes, (state, *_) = case
    wanted = np.array(reference.trace(model, codes, state))
    np.testing.assert_array_equal(golden.run(model, codes, state), wanted)
    outputs, last = golden.outputs(model, codes, state)
    np.testing.assert_array_equal(outputs, wanted[:, model.neurons :])
    np.testing.assert_array_equal(last, wanted[-1])


@seeded
@given(cases())
def test_expect_follows_the_given_trace_and_not_its_own(case):
    model, codes, rows = case
    wanted = [
        reference.states(model, step, rows[t]) + reference.outputs(model, step, rows[t + 1])
        for t, step in enumerate(codes)
    ]
    np.testing.assert_array_equal(golden.expect(model, codes, rows[0], rows[1:]), wanted)


def test_teacher_forcing_feeds_back_the_teacher():
    model = random_model(1, feedback="free", outputs=2)
    codes, teacher = np.split(np.random.default_rng(0).integers(-9000, 9000, (8, 3)), [1], axis=1)
    before = [0] * 22
    for step, forced, row in zip(codes, teacher, golden.forced(model, codes, None, teacher), strict=True):
        before = reference.states(model, step, before) + forced.tolist()
        assert row.tolist() == before


@pytest.mark.parametrize("weight", [-32768, -32767, 32767])
@pytest.mark.parametrize("terms", [2, 3])
def test_sums_at_the_edge_of_32_bits_do_not_wrap(weight, terms):
    model = random_model(0, neurons=8, terms=terms)
    model = replace(model, W=np.full_like(model.W, weight))
    state, codes = np.full(9, -32768), np.zeros((2, 1), np.int32)
    np.testing.assert_array_equal(golden.run(model, codes, state), reference.trace(model, codes, state))


@seeded
@given(
    st.sampled_from(WIDTHS),
    st.integers(-(2**47), 2**47),
    st.integers(0, 40),
    st.floats(-1, 1),
    st.floats(0, 1),
)
def test_the_scalar_primitives_equal_the_reference(bits, acc, shift, old, leak):
    acc, old, leak = acc >> shift, int(old * (2 ** (bits - 1) - 1)), int(leak * 2 ** (bits - 2))
    assert activate(acc, old, leak, *tanh_table(bits), bits) == reference.neuron(acc, old, leak, bits)
    assert read_out(acc, bits) == reference.sat(reference.rnd(acc, bits // 2 + bits - 1), bits)


@pytest.mark.parametrize("bits", WIDTHS)
def test_the_readout_rounds_and_saturates_as_fxpmath_does(bits):
    formats = Formats(bits)
    halves = np.append(np.arange(-9, 10), [-(2**bits) - 9, 2**bits + 9]) << (formats.readout_frac - 1)
    for acc in (halves[:, None] + [-1, 0, 1]).ravel().tolist():
        half_up = (acc / 2**formats.readout_frac + 0.5) / 2**formats.state_frac
        word = Fxp(half_up, True, bits, formats.state_frac, rounding="floor", overflow="saturate")
        assert read_out(acc, bits) == max(int(word.val), -formats.one)


@pytest.mark.parametrize("bits", WIDTHS)
def test_the_quick_quantiser_equals_fxpmath(bits):
    formats, rng = Formats(bits), np.random.default_rng(bits)
    for width, frac in ((bits, formats.weight_frac), (formats.readout_bits, formats.readout_frac)):
        values = np.concatenate([rng.normal(0, 2 ** (width - frac), 200), np.arange(-9, 9) / 2 ** (frac + 1)])
        np.testing.assert_array_equal(nearest(values, width, frac), quantise(values, width, frac))


@pytest.mark.parametrize("bits", WIDTHS)
def test_the_table_follows_tanh(bits):
    real = np.linspace(-9, 9, 2001)
    codes = [
        activate(int(z * 2 ** (2 * bits - 4)), 0, 2 ** (bits - 2), *tanh_table(bits), bits) for z in real
    ]
    # Straight segments of 1/32 miss by at most max|tanh''| / (8 * 32²); three roundings add the rest.
    assert np.abs(np.array(codes) / 2 ** (bits - 1) - np.tanh(real)).max() < 9.4e-5 + 1.5 / 2 ** (bits - 1)


def test_a_changed_model_runs_with_its_own_weights():
    model, codes = random_model(2), np.full((5, 1), 1000)
    before = golden.run(model, codes), model.digest
    changed = replace(model, W=-model.W)
    np.testing.assert_array_equal(golden.run(changed, codes), reference.trace(changed, codes, [0] * 21))
    assert changed.digest != before[1]
    np.testing.assert_array_equal(golden.run(model, codes), before[0])
    with pytest.raises(ValueError, match="read-only"):
        model.W[0] = 0


def test_arrays_of_the_wrong_shape_never_reach_the_kernel():
    model = random_model(0)
    with pytest.raises(BadInput, match="input codes"):
        golden.run(model, np.zeros((4, 2)))
    with pytest.raises(BadInput, match="state"):
        golden.run(model, np.zeros((4, 1)), np.zeros(20))
    with pytest.raises(BadInput, match="trace"):
        golden.expect(model, np.zeros((4, 1)), None, np.zeros((3, 21)))
    with pytest.raises(BadInput, match="W_sources"):
        replace(model, W_sources=model.W_sources + 1)
