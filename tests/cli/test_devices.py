"""The options that choose a device or a design, across the commands that share them."""

import json

import pytest

import hwres
from hwres.boards.records import board_hardware
from tests.device.benches import emulated


@pytest.mark.parametrize(
    "command",
    [
        "run m.npz henon --device model",
        "verify m.npz --device model",
        "verify m.npz -k core",
        "export m.npz -o out --format verilog",
        "beam m.npz henon --flux 1e4 --sigma-ff 1e-14 --sigma-ram 1e-14 --upsets 2",
    ],
)
def test_a_board_takes_the_models_word_width(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert cli("train", "henon", "-o", "m.npz", "--bits", 12, "--neurons", 10).code == 0
    done = cli(*command.split(), "--board", "icebreaker")
    assert done.code == 0, done.stderr


def test_an_emulated_board_takes_the_width_asked_for():
    with (
        emulated("--backend", "model", "--board", "ulx3s", "--bits", "18", "--json") as line,
        hwres.connect(json.loads(line)["port"]) as device,
    ):
        found = device.hardware
    assert (found.bits, found.lanes) == (18, board_hardware("ulx3s").lanes)
