"""Compares hwres's decoding of a bitstream with that of IceStorm's icebox_vlog."""

import re
import subprocess
from itertools import product
from pathlib import Path

from hwres.netlist.circuit import HIGH
from hwres.netlist.ice40.database import up5k
from hwres.netlist.ice40.fabric import FIRST_WIRE, Fabric, Function, layout
from hwres.toolchain.cache import cached_build

_NET = r"n\d+|io_\w+"
_REDUCTIONS = [
    (r"!([01])", lambda found: str(1 - int(found[1]))),
    (r"\(([01]) \? ([01]) : ([01])\)", lambda found: found[2] if found[1] == "1" else found[3]),
    (r"\(([01]) & ([01])\)", lambda found: min(found[1], found[2])),
    (r"\(([01]) \| ([01])\)", lambda found: max(found[1], found[2])),
    (r"\(([01])\)", lambda found: found[1]),
]


def verilog(bitstream: bytes) -> str:
    def build(folder: Path) -> None:
        (folder / "chip.bin").write_bytes(bitstream)
        subprocess.run(["iceunpack", "chip.bin", "chip.asc"], cwd=folder, check=True)
        with (folder / "chip.v").open("w") as file:
            subprocess.run(["icebox_vlog", "chip.asc"], cwd=folder, stdout=file, check=True)

    return (cached_build("icebox", [bitstream], build) / "chip.v").read_text()


def compare(fabric: Fabric, text: str) -> dict[str, list[bool]]:
    """For each net, LUT, carry and flip-flop in icebox_vlog's text, whether hwres has the same."""

    global_networks = [FIRST_WIRE + each.wire for each in up5k().global_networks]
    drivers = fabric.drivers | {net: fabric.functions[net][1] for net in global_networks}

    def source(net: int) -> int:
        """Where a wire's route begins, or the level of a pin that has none."""
        if net not in drivers:
            return fabric.seen(net, fabric.assumption)
        while net in drivers:
            [net] = drivers[net]
        return net

    nets = {name: int(level) for name, level in re.findall(r"^assign (n\d+) = ([01]);", text, re.MULTILINE)}
    results: dict[str, list[bool]] = {"Nets": [], "LUTs": [], "Carries": [], "Flip-flops": []}
    for name, segments in re.findall(r"^(?:wire|reg) (\w+).*\n((?:// \(.*\n)+)", text, re.MULTILINE):
        places = [
            (int(x), int(y), wire.replace("/", ":"))
            for x, y, wire in re.findall(r"(\d+), (\d+), '(.*)'", segments)
        ]
        sources = {source(layout().net[place]) for place in places if place in layout().net}
        if not sources:  # a pad, or the cascade of a tile's last LUT: nextpnr has no wire for those
            continue
        results["Nets"].append(
            len(sources) == 1 and (min(sources) <= HIGH or sources.isdisjoint(nets.values()))
        )
        nets.setdefault(name, min(sources))

    def same(function: Function, expression: str, **own: int) -> bool:
        table, pins = function
        inputs = list(map(source, pins))
        names = {name: own.get(name) or nets[name] for name in re.findall(_NET, expression)}
        variables = sorted({net for net in (*inputs, *names.values()) if net > HIGH})
        for values in product((0, 1), repeat=len(variables)):
            levels = {0: 0, 1: 1} | dict(zip(variables, values, strict=True))
            ours = table >> sum(levels[net] << place for place, net in enumerate(inputs)) & 1
            if ours != _value(expression, {name: levels[net] for name, net in names.items()}):
                return False
        return True

    cells = {cell.out: cell for cell in layout().cells}

    def found(pattern: str) -> list[tuple]:
        """Each match's cell, and its other groups."""
        matches = re.finditer(pattern.replace("PLACE", r"+(?P<x>\d+) +(?P<y>\d+) +(?P<z>\d+) \*/"), text)
        return [(cells[layout().net[int(m["x"]), int(m["y"]), f"lutff_{m['z']}:out"]], m) for m in matches]

    for cell, match in found(r"= /\* LUT PLACE (?P<value>.*);"):
        results["LUTs"].append(same(fabric.functions[cell.lut], match["value"]))
    for cell, match in found(r"= /\* CARRY PLACE (?P<value>.*);"):
        results["Carries"].append(same(fabric.functions[cell.carry_out], match["value"]))
    clocked = r"/\* FF PLACE always @\(posedge (?P<clock>\w+)\) "
    clocked += r"if \((?P<on>\S+)\) (?P<q>\w+) <= (?P<d>.* (?P<lut>\w+));"
    for cell, match in found(clocked):
        expression = f"({match['clock']} ? ({match['on']} ? ({match['d']}) : {match['q']}) : {match['q']})"
        # The reset may be this flip-flop's own output, so that stands for its stored value on both sides.
        table, pins = fabric.functions.get(cell.d, (0, ()))
        pins = tuple(cell.out if pin == cell.q else pin for pin in pins)
        results["Flip-flops"].append(same((table, pins), expression, **{match["lut"]: cell.lut}))
    # hwres must have no flip-flop that icebox_vlog lacks.
    results["Flip-flops"] += [False] * (
        sum(cell.d in fabric.functions for cell in cells.values()) - len(results["Flip-flops"])
    )
    return results


def _value(expression: str, levels: dict[str, int]) -> int:
    text = re.sub(_NET, lambda found: str(levels[found[0]]), f"({expression})").replace("1'b", "")
    for _ in range(len(text)):
        if len(text) == 1:
            break
        for pattern, reduced in _REDUCTIONS:
            text = re.sub(pattern, reduced, text)
    return int(text)
