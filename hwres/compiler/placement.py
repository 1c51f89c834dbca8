"""Where a model's neurons live on a device, and which parts of the device are out of use."""

from dataclasses import dataclass, replace
from typing import Self

from hwres.errors import DoesNotFit
from hwres.model.model import Model
from hwres.protocol.hardware import Hardware

NOWHERE = -1


@dataclass(frozen=True)
class Placement:
    """The neuron-to-cell map. A cell's bank, and so the lane that reads it, is `cell % lanes`."""

    cells: tuple[int, ...]  # by neuron; NOWHERE for a pruned one that has given its cell up
    bad_cells: frozenset[int] = frozenset()
    bad_words: frozenset[int] = frozenset()  # program addresses
    bad_lanes: frozenset[int] = frozenset()
    bad_entries: frozenset[int] = frozenset()  # of the tanh table, with a stuck bit that the chip corrects
    moves: int = 0  # spare slots used

    @classmethod
    def initial(cls, model: Model) -> Self:
        return cls(tuple(range(model.neurons)))

    def lanes(self, hardware: Hardware) -> list[int]:
        return [lane for lane in range(hardware.lanes) if lane not in self.bad_lanes]

    def common_index(self, model: Model, hardware: Hardware) -> int:
        """The first of the indices that hold, in every bank, the constant, the inputs and the outputs."""
        count = 1 + model.inputs + model.outputs
        taken = {
            cell // hardware.lanes
            for cell in (*self.bad_cells, max(self.cells))
            if cell % hardware.lanes not in self.bad_lanes
        }
        lowest = max(self.cells) // hardware.lanes + 1
        for first in range(hardware.depth - count, lowest - 1, -1):
            if taken.isdisjoint(range(first, first + count)):
                return first
        raise DoesNotFit(
            f"the model needs {lowest + count} cells in each bank ({model.neurons} neurons on "
            f"{len(self.lanes(hardware))} lanes, and {count} for inputs, outputs and a constant), "
            f"and the device has {hardware.depth}" + (", not all of them sound" if self.bad_cells else "")
        )

    def free_cells(self, model: Model, hardware: Hardware) -> list[int]:
        """The spare slots, lowest first."""
        taken = self.bad_cells | set(self.cells)
        return [
            cell
            for cell in range(self.common_index(model, hardware) * hardware.lanes)
            if cell not in taken and cell % hardware.lanes not in self.bad_lanes
        ]

    def retired(self, cells: set[int]) -> Self:
        return replace(self, bad_cells=self.bad_cells | cells)

    def vacated(self, model: Model, hardware: Hardware) -> list[int]:
        """The retired cells that neurons have moved out of."""
        end = self.common_index(model, hardware) * hardware.lanes
        return sorted(cell for cell in self.bad_cells.difference(self.cells) if cell < end)

    def cleared(self, cells: set[int]) -> Self:
        """With these vacated cells back in use, and the moves out of them refunded."""
        return replace(self, bad_cells=self.bad_cells - cells, moves=max(self.moves - len(cells), 0))

    def moved(self, neuron: int, model: Model, hardware: Hardware) -> Self | None:
        """With the neuron in a spare slot of its bank, where every term keeps its place, if there is one."""
        bank = self.cells[neuron] % hardware.lanes
        spare = next(
            (cell for cell in self.free_cells(model, hardware) if cell % hardware.lanes == bank), None
        )
        if spare is None:
            return None
        return replace(
            self, cells=(*self.cells[:neuron], spare, *self.cells[neuron + 1 :]), moves=self.moves + 1
        )

    def without_lanes(self, lanes: frozenset[int], model: Model, hardware: Hardware) -> Self:
        """With the neurons of those lanes' banks spread over the others."""
        bad_lanes = self.bad_lanes | lanes
        kept = [NOWHERE if cell % hardware.lanes in bad_lanes else cell for cell in self.cells]
        homeless = [neuron for neuron, cell in enumerate(kept) if cell == NOWHERE and model.alive[neuron]]
        free = replace(self, cells=tuple(kept), bad_lanes=bad_lanes).free_cells(model, hardware)
        if len(free) < len(homeless):
            raise DoesNotFit(
                f"{len(homeless)} neurons need new cells, and the sound lanes have {len(free)} free"
            )
        for neuron, cell in zip(homeless, free, strict=False):
            kept[neuron] = cell
        return replace(self, cells=tuple(kept), bad_lanes=bad_lanes)
