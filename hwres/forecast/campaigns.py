"""A campaign's results as cases, and the ranking of its sites and of the faults that it has not tried."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hwres.arrays import Floats, Wide
from hwres.data.reader import from_arrow
from hwres.data.table import Table, check_size
from hwres.errors import BadInput
from hwres.faults.kinds import BIT_KINDS
from hwres.forecast.cases import Cases, Labels
from hwres.forecast.forecaster import Forecaster
from hwres.forecast.tables import labels_of
from hwres.records.results import Folder

# The only columns that are known before a fault is injected. No other is ever a feature.
NUMBERS = ("bit", "word", "step", "cycle")
LABELS = ("site", "kind", "module", "register", "holds")
HARMFUL = ("corrupt", "hang")
MAX_CANDIDATES = 500_000
_SPEC = re.compile(r"(.*):\d+(@.*)")  # the text before and after the number of a single bit


@dataclass(frozen=True)
class SiteRisk:
    """A site's injected faults, how many did harm, and the mean forecast chance of it."""

    site: str
    faults: int
    harmful: int
    risk: float


@dataclass(frozen=True)
class Ranking:
    """Sites and untried faults, the riskiest first. `forecasts` are of the forecaster's target."""

    sites: list[SiteRisk]
    specs: list[str]
    risks: Floats
    forecasts: Floats


def is_campaign(table: Table) -> bool:
    """Whether a table holds a campaign's results, as one of its Parquet files or an export does."""
    return all(table.header.find(name) is not None for name in ("spec", "site", "bit", "kind", "outcome"))


def read_results(folder: Path) -> Table:
    """All the results in a campaign's folder."""
    campaign = Folder(folder)
    campaign.manifest()
    parts = []
    rows = 0
    for part in campaign.tables():
        parts.append(part)
        rows += len(part)
        check_size(str(folder), rows)
    if not parts:
        raise BadInput(f"{folder} has no results yet")
    return from_arrow(str(folder), pa.concat_tables(parts))


def harm(table: Table) -> Floats:
    """1 for each fault that corrupted the output or hung the device, else 0."""
    outcomes = labels_of(table, table.header.index("outcome"), np.arange(len(table)))
    return np.isin(outcomes.levels, HARMFUL).astype(float)[outcomes.codes]


def campaign_cases(table: Table, target: str | None, inputs: Sequence[str] = ()) -> Cases:
    """A case for each fault. The target `outcome` is 1 for harm and 0 for none."""
    name = table.names[table.header.index(target or "max_error")]
    if inputs:
        raise BadInput(
            f"a campaign's inputs are always what is known beforehand: {', '.join(LABELS + NUMBERS)}"
        )
    if name.lower() in (*NUMBERS, *LABELS, "id", "spec"):
        raise BadInput(
            f"{name!r} describes a fault; forecast one of its results, such as max_error or outcome"
        )
    rows = np.arange(len(table))
    found = {column: table.header.find(column) for column in (*NUMBERS, *LABELS, "spec")}
    numbers = {x: table.numbers(at) for x in NUMBERS if (at := found[x]) is not None}
    labels = {x: labels_of(table, at, rows) for x in (*LABELS, "spec") if (at := found[x]) is not None}
    keys = {"spec": labels.pop("spec").texts()}
    values = harm(table) if name.lower() == "outcome" else table.numbers(name)
    return _with_combined_labels(
        Cases(table.source, "campaign", name, values, numbers, labels, keys, notes=table.notes)
    )


def rank(forecaster: Forecaster, cases: Cases, harmful: Floats) -> Ranking:
    """Rank a campaign's sites, and the bits that it has not injected in the words that it has."""
    assert forecaster.risk is not None
    sites = cases.labels["site"]
    risks = forecaster.risk.predict(cases, np.arange(len(cases)))
    totals = (np.bincount(sites.codes, weights, len(sites.levels)) for weights in (None, harmful, risks))
    ranked = [
        SiteRisk(name, int(faults), int(harms), risk / faults)
        for name, faults, harms, risk in zip(sites.levels, *totals, strict=True)
        if faults
    ]
    untried = _untried(cases)
    risks = forecaster.risk.predict(untried, np.arange(len(untried)))
    forecasts = forecaster.predict(untried)
    order = np.lexsort((-forecasts, -risks))
    specs = untried.keys["spec"][order].tolist()
    return Ranking(sorted(ranked, key=lambda site: -site.risk), specs, risks[order], forecasts[order])


def risk_auc(risks: Floats, harmful: Floats) -> float:
    """The chance that a harmful fault is ranked above a harmless one. NaN unless there are both."""
    harmless = np.sort(risks[harmful == 0])
    others = risks[harmful == 1]
    if not (harmless.size and others.size):
        return np.nan
    below = np.searchsorted(harmless, others, "left") + np.searchsorted(harmless, others, "right")
    return float(below.mean() / 2 / harmless.size)


def _with_combined_labels(cases: Cases) -> Cases:
    """Add labels that combine site, word and bit, since the effect of a bit depends on where it is."""
    labels = dict(cases.labels)
    family = labels.get("register", labels["site"]).paired(labels["kind"])
    if "holds" in labels:
        family = family.paired(labels["holds"])
    bit = _as_labels(cases.numbers["bit"])
    nibble = _as_labels(cases.numbers["bit"] // 4)
    labels |= {"family": family, "family bit": family.paired(bit), "family nibble": family.paired(nibble)}
    labels["site bit"] = labels["site"].paired(bit)
    if "word" in cases.numbers:
        word = _as_labels(cases.numbers["word"])
        # A readout weight takes two words, its low half and its high half. Saved forecasters use these names.
        half = family.paired(_as_labels(cases.numbers["word"] % 2))
        labels |= {"site word": labels["site"].paired(word), "family word": family.paired(word), "half": half}
        labels |= {"half bit": half.paired(bit), "half nibble": half.paired(nibble)}
    return replace(cases, labels=labels, peers=labels["family bit"])


def _as_labels(values: Floats) -> Labels:
    levels, codes = np.unique(np.nan_to_num(values, nan=-1).astype(np.int64), return_inverse=True)
    return Labels(list(map(str, levels)), codes)


def _untried(cases: Cases) -> Cases:
    """Injected faults with their bit changed to one not yet tried, so the design is known to use the word."""
    kinds = cases.labels["kind"]
    sites = cases.labels["site"]
    bits = cases.numbers["bit"]
    single = np.flatnonzero(np.isin(kinds.levels, list(BIT_KINDS))[kinds.codes] & np.isfinite(bits))
    widths = np.zeros(len(sites.levels), np.int64)
    np.maximum.at(widths, sites.codes[single], bits[single].astype(np.int64) + 1)
    words: dict[str, tuple[int, str, set[int]]] = {}
    for row in single.tolist():
        if parts := _SPEC.fullmatch(cases.keys["spec"][row]):
            words.setdefault(parts[1], (row, parts[2], set()))[2].add(int(bits[row]))
    found = []
    for word, (row, when, injected) in words.items():
        spare = (bit for bit in range(min(widths[sites.codes[row]], 4096)) if bit not in injected)
        found += [(row, bit, f"{word}:{bit}{when}") for bit in spare]
        if len(found) >= MAX_CANDIDATES:
            break
    rows: Wide = np.array([row for row, _, _ in found], np.int64)
    numbers = {name: values[rows] for name, values in cases.numbers.items()}
    return _with_combined_labels(
        replace(
            cases,
            values=np.full(len(rows), np.nan),
            numbers=numbers | {"bit": np.array([bit for _, bit, _ in found], float)},
            labels={
                name: Labels(x.levels, x.codes[rows]) for name, x in cases.labels.items() if name in LABELS
            },
            keys={"spec": np.array([spec for _, _, spec in found], object)},
        )
    )
