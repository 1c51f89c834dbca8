"""Importing from the real reservoirpy, whose own predictions are the reference."""

import numpy as np
import pytest
from reservoirpy import ESN
from reservoirpy.mat_gen import uniform
from reservoirpy.nodes import NVAR, Input, Reservoir, Ridge

import hwres
from hwres.data.tasks import task
from hwres.errors import BadInput
from hwres.model.metrics import nrmse

SERIES = task("mackey-glass", 403)[0]
U = np.hstack([SERIES[:-3], np.cos(np.arange(400) / 9)[:, None] + 2])
Y = np.hstack([SERIES[3:], SERIES[1:-2] * U[:, 1:] / 4])


def reservoir(**options):
    return Reservoir(30, **{"sr": 0.7, "lr": 0.6, "input_scaling": 0.4, "bias": uniform, "seed": 1} | options)


def ridge():
    return Ridge(1e-2, name="readout")


def states_before_input():
    source, middle, readout = Input(), reservoir(), ridge()
    return (middle >> readout) & (source >> middle) & (source >> readout)


def input_before_states():
    source, middle, readout = Input(), reservoir(), ridge()
    return (source >> readout) & (source >> middle >> readout)


@pytest.mark.parametrize(
    "build",
    [
        lambda: ESN(reservoir(), ridge()),
        lambda: ESN(reservoir(), Ridge(1), feedback=True, input_to_readout=True),
        lambda: ESN(reservoir(), ridge(), return_reservoir_activity=True),
        lambda: reservoir(bias=0.3, lr=np.full(30, 0.5)) >> ridge(),
        states_before_input,
        input_before_states,
    ],
)
def test_a_kept_readout_predicts_what_reservoirpy_does(build):
    esn = build().fit(U, Y, warmup=80)
    model = hwres.from_reservoirpy(esn, U, Y, refit=False)
    esn.reset()
    theirs = esn.run(U)
    theirs = (theirs["readout"] if isinstance(theirs, dict) else theirs)[80:]
    assert nrmse(model.predict(U)[80:], theirs) < 0.003
    assert model.imported.float_nrmse == pytest.approx(nrmse(theirs, Y[80:]))
    assert model.imported.saturated == {}


def test_a_refitted_import_keeps_its_accuracy_its_report_and_its_source(tmp_path):
    esn = ESN(reservoir(), ridge()).fit(U, Y, warmup=80)
    state = esn.reservoir.state["out"].copy()
    hwres.from_reservoirpy(esn, U, Y).save(tmp_path / "m.npz")
    model = hwres.load(tmp_path / "m.npz")
    assert model.imported.nrmse == pytest.approx(nrmse(model.predict(U)[80:], Y[80:]))
    assert nrmse(model.pruned([4]).predict(U)[80:], Y[80:]) < model.imported.float_nrmse
    np.testing.assert_array_equal(esn.reservoir.state["out"], state)


def test_saturated_weights_are_counted_and_warned_of():
    Win = np.zeros((30, 2))
    Win[:7, 0] = 5 / np.ptp(U[:, 0])
    esn = ESN(reservoir(Win=Win, bias=-Win[:, 0] * U[:, 0].mean()), ridge()).fit(U, Y)
    with pytest.warns(UserWarning, match="7 of Win"):
        assert hwres.from_reservoirpy(esn, U, Y).imported.saturated == {"Win": 7}


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: ESN(reservoir(activation="relu"), ridge()).fit(U, Y), "activation relu"),
        (lambda: ESN(reservoir(lr=np.linspace(0.1, 1, 30)), ridge()).fit(U, Y), "differs between neurons"),
        (lambda: (NVAR(2, 2) >> ridge()).fit(U, Y), "NVAR"),
        (lambda: (reservoir() >> reservoir() >> ridge()).fit(U, Y), "2 reservoirs"),
        (lambda: ESN(reservoir(), ridge()).fit(U[:, :1], Y), "1 inputs"),
        (lambda: ESN(reservoir(), ridge()), "not fitted"),
        (reservoir, "not a Reservoir"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(build, cause):
    with pytest.raises(BadInput, match=cause):
        hwres.from_reservoirpy(build(), U, Y)
