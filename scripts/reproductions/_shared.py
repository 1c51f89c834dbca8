"""What the reproductions do alike: scoring, losing neurons, and making reservoirpy's reservoir."""

import numpy as np

import hwres
from hwres.data.series import read_series
from hwres.model.metrics import nrmse
from scripts.common import data_folder


def lte_series(trace):
    return read_series(data_folder() / "lte" / f"{trace}.csv", "DL_bitrate")


def second_half_error(predictions, y):
    return nrmse(predictions[len(y) // 2 :], y[len(y) // 2 :])


def a_tenth(model, seed):
    """The neurons that a trial loses, in order."""
    chosen = np.random.default_rng(seed).choice(model.neurons, model.neurons // 10, replace=False)
    return sorted(chosen.tolist())


def recovered(device_name, model, lost, step, u, y=None):
    """The predictions when `lost` stick at -1 from `step` on, and the controller must find them."""
    with hwres.connect(device_name) as device:
        for neuron in lost:
            device.inject(f"low:neuron:{neuron}@{step}")
        result = hwres.Controller(device, model, recovery="prune").run(u, y)
    if sorted(result.pruned) != lost or not result.valid.all():
        raise hwres.HwresError(f"the controller pruned {result.pruned}, not {lost}, or lost rows")
    return result.predictions


def float_reservoir(neurons, hyper, seed):
    """reservoirpy's, for a trial of hwres's search. It has dense input weights and a bias, as hwres has."""
    from reservoirpy.mat_gen import uniform
    from reservoirpy.nodes import Reservoir

    return Reservoir(
        neurons,
        lr=hyper.leak,
        sr=hyper.spectral_radius,
        Win=uniform,
        input_scaling=hyper.input_scale,
        input_connectivity=1.0,
        bias=np.random.default_rng(seed).uniform(-1, 1, neurons) * hyper.bias_scale,
        seed=seed,
    )
