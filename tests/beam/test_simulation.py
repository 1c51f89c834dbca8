"""The simulated beam: what it counts, and how that is scaled to the true flux."""

import math
from dataclasses import replace

import pytest

import hwres
from hwres.beam.simulation import Beam, Rate, outage_total, simulate
from hwres.beam.workload import BeamWorkload
from hwres.control import checking
from hwres.data.tasks import task

BEAM = Beam(flux=1e3, flip_flop=1e-14, memory=1e-14, upsets=150, spacing=30, seed=3)


def run(job, beam, protection="none"):
    with hwres.connect("sim", protection=protection) as device:
        return simulate(device, *job, beam)


@pytest.mark.parametrize("protection", ["none", "detect", "correct"])
def test_the_controller_rides_out_a_beam(job, protection):
    outcome = run(job, BEAM, protection)
    assert abs(sum(outcome.upsets.values()) - 150) < 4 * math.sqrt(150)
    assert outcome.upset_fit == pytest.approx(1e3 * 1e-14 * sum(outcome.bits.values()) * 3600e9)
    assert 0 < outcome.rates["interruption"].fit.high < outcome.upset_fit / 2  # most memory is idle
    assert outcome.rates["interruption"].events > 0
    assert outcome.failures == []
    assert 0.99 < outcome.availability.low < outcome.availability.value < outcome.availability.high < 1


def test_ten_times_the_flux_gives_ten_times_the_rates_from_the_same_run(job):
    weak, strong = run(job, BEAM), run(job, replace(BEAM, flux=1e4))
    assert strong.repairs == weak.repairs
    assert strong.acceleration == pytest.approx(weak.acceleration / 10)
    assert strong.unavailability.value == pytest.approx(10 * weak.unavailability.value, rel=1e-3)
    assert strong.rates["failure"].fit.high == pytest.approx(10 * weak.rates["failure"].fit.high, rel=1e-3)


def test_a_strong_flux_is_not_accelerated_and_availability_is_the_share_of_time_at_work(job):
    outcome = run(job, replace(BEAM, flux=4e10, spacing=1e5))
    assert outcome.acceleration == 1
    assert outcome.availability.value < 0.95
    at_work = outcome.steps * outcome.step_seconds / outcome.seconds
    assert outcome.availability.value == pytest.approx(at_work, rel=0.01)


def test_wrong_rows_that_a_blind_controller_delivers_are_failures(job, monkeypatch):
    monkeypatch.setattr(checking, "agrees", lambda *_: True)
    outcome = run(job, replace(BEAM, restart=7))
    assert outcome.failures
    assert all("wrong rows" in failure.cause and failure.upsets for failure in outcome.failures)
    assert sum(length >= 7 for _, length in outcome.outages) == outcome.rates["failure"].events


def test_a_looped_series_with_measured_feedback_stays_right_across_its_end():
    u, y = task("narma10", 150)
    model = hwres.train(u, y, neurons=12, feedback="measured", washout=10)
    with hwres.connect("model") as device:
        workload = BeamWorkload(lambda: hwres.Controller(device, model), u, y, lambda: 0.0)
        pieces = [workload.advance() for _ in range(6)]
    assert [(piece.first, piece.wrong, piece.events) for piece in pieces] == [
        (64 * n, 0, []) for n in range(6)
    ]


def test_no_failures_give_only_limits():
    rate = Rate.of(0, 3600 * 1000)
    assert (rate.fit.value, rate.fit.high) == (0, pytest.approx(-math.log(0.025) * 1e6))
    assert rate.hours_between.value == math.inf
    assert rate.hours_between.low == pytest.approx(1000 / 3.689, rel=1e-3)


def test_equal_outages_have_the_limits_of_a_poisson_count():
    total = outage_total([2.0] * 10, unseen=1.0)
    assert (total.value, total.low, total.high) == pytest.approx((20, 2 * 4.795, 2 * 18.39), rel=1e-3)
    assert outage_total([], unseen=2.0).high == pytest.approx(2 * 3.689, rel=1e-3)
