"""The delays that nextpnr leaves out or understates, family by family."""

import json
import re
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

from hwres.boards.records import Board
from hwres.boards.timing import Arc, Delay, Detour, SetupTime

PLACED = "placed.json"  # nextpnr's netlist of an iCE40, with its routes


class Delays:
    """None are missing, as on the ECP5. `routed` is nextpnr's folder."""

    def __init__(self, board: Board, routed: Path) -> None:
        self.board = board

    def missing(self, cell: str, cell_type: str) -> list[Delay]:
        return []

    def with_margin(self, period_ns: float) -> float:
        """The clock period to allow for a path that needs this one."""
        return period_ns


# The iCE40's figures, in ns, are from IceStorm's timings_*.txt.
# From each input of a LUT to its output, by the start of the part's name.
_LUT_NS = {
    "hx": (0.449, 0.400, 0.379, 0.316),
    "lp": (0.662, 0.589, 0.558, 0.465),
    "u": (1.285, 1.232, 1.205, 0.874),
}
# nextpnr counts 0.1 for each of these. They are the worst over all parts.
_SETUPS: dict[str, list[Delay]] = {
    "ICESTORM_LC": [SetupTime("SR", "CLK", 0.53)],
    "ICESTORM_RAM": [
        SetupTime(r"(MASK|WADDR|WDATA)_\d+|WCLKE|WE", "WCLK", 0.52),
        SetupTime(r"RADDR_\d+|RCLKE|RE", "RCLK", 0.51),
    ],
    "ICESTORM_SPRAM": [SetupTime(r"(ADDRESS|DATAIN|MASKWREN)_\d+|WREN|CHIPSELECT", "CLOCK", 0.41)],
}
# A multiplier and an adder before an output register, which is the mode SB_MAC16_MAC_U_16X16_BYPASS.
_REGISTERED_DSP: list[Delay] = [
    SetupTime(r"[ABCD]_\d+", "CLK", 6.51),
    SetupTime("ADDSUB.*", "CLK", 2.64),
    SetupTime(".*HOLD.*|OLOAD.*|CE", "CLK", 0.46),
    Arc("CLK", r"O_\d+", 1.98),
]
# The longest path through a DSP in any mode, and that path after a register inside it.
_THROUGH_DSP: list[Delay] = [Arc(r"[ABCD]_\d+", ".*", 11.24), Arc("CLK", ".*", 11.24 + 1.98)]
_DSP_OUTPUT_REGISTER = 1  # a value of TOPOUTPUT_SELECT and BOTOUTPUT_SELECT
_CLOCK_JITTER_NS = 0.1  # as icetime allows
# The switch that gives a LUT's real input to the one that nextpnr times: X, Y, LUT, real input, timed input.
_LUT_INPUT = re.compile(r"(\d+)\.(\d+)\.lutff_(\d):in_(\d)\.->\.[^;]*:in_(\d)_lut")


class Ice40Delays(Delays):
    """Besides leaving delays out, nextpnr swaps a LUT's inputs as it routes, and times them as they were."""

    def __init__(self, board: Board, routed: Path) -> None:
        super().__init__(board, routed)
        [module] = json.loads((routed / PLACED).read_bytes())["modules"].values()
        self._cells = module["cells"]
        self._swaps: dict[str, list[Delay]] = defaultdict(list)
        lut_ns = next(ns for start, ns in _LUT_NS.items() if board.part.startswith(start))
        for net in module["netnames"].values():
            for x, y, lut, real, timed in _LUT_INPUT.findall(net["attributes"].get("ROUTING", "")):
                swap = Detour(f"I{timed}", lut_ns[int(real)] - lut_ns[int(timed)])
                self._swaps[f"X{x}/Y{y}/lc{lut}"].append(swap)

    def missing(self, cell: str, cell_type: str) -> list[Delay]:
        placed = self._cells[cell]
        if cell_type != "ICESTORM_DSP":
            return [*_SETUPS.get(cell_type, []), *self._swaps[placed["attributes"]["NEXTPNR_BEL"]]]
        outputs = {int(placed["parameters"][f"{side}OUTPUT_SELECT"], 2) for side in ("TOP", "BOT")}
        return _REGISTERED_DSP if outputs == {_DSP_OUTPUT_REGISTER} else [*_REGISTERED_DSP, *_THROUGH_DSP]

    def with_margin(self, period_ns: float) -> float:
        return period_ns + _CLOCK_JITTER_NS


# The author of nextpnr's Gowin timing found its Fmax about 20% above that of Gowin's own tools.
_GOWIN_DERATING = 1.25
# Apicula has no delays for the DSP, so this is an allowance: a product takes about as long as one read.
_RAM_READS_IN_A_PRODUCT = 2


class GowinDelays(Delays):
    """nextpnr times no DSP, no read through a dual-port RAM's port B, and no LUT that it has added itself."""

    def __init__(self, board: Board, routed: Path) -> None:
        from apycula.chipdb import load_chipdb

        super().__init__(board, routed)
        grades = load_chipdb(str(files("apycula") / f"{board.package}.msgpack.xz")).timing
        # nextpnr takes a part with no speed grade at the end of its name for an engineering sample.
        self._ns = grades[next((grade for grade in grades if board.part.endswith(grade)), "ES")]

    def missing(self, cell: str, cell_type: str) -> list[Delay]:
        ram = self._ns["bram"]
        read_ns = max(ram["clkb_dob_bypass"])
        if cell_type.startswith("LUT"):
            return [
                Arc(f"I{number}", "F", max(self._ns["lut"][f"{pin}_f"])) for number, pin in enumerate("abcd")
            ]
        if cell_type.startswith("DP"):
            return [Arc("CLKB", r"DOB\d+", read_ns), SetupTime(r"ADB\d+", "CLKB", max(ram["clkb_adb_set"]))]
        if cell_type.startswith("MULT"):
            return [Arc(".*", ".*", _RAM_READS_IN_A_PRODUCT * read_ns)]
        if cell_type.startswith("RAM16"):
            return [SetupTime(r"DI\[\d\]", "CLK", max(self._ns["sram"]["clk_di_set"]))]
        return []

    def with_margin(self, period_ns: float) -> float:
        return period_ns * _GOWIN_DERATING


def delays_of(board: Board, routed: Path) -> Delays:
    families: dict[str, type[Delays]] = {"ice40": Ice40Delays, "ecp5": Delays, "gowin": GowinDelays}
    return families[board.family](board, routed)
