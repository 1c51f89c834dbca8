"""A campaign's results reduced to counts, in memory that does not grow with the number of faults."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hwres.files import PathLike
from hwres.records import statistics
from hwres.records.results import OUTCOMES, Folder, Manifest
from hwres.records.statistics import Estimate

# Strata that are counted in bits, and so can be weighted against each other.
BIT_STRATA = ("flip-flop", "memory")
COUNTS = (
    "faults",
    *OUTCOMES,
    "failed",
    "silent",
    "alarm",
    "wrong",
    "escaped",
    "corrected",
    "latent",
    "silent_hang",
)
_KEYS = ("stratum", "kind", "module", "register", "holds", "bit")
_WORST = 20

Tally = Counter[str]  # of COUNTS; `failed` is corrupt or hung


@dataclass(frozen=True)
class Cell:
    """The faults that share all of these."""

    stratum: str
    kind: str
    module: str
    register: str
    holds: str
    bit: int | None


@dataclass(frozen=True)
class Summary:
    """`worst` holds whole rows. The latencies count alarms, by steps and by the bit length of the cycles."""

    folder: Folder
    manifest: Manifest
    cells: dict[Cell, Tally]
    latency_steps: Counter[int]
    latency_octaves: dict[str, Counter[int]]  # for each stratum
    worst: list[dict[str, Any]]

    @cached_property
    def total(self) -> Tally:
        return self.by(lambda cell: None).get(None, Tally())

    @cached_property
    def strata(self) -> dict[str, Tally]:
        return dict(sorted(self.by(lambda cell: cell.stratum).items()))

    def by(self, key: Callable[[Cell], Any]) -> dict[Any, Tally]:
        grouped: dict[Any, Tally] = {}
        for cell, tally in self.cells.items():
            grouped.setdefault(key(cell), Tally()).update(tally)
        return grouped

    def weighted(self, count: str) -> Estimate | None:
        """The rate for an upset that is as likely in any of the selected bits."""
        strata = [
            (tally[count], tally["faults"], float(self.manifest.bits[name]))
            for name, tally in self.strata.items()
            if name in BIT_STRATA
        ]
        return statistics.weighted_rate(strata) if strata else None


def coverage(tally: Tally) -> Estimate:
    """The share of corrupt and hung runs with an alarm or a rejected frame."""
    return statistics.rate(tally["failed"] - tally["silent"], tally["failed"])


def summarise(path: PathLike) -> Summary:
    folder = Folder(path)
    manifest = folder.manifest()
    counts = worst = None
    steps, octaves = Counter[int](), dict[str, Counter[int]]()
    for table in folder.tables():
        counts = _summed([_counted(table), counts])
        harmful = table.filter(pc.not_equal(table["outcome"], "masked"))
        worst = _worst(pa.concat_tables([harmful] if worst is None else [worst, harmful]))
        steps.update(table["latency"].drop_null().to_pylist())
        for stratum, cycles in zip(
            table["stratum"].to_pylist(), table["latency_cycles"].to_pylist(), strict=True
        ):
            if cycles is not None:
                octaves.setdefault(stratum, Counter())[cycles.bit_length()] += 1
    cells = {
        Cell(*(row[key] for key in _KEYS)): Tally({name: row[name] for name in COUNTS})
        for row in ([] if counts is None else counts.to_pylist())
    }
    return Summary(folder, manifest, cells, steps, octaves, [] if worst is None else worst.to_pylist())


def _counted(table: pa.Table) -> pa.Table:
    flags = {name: pc.equal(table["outcome"], name) for name in OUTCOMES}
    flags["faults"] = pc.is_valid(table["id"])
    flags["failed"] = pc.or_(flags["corrupt"], flags["hang"])
    flags["silent_hang"] = pc.and_(flags["hang"], table["silent"])
    counts = {name: (flags[name] if name in flags else table[name]).cast(pa.int64()) for name in COUNTS}
    # A register's parity is bit 0 of a site of its own, and is not that register's bit 0.
    bit = pc.if_else(pc.ends_with(table["site"], "parity_q"), None, table["bit"])
    return pa.table({key: table[key] for key in _KEYS} | {"bit": bit} | counts)


def _summed(tables: Iterable[pa.Table | None]) -> pa.Table:
    together = pa.concat_tables(table for table in tables if table is not None)
    sums = together.group_by(_KEYS, use_threads=False).aggregate([(name, "sum") for name in COUNTS])
    return pa.table({key: sums[key] for key in _KEYS} | {name: sums[f"{name}_sum"] for name in COUNTS})


def _worst(table: pa.Table) -> pa.Table:
    """Silent ones first, then by the error that reached the host, then by the outputs lost."""
    order = [(name, "descending") for name in ("silent", "max_error", "lost")]
    return table.sort_by([*order, ("id", "ascending")]).slice(0, _WORST).combine_chunks()
