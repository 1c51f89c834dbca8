"""The real host against the iCEBreaker's design at its UART pins, with time counted in clock cycles."""

from contextlib import closing

import numpy as np
import pytest

import hwres
from hwres.device.device import Device
from hwres.protocol.table import Alarm
from hwres.training.synthetic import random_model
from scripts.benchmarks._pins import BoardPins, checked_rate

MODEL = random_model(0, neurons=100, terms=10)
U = np.random.default_rng(0).uniform(-0.5, 0.5, (6400, 1))


@pytest.fixture
def pins():
    with closing(BoardPins("icebreaker")) as opened:
        yield opened


def test_the_link_keeps_the_core_at_nine_tenths_of_its_rate(pins):
    rate, core = checked_rate(pins, MODEL, U, count_host=False)
    assert rate >= 0.9 * core


def test_a_reset_in_band_gets_past_a_full_queue(pins):
    device = Device(pins)
    controller = hwres.Controller(device, MODEL)
    controller.run(U[:10])
    next(device.signed_blocks(MODEL.encode(U)[0]))
    pins.reset()
    health = device.driver.health()
    assert (health.committed, health.alarms) == (False, Alarm.RESET)
    assert np.array_equal(controller.run(U[10:40]).predictions, MODEL.predict(U[:40])[10:])
