"""Repairs for faulty cells: moving their neurons to spares, or pruning them."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace

from hwres.control.context import Context
from hwres.control.diagnosis import Examination
from hwres.device.device import Device
from hwres.errors import DeviceFailed
from hwres.records.events import Event
from hwres.training.training_set import TrainingSet

# A model that keeps less than this share of its first lead over the target's mean is no better than the mean:
# a fit to noise can gain as much by chance.
_LEAST_LEAD = 0.02


class CellRepair:
    """`baseline` is the first model's validation NRMSE, and `degraded` the factor on it that is reported."""

    def __init__(
        self, device: Device, log: Callable[[Event], None], baseline: float, degraded: float
    ) -> None:
        self._device, self._log = device, log
        self._baseline, self._degraded = baseline, degraded

    def replace(self, context: Context, cells: dict[int, str], moves: bool, corrected: bool) -> Context:
        """Take cells, each with its diagnosis, out of use. If `corrected`, ECC hides their faults."""
        model, hardware, spares = context.model, self._device.hardware, self._device.spares
        owners = {cell: neuron for neuron, cell in enumerate(context.placement.cells) if model.alive[neuron]}
        placement = context.placement.retired({cell for cell in cells if cell not in owners})
        done: dict[tuple[str, str], list[int]] = defaultdict(list)
        for cell, diagnosis in sorted(cells.items()):
            if cell not in owners:
                # An input, an output, the constant or a pruned neuron: the compiler steers round it.
                done[diagnosis, "move"] += []
                continue
            retired = placement.retired({cell})
            allowed = moves and (spares is None or placement.moves < spares)
            moved = retired.moved(owners[cell], model, hardware) if allowed else None
            action = "move" if moved else "tolerate" if moves and corrected else "prune"
            placement = moved or (placement if action == "tolerate" else retired)
            done[diagnosis, action].append(owners[cell])

        doomed = [neuron for (_, action), neurons in done.items() if action == "prune" for neuron in neurons]
        if doomed:
            context = self._pruned(context, doomed)
        tolerant = context.tolerant or any(action == "tolerate" for _, action in done)
        before, after = model.validation_nrmse, context.model.validation_nrmse
        for (diagnosis, action), neurons in done.items():
            detail = f"validation NRMSE {after:.4g}" if action == "prune" else ""
            self._log(Event(context.position, diagnosis, sorted(neurons), action, detail))
        if before <= self._degraded * self._baseline < after:
            detail = (
                f"validation NRMSE is {after:.4g}, "
                f"over {self._degraded} times the original {self._baseline:.4g}"
            )
            self._log(Event(context.position, "degraded", [], "warn", detail))
        return replace(context, placement=placement, tolerant=tolerant)

    def clear_vacated(
        self, context: Context, examination: Examination, faulty: Collection[int], wrong: Collection[int]
    ) -> Context:
        """A moved neuron that fails again casts doubt on its old cell's diagnosis, so test that cell again.

        `faulty` are the cells that have just failed their tests, and `wrong` the neurons of the symptom.
        """
        placement, hardware = context.placement, self._device.hardware
        moved = [
            neuron
            for neuron, cell in enumerate(placement.cells)
            if cell != neuron and context.model.alive[neuron] and (cell in faulty or neuron in wrong)
        ]
        banks = {
            placement.cells[neuron] % hardware.lanes for neuron in moved
        }  # a neuron moves within its bank
        vacated = [
            cell for cell in placement.vacated(context.model, hardware) if cell % hardware.lanes in banks
        ]
        cleared = examination.recovered(vacated)
        if not cleared:
            return context
        detail = f"cell {', '.join(map(str, sorted(cleared)))} passes its tests, and is a spare again"
        self._log(Event(context.position, "transient", moved, "clear", detail))
        return replace(context, placement=placement.cleared(cleared))

    def _pruned(self, context: Context, neurons: list[int]) -> Context:
        alive = int(context.model.alive.sum())
        if len(neurons) == alive:
            raise DeviceFailed(f"all {alive} neurons that were left are faulty")
        context = context.pruned(neurons)
        error = context.model.validation_nrmse
        mean = min(TrainingSet.of(context.model).nrmse_of_the_mean, 1)
        if self._baseline < mean and mean - error < _LEAST_LEAD * (mean - self._baseline):
            raise DeviceFailed(
                f"without the faulty neurons ({', '.join(map(str, sorted(neurons)))}) the model is no better "
                f"than the target's mean: its validation NRMSE would be {error:.4g}"
            )
        return context
