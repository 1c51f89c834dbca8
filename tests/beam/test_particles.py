"""Upsets arrive at the stated rate, in the stated places, and really change bits."""

import math
from collections import Counter

import pytest

from hwres.beam.particles import SimulatedTimeUpsets
from hwres.control.controller import Controller
from hwres.device.device import Device
from hwres.protocol.driver import Driver
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Column


def test_a_flip_waits_for_its_cycle(node):
    simulator = node()
    driver, site = Driver(simulator), simulator.site("u_tanh.mem")
    driver.write(Column.TANH, 9, [0])
    simulator.flip(site, 9, 3, simulator.cycles + 500)
    assert driver.read(Column.TANH, 9, 1).tolist() == [0]
    driver.read(Column.PROGRAM, 0, 500)
    assert driver.read(Column.TANH, 9, 1).tolist() == [8]


@pytest.mark.parametrize(("clock_hz", "baud"), [(1e6, 10**9), (1e9, 10**6)], ids=["cycles", "bytes"])
def test_upsets_are_poisson_in_clock_time_and_in_link_time(node, clock_hz, baud):
    simulator = node("none")
    link = SimulatedTimeUpsets(simulator, Hardware(), (0, 1e-14), clock_hz, baud, seed=1)
    driver, site = Driver(link), simulator.site("u_program.mem")
    before = [simulator.peek(site, word) for word in range(site.words)]
    driver.read(Column.TANH, 0, 256)
    rate, began = 100 / link.seconds, link.seconds
    link.expose(rate, 1)
    for _ in range(10):
        driver.read(Column.TANH, 0, 256)

    expected = rate * (link.seconds - began)
    assert abs(len(link.upsets) - expected) < 4 * math.sqrt(expected)
    assert link.exposure == pytest.approx(expected)
    assert all(upset.site.memory for upset in link.upsets)
    flips = Counter((upset.word, upset.bit) for upset in link.upsets if upset.site == site)
    changed = sum((simulator.peek(site, word) ^ old).bit_count() for word, old in enumerate(before))
    assert changed > 20
    assert changed == pytest.approx(
        sum(count % 2 for count in flips.values()), abs=1
    )  # one may be on its way


def test_a_byte_takes_ten_bit_times(node):
    link = SimulatedTimeUpsets(node(), Hardware(), (1, 1), 1e15, 1000, seed=0)
    link.write(bytes(50))
    assert link.seconds == pytest.approx(0.5)


@pytest.mark.parametrize("baud", [100_000, 10_000_000], ids=["slow line", "fast line"])
def test_a_block_takes_as_long_as_the_slower_of_the_core_and_the_line(node, job, baud):
    model, u, _ = job
    link = SimulatedTimeUpsets(simulator := node(), Hardware(), (1, 1), 12e6, baud, seed=0)
    controller = Controller(Device(link), model)
    controller.run(u[:100])
    seconds, cycles = link.seconds, simulator.cycles
    controller.run(u[:200])
    slower = max((simulator.cycles - cycles) / 12e6, 200 * 2 * 10 / baud)
    assert link.seconds - seconds == pytest.approx(slower, rel=0.1)
