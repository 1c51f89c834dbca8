"""Projects for Vivado and Quartus. Their own Makefiles and Tcl are run, against a mock of each tool."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from hwres.boards.design import BoardDesign
from hwres.boards.elaboration import plain_verilog, preserved_registers
from hwres.boards.records import find_board
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.tools import icarus

QUARTUS_BOARD = """
name = "mine"
family = "quartus"
part = "EP4CE22F17C6"
package = "Cyclone IV E"
oscillator_mhz = 50
clock_mhz = 50
loader = "de0nano"
pins = { clock = "R8", rx = "PIN_A3", tx = "B3" }
"""
PROGRAMS = {
    "Vivado": ["vivado"],
    "Quartus": [f"quartus_{step}" for step in ("sh", "map", "fit", "asm", "sta", "cpf")],
}
UTILIZATION = {
    "Vivado": "| Slice LUTs  | 4321 | 0 | 0 | 20800 | 20.77 |\n| Block RAM Tile | 15.5 | 0 | 0 | 50 | 31 |",
    "Quartus": "Total logic elements : 4,321 / 20,800 ( 21 % )\nTotal RAM Blocks : 16 / 50 ( 32 % )",
}


class Vendor:
    """A board that needs the tool, and what the mock of the tool will find in its netlist."""

    def __init__(self, tool, folder, monkeypatch, tclsh):
        self.tool = tool
        self.folder = folder
        self.monkeypatch = monkeypatch
        self.tclsh = tclsh
        (folder / "mine.toml").write_text(QUARTUS_BOARD)
        self.board = "arty_a7_35t" if tool == "Vivado" else folder / "mine.toml"

    def design(self, protection):
        board = find_board(self.board)
        return BoardDesign(board, board.hardware(protection), Rtl.find())

    def flip_flops(self, protection="detect"):
        """Named as the tool names them."""
        suffix = "_reg" if self.tool == "Vivado" else ""
        return [
            f"{register.path.replace('.u_', '/u_') if suffix else register.path}{suffix}[{bit}]"
            for register in preserved_registers(self.design(protection))
            for bit in range(register.width)
        ]

    def install(self, flip_flops=None, setup="2.5", hold="0.1"):
        programs = self.folder / "bin"
        programs.mkdir(exist_ok=True)
        mock = Path(__file__).with_name("mock_vendor.tcl")
        for name in PROGRAMS[self.tool]:
            (programs / name).write_text(f'#!/bin/sh\nexec "{self.tclsh}" "{mock}" {name} "$@"\n')
            (programs / name).chmod(0o755)
        self.monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
        # The names are shortened to fit into the environment.
        names = " ".join(name[-40:] for name in flip_flops or self.flip_flops())
        settings = {"FLIP_FLOPS": names, "SETUP": setup, "HOLD": hold, "UTILIZATION": UTILIZATION[self.tool]}
        for name, value in settings.items():
            self.monkeypatch.setenv(name, value)


@pytest.fixture(params=PROGRAMS)
def vendor(request, tmp_path, monkeypatch, need_tool, need_module):
    need_module("edalize")
    need_tool("make")
    tclsh = need_tool("tclsh")
    folders = os.environ["PATH"].split(os.pathsep)
    without = [folder for folder in folders if not Path(folder, PROGRAMS[request.param][0]).exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(without))
    return Vendor(request.param, tmp_path, monkeypatch, tclsh)


def test_without_the_tool_a_project_is_written_that_can_move_be_made_and_be_flashed(
    vendor, cli, flasher, tmp_path
):
    first = tmp_path / "first"
    built = cli("build", "--board", vendor.board, "-o", first, "--json").json
    assert (built["bitstream"], built["fmax_mhz"], built["project"]) == (None, None, str(first / "project"))
    moved = first.rename(tmp_path / "moved")
    early = cli("flash", moved, "--dry-run")
    assert (early.code, f"make -C {moved}/project" in early.stderr) == (2, True)

    vendor.install()
    subprocess.run(["make", "-C", moved / "project"], check=True, capture_output=True)
    log = flasher()
    assert cli("flash", moved).code == 0
    assert Path(log.read_text().splitlines()[-1]).read_text() == "bits\n"

    again = cli("build", "--board", vendor.board, "-o", moved, "--no-injector")
    assert f"With {vendor.tool} on PATH" in again.stdout
    assert "no bitstream yet" in cli("flash", moved).stderr


def test_with_the_tool_its_reports_give_the_timing_and_the_resources(vendor, cli, tmp_path):
    vendor.install()
    done = cli("build", "--board", vendor.board, "-o", tmp_path / "out", "--json")
    assert done.code == 0, done.stderr
    built = done.json
    assert built["fmax_mhz"] == round(1000 / (1000 / built["clock_mhz"] - 2.5), 2)
    assert built["resources"] == {
        "cells": {"used": 4321, "available": 20800},
        "rams": {"used": 16, "available": 50},
    }
    assert cli("flash", tmp_path / "out", "--dry-run", "--json").json["bitstream"] == built["bitstream"]


@pytest.mark.parametrize(
    ("slacks", "complaint"),
    [
        ({"setup": "-0.012"}, "setup slack is -0.012 ns"),
        ({"hold": "-0.3"}, "hold slack is -0.3 ns"),
        ({"setup": ""}, "the clock is not constrained"),
    ],
)
def test_missed_timing_leaves_no_bitstream(vendor, cli, tmp_path, slacks, complaint):
    vendor.install(**slacks)
    done = cli("build", "--board", vendor.board, "-o", tmp_path / "out")
    assert (done.code, complaint in done.stderr) == (1, True)
    project = Path(done.stderr.split()[-1])
    assert not [*tmp_path.glob("out"), *project.glob("hwres.bit"), *project.glob("hwres.rbf")]


@pytest.mark.parametrize(
    ("protection", "register"),
    [("detect", "a_q"), ("detect", "b_q"), ("detect", "parity_q"), ("correct", "c_q")],
)
def test_one_merged_flip_flop_fails_the_build(vendor, cli, protection, register):
    names = vendor.flip_flops(protection)
    names.remove(next(name for name in names if f".{register}" in name))
    # Neither a longer name nor a replica makes up for it.
    vendor.install(
        [*names, f"u/dat{register}_reg[0]", f"u/{register}_reg[0]_rep", f"u.{register}[0]~DUPLICATE"]
    )
    done = cli("build", "--board", vendor.board, "--protection", protection)
    assert done.code == 1
    found, declared = re.search(rf"merged: (\d+) of the (\d+) named {register}", done.stderr).groups()
    assert int(found) == int(declared) - 1


@pytest.mark.parametrize("vendor", ["Quartus"], indirect=True)
def test_quartus_gets_verilog_2001_with_the_attributes_on_every_copy(vendor, tmp_path):
    design = vendor.design("detect")
    verilog = plain_verilog(design)
    icarus().run(["-g2001", "-o", tmp_path / "compiled", verilog])
    attributes = r"\(\* dont_merge = 1 \*\)\s+(?:\(\*.*\s+)*\(\* preserve = 1 \*\)\s+(?:\(\*.*\s+)*"
    marked = re.findall(rf"{attributes}reg (?:\[\d+:0\] )?\\(\S+)", verilog.read_text())
    assert sorted(marked) == sorted(register.path for register in preserved_registers(design))


@pytest.mark.parametrize("vendor", ["Quartus"], indirect=True)
def test_a_quartus_board_has_no_pll(vendor, cli):
    vendor.board.write_text(QUARTUS_BOARD.replace("clock_mhz = 50", "clock_mhz = 40"))
    done = cli("build", "--board", vendor.board)
    assert (done.code, "must equal oscillator_mhz" in done.stderr) == (2, True)
