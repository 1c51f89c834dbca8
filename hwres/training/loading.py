"""`load`: a model from its file, ready to be pruned and refitted."""

from dataclasses import replace
from typing import Any

from hwres.files import PathLike
from hwres.model import store
from hwres.model.model import Model
from hwres.model.parameters import Readout
from hwres.training.readouts.fit import refitted
from hwres.training.readouts.solvers import checked_readout


def load(path: PathLike) -> Model:
    """Read a model file. One that is foreign, newer, damaged or too large raises BadInput."""
    return store.read(path, _model)


def _model(readout: Readout, **fields: Any) -> Model:
    options = checked_readout(readout.name, readout.options).options
    return Model(readout=replace(readout, options=options), refit=refitted, **fields)
