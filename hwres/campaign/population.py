"""The faults that a campaign can draw, and the one that a seed gives each `id`.

A fault depends only on the options and its id, so workers need not agree on anything, and an engine
that cannot reach a fault skips its id.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np

from hwres.arrays import Flags, Wide
from hwres.campaign.groups import MODEL_SITES, Group, model_group, rtl_groups
from hwres.campaign.options import DEFAULT_FAULTS, Options
from hwres.campaign.simulation import Simulation
from hwres.device.bits import BitFault
from hwres.errors import BadInput
from hwres.faults.kinds import BIT_KINDS, NEURON_KINDS, WEIGHT_KINDS
from hwres.faults.lowering import can_come_between_steps
from hwres.faults.spec import WEIGHT_SITES, Fault
from hwres.protocol.table import Column
from hwres.records import statistics

NO_CYCLE = -1
# Adjacent words and bits of a multi-bit upset, each as likely as the others. A register has one word.
_SHAPES = np.array([(1, 2)] * 5 + [(1, 3)] + [(2, 1)] * 3 + [(2, 2)])
_NUMBERS = 4  # random numbers for each id: one turn of the generator's counter
_SCAN = 1 << 14


@dataclass(frozen=True, eq=False)
class Pool:
    """All the places for one kind of fault in one stratum, each as likely as the others."""

    kind: str
    stratum: str
    groups: list[Group]

    @cached_property
    def ends(self) -> Wide:
        return np.cumsum([len(group.words) * max(group.width, 1) for group in self.groups])

    @property
    def size(self) -> int:
        return int(self.ends[-1])


@dataclass(frozen=True, eq=False)
class Drawn:
    """Faults, and the columns of the result format that describe them."""

    faults: list[Fault]
    columns: dict[str, Any]


class Population:
    """`count` faults. Ids take the kinds in turn, and within a kind its strata in turn."""

    def __init__(self, simulation: Simulation, options: Options) -> None:
        self._simulation, self._workload, self._options = simulation, simulation.workload, options
        self.selected = self._select()
        self._turns = [self._pools(kind) for kind in dict.fromkeys(options.kinds)]
        self.pools = [pool for pools in self._turns for pool in pools]
        self._firsts = np.cumsum([0, *(pool.size for pool in self.pools)])
        if not any(self._reaches(pool, group) for pool in self.pools for group in pool.groups):
            raise BadInput(
                f"the {options.runs_on} engine reaches none of these faults; see docs/campaigns.md"
            )

    @cached_property
    def count(self) -> int:
        options = self._options
        if options.exhaustive:
            return sum(len(ids) for ids in self._reached(int(self._firsts[-1])))
        if options.margin is not None:
            turn = len(self._turns) * max(map(len, self._turns))
            return statistics.sample_size(options.margin) * turn
        return options.faults or DEFAULT_FAULTS

    def parts(self, size: int) -> Iterator[Wide]:
        """The campaign's ids, `size` at a time."""
        left, held = self.count, np.zeros(0, np.int64)
        for ids in self._reached(int(self._firsts[-1]) if self._options.exhaustive else 1 << 62):
            held = np.append(held, ids)
            while left and len(held) >= min(size, left):
                part, held = np.split(held, [min(size, left)])
                left -= len(part)
                yield part
            if not left:
                return

    def draw(self, ids: Wide) -> Drawn:
        """`ids` are in order."""
        faults, rows = [], []
        for pool_number, group_number, item, bit, step, cycle, shape in self._place(ids).T.tolist():
            pool = self.pools[pool_number]
            group = pool.groups[group_number]
            words, bits = _SHAPES[shape].tolist() if pool.kind == "mbu" else (1, 1)
            word, term = int(group.words[item]), 0 if group.terms is None else int(group.terms[item])
            if words > 1 and not (group.site and group.site.words > 1):
                words, bits = 1, 2
            bits = min(bits, group.width)
            bit = min(bit, group.width - bits)
            word = min(word, group.site.words - words) if group.site else word
            index = None if group.site and not group.site.memory else word
            kind = "flip" if pool.kind == "mbu" else pool.kind
            when = None if cycle == NO_CYCLE else cycle
            fault = Fault(kind, group.name, step, index, term, words, range(bit, bit + bits), when)
            faults.append(fault)
            rows.append(
                (
                    str(fault), group.name, bit if bits else None, pool.kind, step, when, index, pool.stratum,
                    group.module, group.register, group.holds[item if len(group.holds) > 1 else 0],
                )
            )  # fmt: skip
        names = (
            "spec",
            "site",
            "bit",
            "kind",
            "step",
            "cycle",
            "word",
            "stratum",
            "module",
            "register",
            "holds",
        )
        return Drawn(faults, {"id": ids, **dict(zip(names, zip(*rows, strict=True), strict=True))})

    def _select(self) -> list[Group]:
        in_rtl, chosen = rtl_groups(self._simulation, self._options.idle_words), dict[str, Group]()
        for pattern in self._options.sites:
            names = [name for name in MODEL_SITES if pattern[0].isalpha() and fnmatchcase(name, pattern)]
            found = [model_group(name, self._workload.model) for name in names]
            found = found or [group for group in in_rtl if group.site and group.site.selected_by(pattern)]
            if not found:
                modules = ", ".join(sorted({f"u_{group.module}" for group in in_rtl}))
                raise BadInput(
                    f"no site fits {pattern!r}; try one of {', '.join(MODEL_SITES)}, "
                    f"a module ({modules}) or a glob"
                )
            chosen |= {group.name: group for group in found if len(group.words)}
        return [chosen[name] for name in sorted(chosen)]

    def _pools(self, kind: str) -> list[Pool]:
        model, injector = self._workload.model, self._workload.hardware.injector
        if kind in NEURON_KINDS:
            groups = [model_group("neuron", model)]
        elif kind in WEIGHT_KINDS:
            names = [group.name for group in self.selected if group.name in WEIGHT_SITES] or WEIGHT_SITES
            groups = [model_group(name, model, whole=True) for name in names]
        else:
            groups = [group for group in self.selected if group.width > (kind == "mbu")]
        groups = [group for group in groups if len(group.words)]
        if not groups:
            raise BadInput(f"{', '.join(self._options.sites)} has no place in use for the kind {kind}")
        through_injector = kind not in ("flip", "mbu") and any(
            group.name in ("state", "neuron") for group in groups
        )
        if not injector and (through_injector or kind in WEIGHT_KINDS):
            raise BadInput(f"a fault of kind {kind} there needs the injector, and this design has none")
        strata = sorted({group.stratum for group in groups})
        return [Pool(kind, name, [group for group in groups if group.stratum == name]) for name in strata]

    def _place(self, ids: Wide) -> Wide:
        """Rows of pool, group, item, bit, step, cycle and shape, with a column for each id."""
        source = np.random.Philox(key=self._options.seed, counter=int(ids[0]))
        numbers = np.random.Generator(source).random((ids[-1] - ids[0] + 1, _NUMBERS))[ids - ids[0]]
        placed = np.zeros((7, len(ids)), np.int64)
        pools, groups, items, bits, steps, cycles, shapes = placed
        if self._options.exhaustive:
            pools[:] = self._firsts.searchsorted(ids, "right") - 1
            places = ids - self._firsts[pools]
        else:
            counts = np.array([len(each) for each in self._turns])
            turn, kind = np.divmod(ids, len(counts))
            pools[:] = (np.cumsum(counts) - counts)[kind] + turn % counts[kind]
            places = (numbers[:, 0] * np.diff(self._firsts)[pools]).astype(np.int64)
        shapes[:] = numbers[:, 2] * len(_SHAPES)
        for number, pool in enumerate(self.pools):
            mine = np.flatnonzero(pools == number)
            groups[mine] = group = pool.ends.searchsorted(places[mine], "right")
            widths = np.array([max(each.width, 1) for each in pool.groups])[group]
            items[mine], bits[mine] = np.divmod(places[mine] - np.append(0, pool.ends)[group], widths)
            steps[mine], cycles[mine] = self._times(pool, group, numbers[mine, 1])
        return placed

    def _times(self, pool: Pool, groups: Wide, numbers: Any) -> tuple[Wide, Wide]:
        """Sites of the RTL are struck in any cycle, as the device is never idle; others in any step."""
        simulation, steps = self._simulation, self._workload.fault_steps
        start = simulation.begins[steps.start]
        stop = np.append(simulation.begins, simulation.requests[-1])[steps.stop]
        time = start + (numbers * (stop - start)).astype(np.int64)
        step = simulation.begins.searchsorted(time, "right") - 1
        cycle = time - simulation.begins[step]

        # Nothing uses these memories between two steps, and any engine can reach a fault with no cycle.
        movable = np.array([self._is_movable(pool, group) for group in pool.groups])[groups]
        moved = movable & (time >= simulation.rests[step])
        step, cycle = np.where(moved, np.minimum(step + 1, steps[-1]), step), np.where(moved, NO_CYCLE, cycle)

        of_model = np.array([group.site is None for group in pool.groups])[groups]
        flickers = np.array([pool.kind == "intermittent" and group.name != "state" for group in pool.groups])
        any_step = steps.start + (numbers * len(steps)).astype(np.int64)
        return np.where(of_model, any_step, step), np.where(
            of_model, np.where(flickers[groups], 0, NO_CYCLE), cycle
        )

    @staticmethod
    def _is_movable(pool: Pool, group: Group) -> bool:
        kind = BIT_KINDS.get(pool.kind, BitFault.FLIP)  # an mbu is a flip
        return group.site is not None and can_come_between_steps(group.site, kind)

    def _reaches(self, pool: Pool, group: Group) -> bool:
        """Whether the engine can reach faults of this group that name no cycle."""
        engine = self._options.runs_on
        if engine not in ("model", "device"):
            return True
        if group.site:
            return self._is_movable(pool, group) and (
                engine == "device" or group.site.column != Column.PROGRAM
            )
        if group.name == "state" and pool.kind not in ("flip", "mbu"):
            return engine == "device" or self._workload.hardware.protection == "none"
        return pool.kind != "intermittent"

    def _reached(self, stop: int) -> Iterator[Wide]:
        for first in range(0, stop, _SCAN):
            ids = np.arange(first, min(stop, first + _SCAN))
            yield ids[self._in_reach(ids)] if self._options.runs_on in ("model", "device") else ids

    def _in_reach(self, ids: Wide) -> Flags:
        pools, groups, *_, cycles, _ = self._place(ids)
        reach = np.array([self._reaches(pool, group) for pool in self.pools for group in pool.groups])
        firsts = np.cumsum([0, *(len(pool.groups) for pool in self.pools)])
        return np.asarray(reach[firsts[pools] + groups] & (cycles == NO_CYCLE))
