"""The built-in tasks obey their published equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hwres.data import read_series
from hwres.data.tasks import TASKS, task


@pytest.mark.parametrize("name", TASKS)
def test_a_task_is_seeded_and_is_the_same_as_data(name):
    u, y = task(name)
    assert u.shape == y.shape == (3000, 1)
    assert not np.array_equal(u, task(name, seed=1)[0])
    series = read_series(name)
    assert_array_equal(series.u, u)
    assert_array_equal(series.y[:-1], y[:-1])


@pytest.mark.parametrize("steps", [3000, 100_000])
def test_henon_has_its_noise_inside_the_recurrence(steps):
    u, y = (values[:, 0] for values in task("henon", steps))
    assert np.std(y[1:] - (1 - 1.4 * u[1:] ** 2 + 0.3 * u[:-1])) == pytest.approx(0.0025, rel=0.05)


@pytest.mark.parametrize("steps", [3000, 100_000])
def test_narma10_is_driven_by_its_input(steps):
    n, y = (values[:, 0] for values in task("narma10", steps))
    t = np.arange(10, steps)
    recent = np.convolve(y, np.ones(10))[t - 1]
    assert_allclose(y[t], 0.3 * y[t - 1] + 0.05 * y[t - 1] * recent + 1.5 * n[t - 9] * n[t] + 0.1)


def test_mso_has_seven_frequencies():
    spectrum = np.abs(np.fft.rfft(task("mso")[0][:, 0] * np.hanning(3000)))
    peaks = [at for at in range(1, 1499) if spectrum[at] > max(spectrum[at - 1], spectrum[at + 1], 300)]
    assert_allclose(
        np.array(peaks) * 2 * np.pi / 3000, [0.2, 0.311, 0.42, 0.51, 0.63, 0.74, 0.85], atol=0.002
    )


def test_mackey_glass_solves_its_delay_equation():
    x = task("mackey-glass")[0][:, 0]
    delayed = x[:-18]
    assert_allclose(np.gradient(x)[17:-1], 0.2 * delayed / (1 + delayed**10) - 0.1 * x[17:-1], atol=0.003)
