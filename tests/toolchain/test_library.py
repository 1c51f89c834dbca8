"""The generated boundary to C++, and the proof that a flip takes effect, on a design of two flip-flops."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, NamedTuple, Protocol

import numpy as np
import pytest

from hwres.arrays import Codes, Wide
from hwres.device.probe import NEVER, ProbeApi, SiteProbe, TimedForce
from hwres.errors import BadInput, BuildFailed
from hwres.toolchain.library import CppInterface
from hwres.toolchain.sources import source_dir
from hwres.toolchain.verilate import shared_library

VERILOG = """module toggle (input logic clk_i, output logic idle_o, busy_o, output logic [7:0] alarms_o);
  logic unseen_q, misnamed;
  always_ff @(posedge clk_i) {unseen_q, misnamed} <= ~{unseen_q, misnamed};
  assign {idle_o, busy_o, alarms_o} = {!misnamed, misnamed, 8'b0};
endmodule
"""
SHIM = """#include "probe.h"
struct Toggle : Harness, Probe {
  int64_t offset;
  explicit Toggle(int64_t offset) : Probe(static_cast<Harness&>(*this)), offset(offset) {}
  int64_t echo(Side side, const Move& move, Span<const TimedForce> forces, std::string_view text,
               Span<int32_t> codes, Span<Move> out) {
    for (Move& each : out) each = {side, move.distance + forces[forces.size - 1].end + offset};
    for (int32_t& code : codes) code = text.back();
    return move.side == kSideFarLeft ? kNever : out.size;
  }
};
HWRES_EXPORT(Toggle)
"""


class Side(IntEnum):
    FAR_LEFT = -7
    RIGHT = 9


class Move(NamedTuple):
    side: Side
    distance: int


class ToggleApi(ProbeApi, Protocol):
    def echo(
        self,
        side: Side,
        move: Move,
        forces: Sequence[TimedForce],
        text: bytes,
        codes: Codes,
        out: Annotated[Wide, Move],
    ) -> int: ...


@pytest.fixture
def toggle(tmp_path):
    interface = CppInterface(ToggleApi, constants={"NEVER": NEVER}, open_arguments=1)
    (tmp_path / "toggle.sv").write_text(VERILOG)
    (tmp_path / "toggle.cpp").write_text(SHIM)
    sources = [source_dir("sim") / "probe.vlt", tmp_path / "toggle.sv", tmp_path / "toggle.cpp"]
    return interface.open(
        shared_library("toggle", sources, parameters={}, interface=interface.header(), wrapped=True), 100
    )


def test_every_kind_of_argument_crosses_and_a_wrong_array_does_not(toggle):
    codes = np.zeros(3, np.int32)
    out = np.zeros((2, 2), np.int64)
    forces = [TimedForce(0, 0, 0, 0, 0, end) for end in (1, 20)]
    assert toggle.echo(Side.RIGHT, Move(Side.FAR_LEFT, 3), forces, b"a\0z", codes, out) == NEVER
    assert out.tolist() == [[Side.RIGHT, 123]] * 2
    assert codes.tolist() == [ord("z")] * 3
    for wrong in (codes.astype(np.int64), codes[::2]):
        with pytest.raises(TypeError, match="contiguous array of int32"):
            toggle.echo(Side.RIGHT, Move(Side.RIGHT, 3), forces, b"a", wrong, out)
    toggle.close()
    with pytest.raises(BadInput, match="closed"):
        toggle.site_names()


def test_a_simulation_in_which_flips_do_nothing_is_refused(toggle):
    assert toggle.site_names() == b"unseen_q\n"
    with pytest.raises(BuildFailed, match="had no effect"):
        SiteProbe(toggle)
