"""The FTLCA readout with open and noisy weights injected into devices."""

import numpy as np
import pytest

from scripts.reproductions import ftlca


@pytest.fixture(scope="module")
def mso():
    training, (u, y) = ftlca.series("mso", 0)
    return ftlca.readouts(*training, 0, neurons=30), u, y


def test_measured_error_matches_the_formula_and_beats_ridge_tuned_for_the_same_faults(mso):
    models, u, y = mso
    measured = {}
    for label in ("FTLCA", "ridge for faults"):
        model = models[label]
        measured[label] = ftlca.on_device(model, u, y, 100, "model").mean()
        clean, expected = ftlca.squared_nrmse(model.predict(u), y), ftlca.by_formula(model, u, y)
        # Compare what the faults add, so that a device which ignored them could not pass.
        assert measured[label] - clean == pytest.approx(expected - clean, rel=0.25)
    assert measured["FTLCA"] < measured["ridge for faults"]


def test_the_rtl_suffers_the_same_faults_as_the_model_device(mso):
    models, u, y = mso
    simulated, modelled = (ftlca.on_device(models["FTLCA"], u, y, 2, name) for name in ("sim", "model"))
    assert simulated[0] != simulated[1]
    np.testing.assert_array_equal(simulated, modelled)
