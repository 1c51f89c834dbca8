"""The faults that a campaign can draw, and the one that a seed gives each `id`.

A fault depends only on the options and its id. Workers therefore need not agree on anything, and an
engine that cannot reach a fault skips its id.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np

from hwres.arrays import Flags, Floats, Wide
from hwres.campaign import mbu
from hwres.campaign.groups import MODEL_SITES, Group, model_group, rtl_groups
from hwres.campaign.options import DEFAULT_FAULTS, Options
from hwres.campaign.simulation import Simulation
from hwres.device.bits import BitFault
from hwres.errors import BadInput
from hwres.faults.kinds import BIT_KINDS, NEURON_KINDS, WEIGHT_KINDS
from hwres.faults.lowering import can_come_between_steps
from hwres.faults.sites import LANE_REGISTER
from hwres.faults.spec import WEIGHT_SITES, Fault
from hwres.protocol.table import Column
from hwres.records import statistics

NO_CYCLE = -1
_UPSETS = ("flip", "mbu")
_BETWEEN_STEPS = ("model", "device")  # the engines that can inject only between two steps
_RANDOMS_PER_ID = 4  # one turn of the generator's counter
_IDS_AT_ONCE = 1 << 14
_ENDLESS = 1 << 62


@dataclass(frozen=True, eq=False)
class Pool:
    """All the places for one kind of fault in one stratum. Each is as likely as the others."""

    kind: str
    stratum: str
    groups: list[Group]

    @cached_property
    def ends(self) -> Wide:
        return np.cumsum([group.size for group in self.groups])

    @property
    def size(self) -> int:
        return int(self.ends[-1])


@dataclass(frozen=True, eq=False)
class DrawnFaults:
    """Faults, and the columns of the result format that describe them."""

    faults: list[Fault]
    columns: dict[str, Any]


@dataclass(frozen=True, eq=False)
class _Positions:
    """Where and when faults fall. Each array has an entry for each id."""

    pool: Wide
    group: Wide  # within the pool
    item: Wide  # an index of the group's words
    bit: Wide
    step: Wide
    cycle: Wide  # or NO_CYCLE
    shape_draw: Floats  # uniform random numbers that only an MBU uses
    copy_draw: Floats

    def rows(self) -> Iterator[tuple[Any, ...]]:
        return zip(*(getattr(self, field.name).tolist() for field in fields(self)), strict=True)


class Population:
    """`count` faults. Ids take the kinds in turn, and within a kind they take its strata in turn.

    A campaign of format 1 drew its MBUs without `across_copies`, and is resumed in the same way.
    """

    def __init__(self, simulation: Simulation, options: Options, across_copies: bool = True) -> None:
        self._simulation = simulation
        self._workload = simulation.workload
        self._options = options
        self._other_copies = mbu.other_copies(simulation.sites.all) if across_copies else {}
        self.selected = self._select()
        self._pools_by_kind = [self._pools(kind) for kind in dict.fromkeys(options.kinds)]
        self.pools = [pool for pools in self._pools_by_kind for pool in pools]
        self._pool_starts = np.cumsum([0, *(pool.size for pool in self.pools)])
        if not any(map(self.reached, self.pools)):
            raise BadInput(
                f"the {options.runs_on} engine reaches none of these faults; see docs/campaigns.md"
            )

    @cached_property
    def count(self) -> int:
        options = self._options
        if options.exhaustive:
            return sum(len(ids) for ids in self._reached_ids())
        if options.margin is not None:
            return self._count_for(statistics.sample_size(options.margin))
        return options.faults or DEFAULT_FAULTS

    def reached(self, pool: Pool) -> list[Group]:
        """The groups of a pool into which the engine can inject."""
        return [group for group in pool.groups if self._reaches(pool, group)]

    def parts(self, size: int, count: int | None = None) -> Iterator[Wide]:
        """The first `count` ids, or all of the campaign's, `size` at a time."""
        left = self.count if count is None else count
        held = np.zeros(0, np.int64)
        for ids in self._reached_ids():
            held = np.append(held, ids)
            while left and len(held) >= min(size, left):
                part, held = np.split(held, [min(size, left)])
                left -= len(part)
                yield part
            if not left:
                return

    def draw(self, ids: Wide) -> DrawnFaults:
        """The faults of `ids`, which must be in ascending order."""
        faults = []
        rows = []
        for pool_number, group_number, item, bit, step, cycle, *draws in self._place(ids).rows():
            pool = self.pools[pool_number]
            group = pool.groups[group_number]
            fault = Fault(
                kind="flip" if pool.kind == "mbu" else pool.kind,
                site=group.name,
                step=step,
                index=None if group.site and not group.site.memory else int(group.words[item]),
                term=0 if group.terms is None else int(group.terms[item]),
                bits=range(bit, bit + 1) if group.width else range(0),
                cycle=None if cycle == NO_CYCLE else cycle,
            )
            if pool.kind == "mbu":
                fault = mbu.widened(fault, group, self._other_copies.get(group.name), *draws)
            faults.append(fault)
            rows.append(_described(fault, pool, group, item))
        columns = {name: tuple(row[name] for row in rows) for name in rows[0]}
        return DrawnFaults(faults, {"id": ids, **columns})

    def _select(self) -> list[Group]:
        in_rtl = rtl_groups(self._simulation, self._options.idle_words)
        chosen: dict[str, Group] = {}
        for pattern in self._options.sites:
            names = [name for name in MODEL_SITES if pattern[0].isalpha() and fnmatchcase(name, pattern)]
            found = [model_group(name, self._workload.model) for name in names]
            glob = f"u_lane.{LANE_REGISTER}" if pattern == "lane" else pattern
            found = found or [group for group in in_rtl if group.site and group.site.selected_by(glob)]
            if not found:
                modules = ", ".join(sorted({f"u_{group.module}" for group in in_rtl}))
                raise BadInput(
                    f"no site fits {pattern!r}; try one of {', '.join(MODEL_SITES)}, lane, "
                    f"a module ({modules}) or a glob"
                )
            chosen |= {group.name: group for group in found if len(group.words)}
        return [chosen[name] for name in sorted(chosen)]

    def _pools(self, kind: str) -> list[Pool]:
        groups = [group for group in self._groups_for(kind) if len(group.words)]
        if not groups:
            raise BadInput(f"{', '.join(self._options.sites)} has no place in use for the kind {kind}")
        in_cells = any(group.name in ("state", "neuron") for group in groups)
        needs_injector = kind in WEIGHT_KINDS or (in_cells and kind not in _UPSETS)
        if needs_injector and not self._workload.hardware.injector:
            raise BadInput(f"a fault of kind {kind} there needs the injector, and this design has none")
        strata = sorted({group.stratum for group in groups})
        return [Pool(kind, name, [group for group in groups if group.stratum == name]) for name in strata]

    def _groups_for(self, kind: str) -> list[Group]:
        model = self._workload.model
        if kind in NEURON_KINDS:
            return [model_group("neuron", model)]
        if kind in WEIGHT_KINDS:
            names = [group.name for group in self.selected if group.name in WEIGHT_SITES] or WEIGHT_SITES
            return [model_group(name, model, whole=True) for name in names]
        if kind == "mbu":
            # A lone flip-flop has no second bit to upset.
            return [group for group in self.selected if group.width > 1 or group.name in self._other_copies]
        return self.selected

    def _count_for(self, sample_size: int) -> int:
        """How many faults give every pool that the engine reaches at least `sample_size` of them."""
        if self._options.runs_on not in _BETWEEN_STEPS:
            return sample_size * len(self._pools_by_kind) * max(map(len, self._pools_by_kind))
        lacking = {number: sample_size for number, pool in enumerate(self.pools) if self.reached(pool)}
        count = 0
        for ids in self._reached_ids():
            for number in self._pools_of(ids).tolist():
                count += 1
                if lacking.get(number, 0) > 1:
                    lacking[number] -= 1
                else:
                    lacking.pop(number, None)
                if not lacking:
                    return count
        return count

    def _pools_of(self, ids: Wide) -> Wide:
        if self._options.exhaustive:
            return self._pool_starts.searchsorted(ids, "right") - 1
        strata = np.array([len(pools) for pools in self._pools_by_kind])
        first_pools = np.cumsum(strata) - strata
        turn, kind = np.divmod(ids, len(strata))
        return np.asarray(first_pools[kind] + turn % strata[kind])

    def _place(self, ids: Wide) -> _Positions:
        generator = np.random.Generator(np.random.Philox(key=self._options.seed, counter=int(ids[0])))
        randoms = generator.random((ids[-1] - ids[0] + 1, _RANDOMS_PER_ID))[ids - ids[0]]
        place_draw, time_draw, shape_draw, copy_draw = randoms.T
        pools = self._pools_of(ids)
        if self._options.exhaustive:
            places = ids - self._pool_starts[pools]
        else:
            places = (place_draw * np.diff(self._pool_starts)[pools]).astype(np.int64)
        groups, items, bits, steps, cycles = np.zeros((5, len(ids)), np.int64)
        for number, pool in enumerate(self.pools):
            chosen = np.flatnonzero(pools == number)
            group = pool.ends.searchsorted(places[chosen], "right")
            offsets = places[chosen] - np.append(0, pool.ends)[group]
            widths = np.array([max(each.width, 1) for each in pool.groups])[group]
            groups[chosen] = group
            items[chosen], bits[chosen] = np.divmod(offsets, widths)
            steps[chosen], cycles[chosen] = self._times(pool, group, time_draw[chosen])
        return _Positions(pools, groups, items, bits, steps, cycles, shape_draw, copy_draw)

    def _times(self, pool: Pool, groups: Wide, draws: Floats) -> tuple[Wide, Wide]:
        """The step and cycle of each fault: any cycle for a site of the RTL, and any step for the others."""
        simulation = self._simulation
        steps = self._workload.fault_steps
        start = simulation.begins[steps.start]
        stop = np.append(simulation.begins, simulation.requests[-1])[steps.stop]
        time = start + (draws * (stop - start)).astype(np.int64)
        step = simulation.begins.searchsorted(time, "right") - 1
        cycle = time - simulation.begins[step]

        # Nothing uses these memories between two steps, so a fault there can wait for the next step.
        # It then names no cycle, and every engine can inject it.
        movable = np.array([_is_movable(pool, group) for group in pool.groups])[groups]
        moved = movable & (time >= simulation.rests[step])
        step = np.where(moved, np.minimum(step + 1, steps[-1]), step)
        cycle = np.where(moved, NO_CYCLE, cycle)

        of_model = np.array([group.site is None for group in pool.groups])[groups]
        model_step = steps.start + (draws * len(steps)).astype(np.int64)
        # Only the RTL can make a weight intermittent, and a fault that names a cycle goes there.
        needs_rtl = np.array([pool.kind == "intermittent" and group.name != "state" for group in pool.groups])
        model_cycle = np.where(needs_rtl[groups], 0, NO_CYCLE)
        return np.where(of_model, model_step, step), np.where(of_model, model_cycle, cycle)

    def _reaches(self, pool: Pool, group: Group) -> bool:
        """Whether the engine can inject those faults of this group that name no cycle."""
        engine = self._options.runs_on
        if engine not in _BETWEEN_STEPS:
            return True
        if group.site:
            return _is_movable(pool, group) and (engine == "device" or group.site.column != Column.PROGRAM)
        if group.name == "state" and pool.kind not in _UPSETS:
            return engine == "device" or self._workload.hardware.protection == "none"
        return pool.kind != "intermittent"

    def _reached_ids(self) -> Iterator[Wide]:
        stop = int(self._pool_starts[-1]) if self._options.exhaustive else _ENDLESS
        for first in range(0, stop, _IDS_AT_ONCE):
            ids = np.arange(first, min(stop, first + _IDS_AT_ONCE))
            yield ids[self._in_reach(ids)] if self._options.runs_on in _BETWEEN_STEPS else ids

    def _in_reach(self, ids: Wide) -> Flags:
        positions = self._place(ids)
        reached = np.array([self._reaches(pool, group) for pool in self.pools for group in pool.groups])
        first_groups = np.cumsum([0, *(len(pool.groups) for pool in self.pools)])
        in_reached_group = reached[first_groups[positions.pool] + positions.group]
        between_steps = positions.cycle == NO_CYCLE
        return np.asarray(in_reached_group & between_steps)


def _is_movable(pool: Pool, group: Group) -> bool:
    kind = BIT_KINDS.get(pool.kind, BitFault.FLIP)  # an MBU is a flip
    return group.site is not None and can_come_between_steps(group.site, kind)


def _described(fault: Fault, pool: Pool, group: Group, item: int) -> dict[str, Any]:
    return {
        "spec": str(fault),
        "site": group.name,
        "bit": fault.bits.start if fault.bits else None,
        "kind": pool.kind,
        "step": fault.step,
        "cycle": fault.cycle,
        "word": fault.index,
        "stratum": pool.stratum,
        "module": group.module,
        "register": group.register,
        "holds": group.holds[item if len(group.holds) > 1 else 0],
    }
