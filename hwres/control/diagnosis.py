"""Finds which part of a device has a lasting fault: a cell, a lane, or the path that they all share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from hwres.arrays import Codes
from hwres.compiler.image import Image
from hwres.compiler.placement import NOWHERE
from hwres.control import evidence
from hwres.control.probes import LaneRun, Prober
from hwres.device.device import Device
from hwres.model import golden
from hwres.model.limits import MAX_NEURONS
from hwres.protocol.table import Alarm, Column

CellTest = Callable[[], dict[int, str]]  # gives a diagnosis for each cell that failed

_SPARE_CONTROLS = (8, 2, 0)  # spare cells of each bank that join a hold test: as many as fit
_LANE_STEPS = 64
_WINDOW_STEPS = 16  # that are repeated, from the first one that failed on some lane
_CLEAN_RUN_TRIES = 8
_FURTHER_RESTARTS = 2  # that a cell's fault must outlast once it is confirmed
_TRIALS_AFTER_RESTART = 4
_LANE_ALARMS = Alarm.LANE | Alarm.MEMORY


@dataclass(frozen=True)
class LaneFindings:
    faulty: frozenset[int] = frozenset()
    shared: bool = False  # known vectors fail whichever lane runs them


class Examination:
    """The tests of one diagnosis. Examine the cells first, so that lanes are tested on sound ones.

    `reconfigure` is given a symptom, and says whether it has reloaded the bitstream. Each finding must
    outlast that, since a configuration upset may come at any time, and can look like any broken part.
    """

    def __init__(self, device: Device, image: Image, seed: int, reconfigure: Callable[[str], bool]) -> None:
        self._device = device
        self._image = image
        self._reconfigure = reconfigure
        self._prober = Prober(device, image, seed)
        self._lanes = image.placement.lanes(image.hardware)
        self._in_use = set(image.cells.tolist()) - {NOWHERE} - image.placement.bad_cells
        self._sound = self._with_spares()
        self.path_in_doubt = False  # cells failed, but the lane or the shared path may be the cause

    def faulty_cells(self) -> dict[int, str]:
        """A diagnosis for each cell in use that fails, where its lane and the shared path do not."""
        image = self._image
        every_cell = set(range(image.hardware.cells)) - image.placement.bad_cells
        stored = self._convict(self._prober.pattern_test, every_cell)
        tested = sorted(self._sound)
        computed = self._convict(partial(self._prober.hold_test, tested), tested)
        needed = self._in_use.union(image.common_cells)
        faulty = {cell: kind for cell, kind in (stored | computed).items() if cell in needed}
        lanes = {cell % image.hardware.lanes for cell in faulty}
        self.path_in_doubt = not all(self._runs_clean(lane, computed) for lane in sorted(lanes))
        return {} if self.path_in_doubt else faulty

    def recovered(self, retired: Collection[int]) -> set[int]:
        """Those of these retired cells that now pass every test."""
        cells, passing = sorted(self._sound.union(retired)), set(retired)
        for _ in range(evidence.SCREENING_TRIALS):
            if passing:
                passing.difference_update(self._prober.pattern_test())
                passing &= self._prober.holding(cells)
        return passing

    def faulty_lanes(self, rounds: int, *, tolerant: bool) -> LaneFindings:
        """Run the same vectors on one lane at a time. A fault in a product's low bits needs many rounds.

        If `tolerant`, an alarm for what the chip corrected is not a failure.
        """
        banks = dict(zip(self._lanes, self._banks(self._sound), strict=True))
        if not all(banks.values()):
            return LaneFindings()
        model = self._prober.lane_model(min(map(len, banks.values())))
        start = np.zeros(model.neurons + model.outputs, np.int32)

        def run(lane: int, state: Codes, codes: Codes) -> LaneRun | None:
            return self._prober.lane_test(model, banks[lane], state, codes, tolerant=tolerant)

        def failing(state: Codes, codes: Codes) -> list[int]:
            runs = {lane: run(lane, state, codes) for lane in banks}
            symptoms = {lane: each.symptom for lane, each in runs.items() if each and each.symptom}
            # An alarm of a shared unit may depend on which lane is configured, but it accuses none alone.
            if any(not each.wrong and not each.alarms & _LANE_ALARMS for each in symptoms.values()):
                return self._lanes
            return list(symptoms)

        for _ in range(rounds):
            codes = self._prober.vectors(_LANE_STEPS + _WINDOW_STEPS)
            results = (run(lane, start, codes[:_LANE_STEPS]) for lane in banks)
            first = next((each.symptom.row for each in results if each and each.symptom), None)
            if first is None:
                continue
            state = golden.run(model, codes[:first])[-1] if first else start
            trial = partial(failing, state, codes[first : first + _WINDOW_STEPS])
            found = self._compare_lanes(trial)
            if found == LaneFindings():
                continue
            if self._reconfigure("known vectors fail"):
                again = self._compare_lanes(trial)
                return LaneFindings(found.faulty & again.faulty, again.shared)
            return found
        return LaneFindings()

    def _compare_lanes(self, trial: evidence.Trial) -> LaneFindings:
        screening = evidence.screen(trial, [self._lanes])
        if faulty := evidence.confirm(trial, screening.controls):
            return LaneFindings(faulty=frozenset(faulty))
        # One alarm of a shared unit fails every lane, so two upsets are enough to fail one screening.
        shared = self._mostly_failed(screening) and self._mostly_failed(evidence.screen(trial, []))
        return LaneFindings(shared=shared)

    def _mostly_failed(self, screening: evidence.Screening) -> bool:
        return 2 * screening.failures.total() >= evidence.SCREENING_TRIALS * len(self._lanes)

    def _convict(self, test: CellTest, cells: Collection[int]) -> dict[int, str]:
        """The cells that fail `test` more often than the others of their bank, also after restarts."""
        screening = evidence.screen(test, self._banks(cells))
        if not screening.controls:
            return {}
        self._restart()
        diagnoses: dict[int, Counter[str]] = defaultdict(Counter)

        def trial() -> Collection[int]:
            failed = test()
            for cell, diagnosis in failed.items():
                diagnoses[cell][diagnosis] += 1
            return failed

        faulty = evidence.confirm(trial, screening.controls)
        for _ in range(_FURTHER_RESTARTS):
            faulty = self._failing_after_restart(trial, faulty)
        if faulty and self._reconfigure("cells fail their tests"):
            faulty = self._failing_after_restart(trial, faulty)
        self._sound -= faulty
        self._prober.avoid(faulty)
        return {cell: diagnoses[cell].most_common(1)[0][0] for cell in faulty}

    def _failing_after_restart(self, trial: evidence.Trial, cells: set[int]) -> set[int]:
        """A flaky write path can itself break a cell as it loads the device, but picks another each time."""
        passing = set(cells)
        if cells:
            self._restart()
        for _ in range(_TRIALS_AFTER_RESTART):
            if passing:
                passing.difference_update(trial())
        return cells - passing

    def _restart(self) -> None:
        """Reset the device and load it afresh. Only an upset of the configuration outlasts that."""
        self._device.restart()
        self._device.driver.clear_alarms()
        self._device.load(self._image)

    def _runs_clean(self, lane: int, idle: dict[int, str]) -> bool:
        """Whether a lane computes rightly on its sound cells, and no stray write reaches the `idle` ones.

        Those failed the hold test. If an alarm may be all that accused one, that alarm must be gone too.
        """
        prober = self._prober
        cells = self._banks(self._sound)[self._lanes.index(lane)]
        if not cells:
            return False
        alarms_count = "intermittent" in idle.values()
        model = prober.lane_model(len(cells))
        state = np.zeros(model.neurons + model.outputs, np.int32)
        for _ in range(_CLEAN_RUN_TRIES):
            prober.mark(idle)
            result = prober.lane_test(model, cells, state, prober.vectors(_LANE_STEPS), tolerant=True)
            place = self._device.driver.health().place
            state_alarm = alarms_count and place is not None and place[0] == Column.STATE
            if result and not (result.wrong or state_alarm or prober.overwritten(idle)):
                return True
        return False

    def _with_spares(self) -> set[int]:
        """The neurons' cells, and spare ones as controls in case every neuron of a bank is faulty."""
        image = self._image
        spares = self._banks(image.placement.free_cells(image.model, image.hardware))
        for count in _SPARE_CONTROLS:
            cells = self._in_use.union(*(bank[:count] for bank in spares))
            if len(cells) <= MAX_NEURONS and self._prober.has_room(cells):
                break
        return cells

    def _banks(self, cells: Collection[int]) -> list[list[int]]:
        """The cells of each lane that is in use, in order."""
        width = self._image.hardware.lanes
        return [sorted(cell for cell in cells if cell % width == lane) for lane in self._lanes]
