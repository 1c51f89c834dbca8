"""The modules that have a bench of their own, and the one wrapper in which they are all compiled.

A bench drives a variable of the wrapper for each input, the clock among them, and reads its instance's
outputs directly. The variables are wider than any port, so that no width has to be worked out here.
"""

from collections.abc import Collection, Mapping

from hwres.protocol.hardware import Hardware
from hwres.protocol.table import PROTECTIONS, Link
from hwres.toolchain.cocotb import BenchDesign, text_file
from hwres.toolchain.rtl import Rtl
from hwres.verify.interfaces import interfaces

Parameters = Mapping[str, int]

# Without check bits the `model` device answers byte for byte as the node does.
NODE = Hardware(bits=12, lanes=2, depth=8, words=256, buffer=256, protection="none")
# What the bench of `hwres_alarms` finds in its INFO column. No two of the numbers are equal.
ALARMS = Hardware(bits=18, lanes=4, depth=32, words=512, buffer=256, injector=False, build=0x12345678)
# The supervisors' cores, and whether there is a ROM of images: as on a board, and as in an export.
SUPERVISED = (
    (Hardware(bits=12, lanes=4, depth=8, words=256, protection="detect"), False),
    (Hardware(bits=18, lanes=2, depth=8, words=256, protection="correct"), True),
)
NONE, DETECT, CORRECT = range(len(PROTECTIONS))
_GUARD_PARITY = 1  # as in hwres_pkg
_WIDEST = {"choose": 17 * 31}  # bits in an input, where 128 are too few
_TOP = "hwres_units"
_SIZES = ("BITS", "LANES", "DEPTH", "WORDS", "PROTECTION")


def _each_protection(**parameters: int) -> list[Parameters]:
    return [{**parameters, "PROTECTION": level} for level in (NONE, DETECT, CORRECT)]


_CODES = [*_each_protection(WIDTH=16), *({"WIDTH": width, "PROTECTION": CORRECT} for width in (11, 26, 30))]

# The instances of each module. A test whose name begins with one of these names is that module's.
UNITS: dict[str, list[Parameters]] = {
    "voter": [{"WIDTH": 3}, {"WIDTH": 40}],
    "saturate": [{"WIDE": 8, "BITS": 5}, {"WIDE": 21, "BITS": 18}],
    "choose": [{"WIDTH": 31, "COUNT": count} for count in (3, 9, 17)],
    "encode": _CODES,
    "decode": _CODES,
    "flag": [{"PROTECTION": DETECT}],
    "reg": [
        *_each_protection(WIDTH=40, RESET=7),
        {"WIDTH": 40, "RESET": 7, "GUARD": _GUARD_PARITY, "PROTECTION": DETECT},
        {"WIDTH": 17, "RESET": 7, "GUARD": _GUARD_PARITY, "PROTECTION": DETECT, "STRICT": 1},
        {"WIDTH": 17, "RESET": 7, "PROTECTION": DETECT, "STRICT": 1},
        {"WIDTH": 1, "RESET": 1, "PROTECTION": DETECT, "STRICT": 1},
    ],
    "pipe": [{"WIDTH": 22, "DEPTH": 3, "PROTECTION": DETECT}],
    "queue": [*_each_protection(DEPTH=8), {"DEPTH": int(Link.QUEUE), "PROTECTION": NONE}],
    "residue": [{"WIDTH": width, "SIGNED": width % 2} for width in (7, 12, 15, 21, 24, 25, 32, 33, 36)],
    "signature": _each_protection(BITS=16),
    "history": [{"ROWS": 8}],
    "ram": _each_protection(WIDTH=30, DEPTH=512),
    "watchdog": [{"BITS": 5}],
    "uart_rx": [{"FRACTION": 0}, {"FRACTION": 192}],
    "uart_tx": [{"FRACTION": 0}, {"FRACTION": 192}],
    "deframe": [{"BUFFER": 256}],
    "frame": [{}],
    "bridge": [{"LANES": 2}],
    "config": [{"BITS": 18, "LANES": 16, "INDEX": 10, "ADDRESS": 15}],
    "alarms": [ALARMS.parameters],
    "injector": [{"BITS": 16, "CELL": 4, "PROTECTION": NONE}],
    "multiply": [{"A": 16, "B": 16, "PROTECTION": DETECT}],
    "lane": [{"BITS": 16, "DEPTH": 8, "WORDS": 256, "PROTECTION": DETECT}],
    "accumulate": [{"BITS": 16, "LANES": 4, "SUM": 40, "PROTECTION": DETECT}],
    "activate": [{"BITS": 16, "SUM": 40, "PROTECTION": DETECT}],
    "sequencer": [{"PROTECTION": CORRECT}, {"PROTECTION": CORRECT, "LATENCY": 6, "TWICE": 1}],
    "recheck": [{"LATENCY": 6}],
    "supervisor": [
        {name: core.parameters[name] for name in _SIZES} | {"COPIES": int(copies)}
        for core, copies in SUPERVISED
    ],
    "engine": [{name: NODE.parameters[name] for name in _SIZES} | {"INJECTOR": 0, "LATENCY": 14}],
    "node": [NODE.parameters],
}


def unit_of(test: str) -> str:
    return next(unit for unit in UNITS if test.startswith(f"{unit}_"))


def wrapper(rtl: Rtl, without: Collection[str]) -> BenchDesign:
    """Every unit but the modules named. Instance 0 of `ram` is `ram_0`, and its clock `ram_0_clk_i`."""
    units = {unit: each for unit, each in UNITS.items() if f"hwres_{unit}" not in without}
    headers = interfaces(rtl)
    lines = [f"module {_TOP};"]
    for unit, instances in units.items():
        inputs = sorted(
            (port, bits) for direction, bits, port in headers[f"hwres_{unit}"].ports if direction == "input"
        )
        for number, parameters in enumerate(instances):
            name = f"{unit}_{number}"
            vector = f"[{_WIDEST.get(unit, 128) - 1}:0] "
            lines += [f"  logic {vector if bits else ''}{name}_{port} = 0;" for port, bits in inputs]
            values = ", ".join(f".{parameter}({value})" for parameter, value in parameters.items())
            wires = ", ".join(f".{port}({name}_{port})" for port, _ in inputs)
            lines.append(f"  hwres_{unit} {f'#({values}) ' if values else ''}{name} ({wires});")
    source = text_file(f"{_TOP}.sv", "\n".join([*lines, "endmodule\n"]))
    public = [(f"hwres_{unit}", "*_o") for unit in units]
    return BenchDesign(_TOP, [*rtl.sources, source], {}, [rtl.folder], public, optimised=False)
