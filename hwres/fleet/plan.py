"""A fleet's plan: one reservoir for all nodes, a readout for each pair, and its folder on disk."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations, product
from pathlib import Path

import msgspec
import numpy as np

from hwres.arrays import Floats
from hwres.data.columns import Columns
from hwres.data.series import Series, series_for
from hwres.errors import BadInput
from hwres.files import PathLike, write_files
from hwres.fleet.graph import Graph
from hwres.fleet.guidance import guide
from hwres.fleet.learners import Readouts
from hwres.fleet.settings import FleetSettings, Node
from hwres.model import golden
from hwres.model.encoding import levels
from hwres.model.model import Model
from hwres.model.recordings import Recordings
from hwres.model.store import files_of
from hwres.training.dataset import Dataset
from hwres.training.loading import load
from hwres.training.readouts.fit import refitted
from hwres.training.train import train

FORMAT = 1
_PASSED_ON = ("horizon", "neurons", "density", "bits", "feedback", "smooth", "readout", "tune", "seed")


@dataclass(frozen=True)
class PlanRecord:
    """What plan.json holds. Each node's own model is in a file beside it."""

    format: int
    nodes: tuple[Node, ...]
    trained: dict[str, int]  # each stream's first test row
    digests: dict[str, str]
    graph: Graph
    readouts: tuple[tuple[int, ...], ...]  # W_out for each edge


@dataclass(frozen=True)
class Plan:
    record: PlanRecord
    own: Mapping[str, Model]

    def model(self, stream: str, server: str, *, enhanced: bool = True) -> Model:
        """The model by which one node serves a stream. If it is pruned, it is refitted on that stream."""
        if stream == server:
            return self.own[stream]
        pairs = [(edge.surrogate, edge.failed) for edge in self.record.graph.edges]
        chosen = np.array([self.record.readouts[pairs.index((server, stream))]])
        return replace(self.own[stream], Wout=chosen if enhanced else self.own[server].Wout)

    def save(self, folder: PathLike, origin: PathLike = ".") -> None:
        """The nodes' relative paths start at `origin`. They are stored relative to `folder`."""
        nodes = tuple(node.rebased(Path(origin), Path(folder)) for node in self.record.nodes)
        record = json.dumps(msgspec.to_builtins(replace(self.record, nodes=nodes)), indent=1)
        record_path, *model_paths = plan_files(folder, len(self.own))
        contents = {record_path: record.encode()}
        for model, path in zip(self.own.values(), model_paths, strict=True):
            contents |= files_of(model, path)
        write_files(contents)


def plan_files(folder: PathLike, nodes: int) -> list[Path]:
    return [Path(folder) / "plan.json", *(Path(folder) / f"node{number}.npz" for number in range(nodes))]


def load_plan(folder: PathLike) -> Plan:
    (path,) = plan_files(folder, 0)
    if not path.is_file():
        raise BadInput(f"{folder} has no {path.name}; make one with `hwres fleet plan`")
    try:
        stored = json.loads(path.read_bytes())
        if isinstance(stored, dict) and stored.get("format", FORMAT) != FORMAT:
            raise ValueError(f"it has format {stored['format']}, and this hwres reads {FORMAT}")
        record = msgspec.convert(stored, PlanRecord)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise BadInput(f"{path} is not a plan that this hwres can read: {error}") from None
    names = [node.name for node in record.nodes]
    own = dict(zip(names, map(load, plan_files(folder, len(names))[1:]), strict=True))
    pairs = [(edge.surrogate, edge.failed) for edge in record.graph.edges]
    if (
        {name: model.digest for name, model in own.items()} != record.digests
        or not names == list(record.trained) == list(record.graph.own_errors)
        or pairs != list(permutations(names, 2))
        or [len(readout) for readout in record.readouts] != [own[failed].Wout.size for _, failed in pairs]
    ):
        raise BadInput(f"the files in {folder} do not belong to one plan; plan again")
    nodes = tuple(
        _located(node.within(Path(folder)), Path(folder), own[node.name], record.trained[node.name])
        for node in record.nodes
    )
    return Plan(replace(record, nodes=nodes), own)


def _located(node: Node, folder: Path, model: Model, split: int) -> Node:
    """The node, with its data file's new place if that file is no longer where the plan says.

    The end of the old path is looked for in `folder` and in each folder above it. A file is taken only if it
    holds the rows that the node's model was trained on, which end at row `split`.
    """
    old = Path(node.data)
    if not old.is_absolute() or old.exists():
        return node
    trained = model.training_series(f"finding {old.name} in its new place").u
    tails = [old.relative_to(parent) for parent in old.parents]
    for base, tail in product([folder.resolve(), *folder.resolve().parents], tails):
        with suppress(BadInput, OSError):
            if (base / tail).is_file():
                u = series_for(base / tail, Columns.of(model)).u
                if np.array_equal(u[split - len(trained) : split], trained):
                    return replace(node, data=str(base / tail))
    raise BadInput(f"node {node.name!r} reads {old}, which does not exist; move the data with the plan")


def make_plan(
    settings: FleetSettings, series: Mapping[str, Series], progress: Callable[[], object] = lambda: None
) -> Plan:
    """`series` has each node's stream. Up to `max_rows` rows before its split train, as many after test."""
    streams = {name: (each.u, _target(each)) for name, each in series.items()}
    if len(widths := {u.shape[1] for u, _ in streams.values()}) > 1:
        raise BadInput(f"nodes share one reservoir, so they need as many inputs, not {sorted(widths)}")
    ends = {name: round(settings.split * len(each)) for name, each in series.items()}
    spans = {name: slice(max(0, end - settings.max_rows), end) for name, end in ends.items()}
    training_data = {name: (u[spans[name]], y[spans[name]]) for name, (u, y) in streams.items()}
    shared = _shared_reservoir(settings, training_data)

    own = {}
    training = {}
    test = {}
    for name, (u, y) in training_data.items():
        columns = series[name].columns.to_dict()
        try:
            own[name] = refitted(replace(shared, series=Recordings(u, y), columns=columns), choose=True)
        except BadInput as error:
            raise BadInput(f"node {name!r}: {error}") from None
        training[name] = _rows(shared, u, y, shared.washout)
        onward = slice(spans[name].start, ends[name] + settings.max_rows)
        test[name] = _rows(shared, streams[name][0][onward], streams[name][1][onward], len(u))
    guidance = guide(Readouts(shared, own), training, test, settings.search, progress)
    own = {name: replace(model, Wout=guidance.own[name].Wout) for name, model in own.items()}
    readouts = tuple(tuple(fitted.Wout[0].tolist()) for fitted in guidance.enhanced.values())
    digests = {name: model.digest for name, model in own.items()}
    return Plan(PlanRecord(FORMAT, settings.node, ends, digests, guidance.graph, readouts), own)


def _target(series: Series) -> Floats:
    assert series.y is not None
    return series.y


def _shared_reservoir(settings: FleetSettings, training_data: Mapping[str, tuple[Floats, Floats]]) -> Model:
    """Trained on the nodes' rows end to end, so that its scaling and its weights suit them all."""
    inputs, targets = zip(*training_data.values(), strict=True)
    washout = min(100, min(map(len, inputs)) // 5) if settings.washout is None else settings.washout
    joined = np.concatenate(targets)
    for seam in np.cumsum([len(u) for u in inputs[:-1]]):
        joined[seam : seam + washout] = np.nan
    options = {name: getattr(settings, name) for name in _PASSED_ON}
    return train(np.concatenate(inputs), joined, washout=washout, **options)


def _rows(model: Model, u: Floats, y: Floats, first: int) -> Dataset:
    """States and inputs, with their targets, from row `first` on and where the target is known.

    A differenced model's targets are changes, which have the same errors as its levels.
    """
    codes = model.encode(u, y)[0]
    features = np.hstack([golden.run(model, codes)[:, : model.neurons], codes])
    targets = y - levels(model, u) if model.differenced else y
    rows = Dataset(features / 2**model.formats.state_frac, targets[:, 0])[first:]
    return rows[~np.isnan(rows.y)]
