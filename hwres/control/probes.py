"""Single experiments on a device. Each leaves its state, and perhaps its model, changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from hwres.arrays import Codes, Flags
from hwres.compiler.image import Image, compile_model
from hwres.control.context import Context
from hwres.control.detection import Symptom, first_symptom, mismatches
from hwres.control.memory import Installer, SharedFault
from hwres.device.device import Device
from hwres.errors import DoesNotFit
from hwres.model.formats import Formats
from hwres.model.model import Model
from hwres.protocol.codes import encode, signed
from hwres.protocol.table import Column
from hwres.training.synthetic import random_model

_HOLD_STEPS = 12
_LANE_TERMS = 8
_LANE_NEURONS = 24
_OWN_BITS = 3  # that a faulty cell may change by itself; a stray write replaces the whole word


def rerun(device: Device, context: Context, code: Codes) -> Symptom | None:
    """Run the failed step again from the last verified state. Successive runs alternate the buffers."""
    block = device.run(context.state, code[None], stream=False)
    wrong = mismatches(context.model, code[None], context.state, block.trace)
    symptom = first_symptom(context.model, wrong, block, context.tolerant)
    if symptom:
        device.driver.clear_alarms()
    return symptom


@dataclass(frozen=True)
class LaneRun:
    """What known vectors gave on one lane."""

    wrong: bool  # whether a value differed from the golden model's
    symptom: Symptom | None  # the first wrong value or alarm


class Prober:
    """Runs test models on the parts of a device that a stream's placement has in use."""

    def __init__(self, device: Device, image: Image, seed: int) -> None:
        self._device, self._hardware = device, image.hardware
        self._placement = image.placement
        self._installer = Installer(device, lambda _: None, image)
        self._rng = np.random.default_rng(seed)
        self._marker = image.model.formats.one // 3

    def pattern_test(self) -> dict[int, str]:
        """Write all ones and all zeros, check bits too, to both buffers of every cell, and read them back.

        Gives a diagnosis for each cell that failed.
        """
        hardware, driver = self._hardware, self._device.driver
        rows, ones = 2 * hardware.cells, (1 << hardware.code_bits(Column.RAW)) - 1
        errors = []
        for pattern in (ones, 0):
            # Requests begin at another cell each time, so a fault in the request buffer moves about.
            cut = int(self._rng.integers(1, hardware.lanes * 8))
            driver.write(Column.RAW, 0, np.full(cut, pattern))
            driver.write(Column.RAW, cut, np.full(rows - cut, pattern))
            errors.append([driver.read(Column.RAW, 0, rows) ^ pattern for _ in range(2)])
        found = np.array(errors).reshape(2, 2, 2, hardware.cells)  # pattern, reading, buffer, cell
        # A stuck bit is right for one of the patterns, and reads the same twice.
        unsteady = (found[0] & found[1]).any(axis=(0, 1)) | (found[:, 0] != found[:, 1]).any(axis=(0, 1))
        failed = np.flatnonzero(found.any(axis=(0, 1, 2))).tolist()
        return {cell: "intermittent" if unsteady[cell] else "stuck-bit" for cell in failed}

    def has_room(self, cells: Collection[int]) -> bool:
        """Whether the device has room for a hold test of these cells."""
        try:
            placement = replace(self._placement, cells=tuple(cells))
            compile_model(_holding_model(len(cells), self._hardware.bits), self._hardware, placement)
        except DoesNotFit:
            return False
        return True

    def hold_test(self, cells: Collection[int]) -> dict[int, str]:
        """A diagnosis for each cell that fails to keep its state."""
        return self._hold_trial(cells)[0]

    def holding(self, cells: Collection[int]) -> set[int]:
        """The cells that are shown to keep their state. One that the test does not reach is not."""
        failed, reached = self._hold_trial(cells)
        return reached.difference(failed)

    def lane_model(self, cells: int) -> Model:
        """A random model that fits one lane which has so many cells."""
        words_per_neuron = _LANE_TERMS + 4  # with its input, its bias, and both halves of its readout weight
        room = (self._hardware.words - len(self._placement.bad_words) - 4) // words_per_neuron
        return _lane_model(min(cells, room, _LANE_NEURONS), self._hardware.bits)

    def vectors(self, steps: int) -> Codes:
        one = Formats(self._hardware.bits).one
        return self._rng.integers(-one, one, (steps, 1), np.int32)

    def lane_test(
        self, model: Model, cells: Sequence[int], state: Codes, codes: Codes, *, tolerant: bool
    ) -> LaneRun | None:
        """Run a model on these cells of one bank, with the other lanes masked. None if it does not load."""
        device, lanes = self._device, self._hardware.lanes
        masked = frozenset(range(lanes)) - {cells[0] % lanes}
        if not self._install(model, cells[: model.neurons], masked):
            return None
        device.run(state, codes[:1], stream=False)  # flushes the last lane's products out of the pipeline
        device.driver.clear_alarms()
        block = device.run(state, codes, other=self._marker, stream=False)
        wrong = mismatches(model, codes, state, block.trace)
        return LaneRun(bool(wrong.any()), first_symptom(model, wrong, block, tolerant))

    def mark(self, cells: Collection[int]) -> None:
        """Put a marker into cells that no row will write."""
        word = encode(self._hardware, Column.RAW, np.array([self._marker]))
        for cell in cells:
            for row in (cell, cell + self._hardware.cells):
                self._device.driver.write(Column.RAW, row, word)

    def overwritten(self, cells: Collection[int]) -> bool:
        """Whether a marked cell has lost its marker. Setting a state clears the one in the current buffer."""
        values = self._device.driver.read(Column.STATE, 0, 2 * self._hardware.cells).reshape(2, -1)
        changed = np.bitwise_count(values[:, list(cells)] ^ self._marker)
        return bool((changed > _OWN_BITS).all(axis=0).any())

    def avoid(self, cells: Collection[int]) -> None:
        """Keep the constant, the input and the output of later tests out of these cells."""
        self._placement = self._placement.retired(set(cells))

    def _hold_trial(self, cells: Collection[int]) -> tuple[dict[int, str], set[int]]:
        """With a leak of zero a neuron must keep its state, whatever the lanes, the sum and tanh come to.

        Rows get their cells at random, so a fault that follows a program word or a moment in the step does
        not stay with one cell. Gives a diagnosis for each cell that failed, and the cells that were written.
        """
        device, order = self._device, self._rng.permutation(list(cells)).tolist()
        if not self._install(_holding_model(len(order), self._hardware.bits), order):
            return {}, set()
        pattern = Formats(self._hardware.bits).one // 7
        traces, wrongs = zip(*(self._hold(order, value) for value in (pattern, ~pattern)), strict=True)
        trace, wrong = np.concatenate(traces), np.concatenate(wrongs).any(axis=0)
        # A cell that no write reaches is the fault of the shared write port.
        unwritten = np.any([each[0] == self._marker for each in traces], axis=0)

        failed = {}
        for row in np.flatnonzero(wrong & ~unwritten):
            values = len(np.unique(trace[:, row]))
            # One that wanders never returns to a value; one with a bad bit has a few to choose from.
            kind = "dead" if values == 1 else "byzantine" if values > _HOLD_STEPS else "intermittent"
            failed[order[row]] = kind
        # A check bit, or a bit that ECC corrects, shows only in the alarms.
        place = device.driver.health().place
        if place and place[0] == Column.STATE:
            failed.setdefault(place[1], "intermittent")
        return failed, {order[row] for row in np.flatnonzero(~unwritten)}

    def _hold(self, cells: Sequence[int], value: int) -> tuple[Codes, Flags]:
        """The states of a holding model that starts at `value`, and where they changed."""
        device = self._device
        state = np.full(len(cells) + 1, value, np.int32)
        # A value that was damaged on its way in is no evidence against the cell.
        device.set_state(state, 0, other=self._marker)
        start = signed(device.driver.read(Column.STATE, 0, max(cells) + 1), self._hardware.bits)[cells]
        codes = np.zeros((_HOLD_STEPS, 1), np.int32)
        trace = device.run(state, codes, other=self._marker, stream=False).trace[:, :-1]
        return trace, trace != np.vstack([start, trace[:-1]])

    def _install(self, model: Model, cells: Sequence[int], masked: frozenset[int] = frozenset()) -> bool:
        """Load a test model, stepping round faulty program words. False if the device cannot hold it."""
        known = self._placement
        wanted = replace(
            known,
            cells=tuple(cells),
            bad_cells=known.bad_cells.difference(cells),
            bad_lanes=known.bad_lanes | masked,
        )
        try:
            placement = self._installer.install(replace(Context.start(model), placement=wanted)).placement
        except (SharedFault, DoesNotFit):
            return False
        self._placement = replace(known, bad_words=placement.bad_words, bad_entries=placement.bad_entries)
        return placement.bad_lanes == wanted.bad_lanes


@cache
def _holding_model(neurons: int, bits: int) -> Model:
    return replace(random_model(0, neurons=neurons, terms=1, bits=bits), leak=0)


@cache
def _lane_model(neurons: int, bits: int) -> Model:
    model = random_model(0, neurons=neurons, terms=_LANE_TERMS, bits=bits)
    return replace(model, leak=1 << model.formats.leak_frac)
