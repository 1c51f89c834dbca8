"""Works out what a symptom means, and makes the cheapest repair that works."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from hwres.arrays import Codes
from hwres.control import probes
from hwres.control.context import Context
from hwres.control.detection import Symptom, common_source
from hwres.control.memory import Installer, SharedFault
from hwres.device.device import Device
from hwres.errors import DeviceFailed
from hwres.protocol.driver import Health
from hwres.protocol.table import Alarm, Column
from hwres.records.events import Event

RECOVERIES = ("auto", "prune", "none")
DEGRADED = 1.5  # times the validation error that the run began with
_RECURRENCE = 128  # steps within which a second transient in one place is looked into
_FEW = 3  # neurons; more that are wrong together have read one upset state
_LANE_ROUNDS = 24
_REPEATS = 3


class Recovery:
    """Each call of `mend` makes one repair. The controller then runs the failed step again, and checks it."""

    def __init__(
        self, device: Device, installer: Installer, log: Callable[[Event], None], moves: bool, baseline: float
    ) -> None:
        self._device, self._installer, self._log = device, installer, log
        self._moves, self._baseline = moves, baseline
        self._clues: dict[object, int] = {}  # what recent symptoms pointed at, and when

    def mend(self, context: Context, code: Codes, symptom: Symptom) -> Context:
        """`context` stands just before the failed step, whose input is `code`."""
        device, health = self._device, self._device.driver.health()
        if self._installer.noticed_reset(context, health.alarms):
            return context
        if health.place and health.place[0] == Column.FAULTS:
            device.forget()  # a full load also rewrites the injector's table
        mended = self._installer.mended
        context = self._installer.install(context)
        if self._installer.mended != mended:
            return context

        again = probes.rerun(device, context, code)
        suspicious = self._recurs(context.position, symptom, health) or again
        if suspicious and (repaired := self._investigate(context, code, symptom, health, again)):
            return repaired
        neurons = self._upset_neurons(context, symptom, health)
        action = "corrected" if symptom.corrected else "retry"
        self._log(Event(context.position, "transient", neurons, action, _where(health)))
        return context

    def prune(self, context: Context, cells: dict[int, str]) -> Context:
        """Retire the cells, and prune their neurons."""
        return self._replace_cells(context, cells, moves=False, corrected=False)

    def _recurs(self, position: int, symptom: Symptom, health: Health) -> bool:
        """Whether a recent symptom pointed at the same place. Unrelated upsets are not worth a probe."""
        clues = {health.place, health.lanes, frozenset(symptom.neurons)}
        clues |= {frozenset([neuron]) for neuron in symptom.neurons if len(symptom.neurons) <= _FEW}
        recent = {clue: step for clue, step in self._clues.items() if abs(position - step) < _RECURRENCE}
        self._clues = recent | {clue: position for clue in clues if clue}
        return not recent.keys().isdisjoint(clues)

    def _investigate(
        self, context: Context, code: Codes, symptom: Symptom, health: Health, again: Symptom | None
    ) -> Context | None:
        """Find and repair a lasting fault; None if there turns out to be none."""
        device, installer = self._device, self._installer
        image = installer.image(context)
        accused = frozenset(device.driver.health().lanes) & frozenset(health.lanes)
        corrected = symptom.corrected and (again is None or again.corrected)
        found = probes.examine_cells(device, image)
        if found.cells:
            return self._replace_cells(context, found.cells, self._moves, corrected)
        if found.lanes:
            return self._without_lanes(context, code, found.lanes)

        mended = installer.mended
        context, lasting = self._lasting(context, code)
        if installer.mended != mended:
            return context
        if lasting and (accused := accused & frozenset(device.driver.health().lanes)):
            return self._without_lanes(context, code, accused)
        if not (found.shared or corrected):
            found = probes.examine_lanes(device, image, _LANE_ROUNDS if lasting else 1)
            if found.lanes:
                return self._without_lanes(context, code, found.lanes)
        return self._last_resort(context, code, health) if lasting else None

    def _without_lanes(self, context: Context, code: Codes, lanes: frozenset[int]) -> Context:
        context = self._installer.install(self._installer.without_lanes(context, lanes))
        probes.rerun(self._device, context, code)  # flushes the lane's last wrong product out of the pipeline
        return context

    def _lasting(self, context: Context, code: Codes) -> tuple[Context, Symptom | None]:
        """The step's symptom if it is the same time after time, as it would not be for a run of upsets."""
        seen: list[Symptom | None] = []
        while len(seen) < _REPEATS and all(each and each == seen[0] for each in seen):
            context = self._installer.install(context)
            seen.append(probes.rerun(self._device, context, code))
        return context, seen[0] if seen[-1] == seen[0] else None

    def _last_resort(self, context: Context, code: Codes, health: Health) -> Context:
        """Reset and reload. If the fault is still there, live with it or give up."""
        self._device.driver.transport.reset()
        self._device.forget()
        context, lasting = self._lasting(context, code)
        if not lasting:
            self._log(Event(context.position, "transient", [], "reset", _where(health)))
            return context
        where = _where(self._device.driver.health())
        if lasting.corrected:
            self._log(Event(context.position, "shared", [], "tolerate", where))
            return replace(context, tolerant=True)
        raise SharedFault(f"a part that all neurons share gives wrong results{where and f' ({where})'}")

    def _replace_cells(
        self, context: Context, cells: dict[int, str], moves: bool, corrected: bool
    ) -> Context:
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
        if len(doomed) == model.alive.sum():
            raise DeviceFailed("no sound neuron is left")
        tolerant = context.tolerant or any(action == "tolerate" for _, action in done)
        context = replace(
            context.pruned(doomed) if doomed else context, placement=placement, tolerant=tolerant
        )
        for (diagnosis, action), neurons in done.items():
            detail = f"validation NRMSE {context.model.validation_nrmse:.4g}" if action == "prune" else ""
            self._log(Event(context.position, diagnosis, sorted(neurons), action, detail))
        before, after = model.validation_nrmse, context.model.validation_nrmse
        if before <= DEGRADED * self._baseline < after:
            detail = (
                f"validation NRMSE is {after:.4g}, over {DEGRADED} times the original {self._baseline:.4g}"
            )
            self._log(Event(context.position, "degraded", [], "warn", detail))
        return context

    @staticmethod
    def _upset_neurons(context: Context, symptom: Symptom, health: Health) -> list[int]:
        if health.place and health.place[0] == Column.STATE:
            return [neuron for neuron, cell in enumerate(context.placement.cells) if cell == health.place[1]]
        return symptom.neurons if len(symptom.neurons) == 1 else common_source(context.model, symptom.neurons)


def _where(health: Health) -> str:
    """What the alarms say, in words."""
    places = [f"lane {lane}" for lane in health.lanes]
    if health.place:
        column, row = health.place
        names: dict[int, str] = {each: f"{each.name.lower()} word {row}" for each in Column}
        names |= {Column.STATE: f"state cell {row}", Column.INFO: "the request buffer"}
        places.append(names.get(column, f"terms word {row} of lane {column - Column.TERMS}"))
    places += [name for flag, name in _UNITS.items() if flag in health.alarms]
    return f"alarm in {', '.join(places)}" if places else ""


_UNITS = {Alarm.SHARED: "the shared arithmetic", Alarm.CONTROL: "control"}
