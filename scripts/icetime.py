"""IceStorm's timing analyser, as an independent check of hwres's sign-off on the iCE40."""

import re
import shutil
import tempfile
from pathlib import Path

from hwres.boards.records import Board
from hwres.errors import ToolchainNotFound
from hwres.toolchain.tools import Tool

# BOTADDSUB_UPPERINPUT, which is bit 7 of row 2 in a DSP's third tile.
_ADDS_ITS_D_INPUT = re.compile(r"(\.dsp2_tile .*\n.*\n.*\n.{7})1")


def icetime_mhz(board: Board, routed: Path) -> float:
    """icetime's Fmax between registers, for the bitstream in nextpnr's folder.

    Yosys makes each DSP add an input that is 0, a mode for which icetime has no delays. In the copy that it
    reads they accumulate instead, which takes the same multiplier, adder and register.
    """
    if (program := shutil.which("icetime")) is None:
        raise ToolchainNotFound("icetime is not on PATH; on Debian, install fpga-icestorm and its chipdb")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "routed.asc"
        copy.write_text(_ADDS_ITS_D_INPUT.sub(r"\g<1>0", (routed / "routed").read_text()))
        said = Tool(Path(program), "").run(["-d", board.part, "-P", board.package, "-i", copy])
    [period_ns] = re.findall(r"Timing estimate: ([\d.]+) ns", said)
    return 1000 / float(period_ns)
