"""The configuration bits that change the circuit, by the register of the RTL that each belongs to."""

from collections import Counter
from pathlib import Path

import numpy as np

from hwres.arrays import Integers, Octets, Wide
from hwres.boards.bitstream import RegisterWires
from hwres.campaign.groups import Group
from hwres.campaign.options import Options
from hwres.campaign.sampling import DrawnFaults, Pool, Sampler, described
from hwres.checks import suggestion
from hwres.device.sites import Site
from hwres.device.transports.bitstream import BoardBitstream
from hwres.errors import BadInput
from hwres.faults.spec import CONFIG, Fault
from hwres.netlist import ice40
from hwres.netlist.ice40.database import CRAM_BITS, up5k
from hwres.netlist.ice40.fabric import FIRST_WIRE, Fabric
from hwres.netlist.ice40.upsets import BitEffect, UpsetAnalysis
from hwres.records.results import CONFIGURATION
from hwres.toolchain.cache import Key, cached_build

_NO_REGISTER = "pins"  # for the logic between the last register and a pin


class ConfigurationPopulation(Sampler):
    """A group's `words` are the numbers of its bits. Every upset comes at `step`."""

    def __init__(
        self,
        bitstream: BoardBitstream,
        fabric: Fabric,
        analysis: UpsetAnalysis,
        registers: RegisterWires,
        options: Options,
        step: int,
    ) -> None:
        self._step = step
        effects, nets = _census(bitstream, analysis)
        self.census = Counter({each.name.lower(): int((effects == each).sum()) for each in BitEffect})
        self.census["unassigned"] += CRAM_BITS - len(effects)
        owners = _owners(fabric, registers)
        simulated = np.flatnonzero(effects >= BitEffect.LUT)
        bits: dict[str, list[int]] = {}
        for bit, net in zip(simulated.tolist(), nets[simulated].tolist(), strict=True):
            bits.setdefault(owners[net], []).append(bit)
        effect_names = np.array([each.name.lower() for each in BitEffect], object)
        groups = [
            Group(site.name, CONFIGURATION, 0, np.array(own), effect_names[effects[own]].tolist(), site)
            for site in _selected(sorted(bits), options.sites)
            for own in [bits[site.name]]
        ]
        super().__init__(options, [[Pool(CONFIG, CONFIGURATION, groups)]])

    def draw(self, ids: Wide) -> DrawnFaults:
        places = list(self._listed(self._places(ids)))
        addresses = up5k().addresses(np.array([group.words[item] for _, group, item, _, _ in places]))
        faults = [Fault("flip", CONFIG, self._step, address=tuple(each)) for each in addresses.tolist()]
        rows = [described(fault, *place[:3]) for fault, place in zip(faults, places, strict=True)]
        return DrawnFaults.of(ids, faults, rows)


def _owners(fabric: Fabric, registers: RegisterWires) -> dict[int, str]:
    """For each live net, the register that it carries, or else one that it feeds."""
    owners: dict[int, str] = {}
    for net, reader in fabric.live.items():
        if net - FIRST_WIRE in registers:
            owners[net], _ = registers[net - FIRST_WIRE]
        else:
            owners[net] = _NO_REGISTER if reader is None else owners[reader]
    return owners


def _selected(names: list[str], patterns: tuple[str, ...]) -> list[Site]:
    sites = [Site(0, name, 0, 0, memory=False) for name in names]
    for pattern in patterns:
        if not any(site.selected_by(pattern) for site in sites):
            raise BadInput(f"no register in the bitstream fits {pattern!r}; {suggestion(pattern, names)}")
    return [site for site in sites if any(map(site.selected_by, patterns))]


def _census(bitstream: BoardBitstream, analysis: UpsetAnalysis) -> tuple[Octets, Integers]:
    """It takes some seconds, so it is kept for as long as the bitstream and the decoder are the same."""

    def build(folder: Path) -> None:
        effects, nets = analysis.census()
        np.savez_compressed(folder / "census.npz", effects=effects, nets=nets)

    key: Key = [bitstream.data, repr(bitstream.pinout), Path(ice40.__file__).parent]
    with np.load(cached_build("census", key, build) / "census.npz") as stored:
        return stored["effects"], stored["nets"]
