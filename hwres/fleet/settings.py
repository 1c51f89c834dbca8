"""The TOML file that describes a fleet."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from hwres import checks
from hwres.data.series import Series, read_series
from hwres.data.settings import read_settings
from hwres.data.tasks import TASKS
from hwres.errors import BadInput
from hwres.files import PathLike
from hwres.fleet.guidance import COPY, RATES, STRATEGIES, Search
from hwres.protocol.table import DEFAULT_BAUD

HOST = "host"  # who serves a stream when no device can
_SIMULATED = ("sim", "model")


@dataclass(frozen=True)
class Node:
    """One stream and its device. `seed` draws the series of a built-in task."""

    name: str
    data: str
    target: str | None = None
    inputs: tuple[str, ...] | str | None = None
    missing: tuple[str | int | float, ...] = ()
    device: str = "sim"
    baud: int = DEFAULT_BAUD
    neighbours: tuple[str, ...] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.name in ("", HOST):
            raise BadInput(f"a node cannot be named {self.name!r}")
        checks.whole("baud", self.baud, 1, 10**9)
        checks.whole("seed", self.seed, 0, 2**64 - 1)

    def read(self, horizon: int) -> Series:
        missing = list(map(str, self.missing))
        series = read_series(self.data, self.target, self.inputs, horizon, missing, seed=self.seed)
        if len(series.columns.target) != 1:
            raise BadInput(f"node {self.name!r} has {len(series.columns.target)} targets, and may have one")
        return series


@dataclass(frozen=True)
class Settings:
    """docs/fleet.md explains each key."""

    node: tuple[Node, ...]
    strategies: tuple[str, ...] = (*STRATEGIES, COPY)
    rates: tuple[float, ...] = RATES
    theta: float | None = None
    split: float = 0.5
    max_rows: int = 5000
    horizon: int = 1
    neurons: int = 100
    density: float = 0.1
    bits: int = 16
    feedback: Literal["none", "measured"] = "none"  # free feedback would tie the states to one readout
    smooth: float = 0.0
    washout: int | None = None
    readout: str = "ridge"
    tune: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        names = [node.name for node in self.node]
        ports = [node.device for node in self.node if node.device not in _SIMULATED]
        for kind, counts in (("name", Counter(names)), ("device", Counter(ports))):
            if twice := [word for word, count in counts.items() if count > 1]:
                raise BadInput(f"two nodes have the {kind} {twice[0]!r}")
        if not 0 < self.split < 1:
            raise BadInput(f"split must be above 0 and below 1, not {self.split:g}")
        checks.whole("max_rows", self.max_rows, 50, 20_000)
        self.search.check(names)

    @property
    def search(self) -> Search:
        listed = {node.name: node.neighbours for node in self.node if node.neighbours is not None}
        return Search(self.strategies, self.rates, listed, self.theta, self.seed)


def read_fleet(path: PathLike) -> Settings:
    """Paths become absolute, from the file's folder. Links stay, since a port may come back behind one."""
    settings, folder = read_settings(Path(path), Settings), Path(path).absolute().parent

    def placed(node: Node) -> Node:
        data, port = (str(folder / os.path.expanduser(text)) for text in (node.data, node.device))
        return replace(
            node,
            data=node.data if node.data.lower() in TASKS and not os.path.isfile(data) else data,
            device=node.device if node.device in _SIMULATED or "://" in node.device else port,
        )

    return replace(settings, node=tuple(map(placed, settings.node)))
