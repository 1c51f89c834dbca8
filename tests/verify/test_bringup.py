"""`hwres verify --device`: a sound board passes, and each defect fails the check that is named for it."""

from dataclasses import replace

import pytest

from hwres.device.bits import BitFault
from hwres.device.transports.noise import NoisyLink
from hwres.device.transports.software import SoftwareDevice
from hwres.faults.device import FaultyDevice, connect
from hwres.protocol.hardware import Hardware
from hwres.training.synthetic import random_model
from hwres.verify.bringup import bring_up
from tests.device.benches import emulated


def failures(report):
    return {outcome.name: outcome.message for outcome in report.having("failed")}


def test_an_emulated_board_passes_through_its_serial_port(cli, tmp_path):
    random_model(1, neurons=30).save(tmp_path / "m.npz")
    random_model(1, neurons=400).save(tmp_path / "large.npz")
    with emulated("--board", "icebreaker") as port:
        done = cli("verify", tmp_path / "m.npz", "--device", port, "--json")
        too_large = cli("verify", tmp_path / "large.npz", "--device", port)
        other_level = cli("verify", "--device", port, "--protection", "correct")
        with connect(port) as device:
            left = device.driver.health()
    assert (done.code, done.json["tests"], done.json["failures"]) == (0, 6, [])
    assert done.json["states_checked"] > 5000
    assert (too_large.code, other_level.code) == (2, 2)
    assert (left.committed, left.alarms) == (False, 0)


@pytest.mark.parametrize(("name", "protection"), [("model", None), ("sim", "none"), ("sim", "correct")])
def test_every_kind_of_sound_device_passes(name, protection):
    with connect(name, protection=protection) as device:
        report = bring_up(device)
    assert [outcome.status for outcome in report.outcomes] == ["passed"] * 5, failures(report)


def test_without_an_injector_those_checks_are_skipped():
    report = bring_up(FaultyDevice(SoftwareDevice(replace(Hardware(), injector=False))))
    assert [outcome.name for outcome in report.having("skipped")] == ["injection", "repair"]
    assert not failures(report)


def test_a_noisy_cable_fails_the_link_alone():
    found = failures(bring_up(FaultyDevice(NoisyLink(SoftwareDevice(Hardware()), 3e-4))))
    assert list(found) == ["link"]
    assert "lower the baud rate" in found["link"]


@pytest.mark.parametrize(
    ("site", "word", "check", "words"),
    [
        ("g_lane[2].u_lane.u_terms.mem", 900, "memories", "TERMS of lane 2, row 900"),
        ("g_lane[1].u_lane.u_multiply.product_q", 0, "bit_exact_run", "expected"),
    ],
)
def test_a_stuck_bit_fails_the_check_that_covers_it(site, word, check, words):
    with connect("sim", protection="none") as device:
        simulator = device.driver.transport
        simulator.inject(simulator.site(site), word, 18, BitFault.STUCK1)
        found = failures(bring_up(device, keywords="link or memories or exact"))
    assert list(found) == [check]
    assert words in found[check]
