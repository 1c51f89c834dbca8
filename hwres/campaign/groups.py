"""Which words of each site a model uses, and what it keeps in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hwres.arrays import Wide
from hwres.campaign.roles import Role, role_of
from hwres.campaign.simulation import Simulation
from hwres.campaign.workload import Workload
from hwres.compiler.image import TANH_ROWS
from hwres.device.sites import Site
from hwres.faults.spec import WEIGHT_SITES
from hwres.model.model import Model
from hwres.protocol.table import Column

MODEL_SITES = ("state", *WEIGHT_SITES, "tanh")
IDLE = "idle"


@dataclass(frozen=True, eq=False)
class Group:
    """Words of one width: of a site of the RTL, or of one in the models' vocabulary, which has no `site`."""

    name: str
    stratum: str
    width: int  # 0 if a fault takes the whole word
    words: Wide
    holds: Sequence[str]  # what is in each word, or in all
    site: Site | None = None
    terms: Wide | None = None

    @property
    def module(self) -> str:
        return self.site.module if self.site else "model"

    @property
    def register(self) -> str:
        return self.site.register if self.site else self.name


def rtl_groups(simulation: Simulation, idle_words: bool) -> list[Group]:
    """Every site, with only the words in use unless `idle_words`."""
    groups = []
    for site in simulation.sites.all:
        holds = _contents(site, simulation.workload)
        words = np.flatnonzero((holds != IDLE) | idle_words)
        stratum = "memory" if site.memory else "flip-flop"
        groups.append(Group(site.name, stratum, site.width, words, holds[words].tolist(), site))
    return groups


def model_group(name: str, model: Model, whole: bool = False) -> Group:
    """`state`, `neuron`, `tanh` or a matrix of weights; with `whole`, for faults that name no bit."""
    alive, bits = np.flatnonzero(model.alive), model.bits
    if name == "tanh":
        return Group(name, "memory", 2 * bits - 6, np.arange(TANH_ROWS), [name])
    if name == "neuron":
        return Group(name, "neuron", 0, alive, [name])
    counts = np.zeros(model.neurons, np.int64)
    per_row = {"w": np.diff(model.W_starts)[alive], "win": model.inputs, "wback": model.Wback.shape[1]}
    counts[alive] = per_row.get(name, 1)
    if name == "wout":
        counts = np.append(model.alive, np.ones(model.inputs + 1)).astype(np.int64) * model.outputs
    words = np.repeat(np.arange(len(counts)), counts)
    terms = np.arange(len(words)) - np.repeat(np.cumsum(counts) - counts, counts)
    width = 0 if whole else 2 * bits - 1 if name == "wout" else bits
    return Group(name, "weight" if whole else "memory", width, words, [name], terms=terms)


def _contents(site: Site, workload: Workload) -> np.ndarray:
    image, hardware = workload.image, workload.hardware
    holds = np.full(site.words, IDLE, object)
    if not site.memory:
        holds[:] = "register"
    elif site.column == Column.RAW:
        common = image.common_cells[site.lane :: hardware.lanes]
        names = ["constant", *["input"] * image.model.inputs, *["output"] * image.model.outputs]
        buffers = holds.reshape(2, -1)
        buffers[:, image.cells[image.cells % hardware.lanes == site.lane] // hardware.lanes] = "state"
        buffers[:, np.array(common) // hardware.lanes] = names
    elif site.module == "queue":
        holds[0] = "request"  # a campaign's requests never wait, so each byte passes through the first word
    elif site.module == "history":
        pass  # no request of a campaign reads it
    elif role_of(site) == Role.BUFFER:
        holds[: workload.request_bytes] = "request"
    elif site.column is None:
        holds[:] = "other"
    elif site.column != Column.FAULTS:
        name = "padding" if site.column >= Column.TERMS else Column(site.column).name.lower()
        holds[np.flatnonzero(image.used[site.column])] = name
        for matrix, places in image.places.items():
            holds[places[places[..., 0] == site.column][:, 1]] = matrix.removesuffix("_high")
    return holds
