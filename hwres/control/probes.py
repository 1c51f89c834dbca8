"""Experiments that tell faults apart. Each leaves the device's state, and perhaps its model, changed."""

from dataclasses import dataclass, field, replace

import numpy as np

from hwres.arrays import Codes, Flags
from hwres.compiler.image import Image, compile_model
from hwres.compiler.placement import NOWHERE, Placement
from hwres.control.context import Context
from hwres.control.detection import Symptom, first_symptom, mismatches
from hwres.device.device import Device
from hwres.protocol.table import Column
from hwres.training.synthetic import random_model

_RERUNS = 4  # each swaps the buffers
_HOLD_STEPS = 12
_LANE_STEPS = 64
_LANE_NEURONS = 24
_WHOLE_BANK = 4  # cells; fewer that all fail are no evidence against their lane


@dataclass(frozen=True)
class Findings:
    cells: dict[int, str] = field(default_factory=dict)  # a diagnosis for each faulty cell
    lanes: frozenset[int] = frozenset()
    shared: bool = False


def rerun(device: Device, context: Context, code: Codes) -> Symptom | None:
    """Run the failed step again from the last verified state, on both buffers."""
    for _ in range(_RERUNS):
        block = device.run(context.state, code[None], stream=False)
        wrong = mismatches(context.model, code[None], context.state, block.trace)
        if symptom := first_symptom(context.model, wrong, block, context.tolerant):
            return symptom
    return None


def examine_cells(device: Device, image: Image) -> Findings:
    """Find the cells that fail whatever is computed for them. A cell must fail twice: upsets do not."""
    lanes = image.hardware.lanes
    first = _pattern_test(device, image)
    faulty: dict[int, str] = {}
    if first:
        again = _pattern_test(device, image)
        faulty = {cell: what for cell, what in first.items() if cell in again}

    holding = compile_model(replace(image.model, leak=0), image.hardware, image.placement)
    first, unwritten = _hold_test(device, holding)
    if first:
        again, still = _hold_test(device, holding)
        unwritten &= still
        if 0 in again and 0 not in faulty and _stray_writes(device, holding):
            return Findings(shared=True)
        faulty = {cell: what for cell, what in first.items() if cell in again} | faulty

    occupied = image.cells[image.cells != NOWHERE]
    banks = [set(occupied[occupied % lanes == lane].tolist()) for lane in range(lanes)]
    whole = {lane for lane, bank in enumerate(banks) if len(bank) >= _WHOLE_BANK and bank <= faulty.keys()}
    if unwritten or (len(occupied) > 1 and set(occupied.tolist()) <= faulty.keys()):
        return Findings(shared=True)
    return Findings(
        {cell: what for cell, what in faulty.items() if cell % lanes not in whole}, frozenset(whole)
    )


def examine_lanes(device: Device, image: Image, rounds: int) -> Findings:
    """Run known vectors on one lane at a time. A fault in a product's low bits needs many to show."""
    lanes = image.placement.lanes(image.hardware)
    probes = {lane: _lane_image(image, lane) for lane in lanes}
    neurons: dict[int, set[int]] = {lane: set() for lane in lanes}
    steps = dict.fromkeys(lanes, 0)
    rng, one = np.random.default_rng(0), image.model.formats.one
    for _ in range(rounds):
        codes = rng.integers(-one, one, (_LANE_STEPS, 1), np.int32)
        for lane, probe in probes.items():
            wrong = _lane_errors(device, probe, codes)
            if wrong.any():
                # Only neurons that fail again count: an upset would not pick the same ones twice.
                wrong &= _lane_errors(device, probe, codes).any(axis=0)
                neurons[lane] |= set(np.flatnonzero(wrong.any(axis=0)).tolist())
                steps[lane] += int(wrong.any(axis=1).sum())
        # One bad cell spoils only one neuron.
        if faulty := frozenset(lane for lane in lanes if len(neurons[lane]) > 1 and steps[lane] > 1):
            return Findings(shared=True) if len(faulty) == len(lanes) else Findings(lanes=faulty)
    return Findings()


def _loaded(device: Device, image: Image) -> bool:
    """Load an image, allowing for one upset or for stuck words that it does not use."""
    if device.load(image):
        return True
    device.corrupted()
    return device.load(image)


def _pattern_test(device: Device, image: Image) -> dict[int, str]:
    """Write all zeros and all ones, check bits too, to both buffers of each cell, and read them back."""
    hardware, driver = image.hardware, device.driver
    ones = (1 << hardware.code_bits(Column.RAW)) - 1
    sound = set(image.cells.tolist()) | set(image.common_cells)
    faulty = {}
    for span in (range(image.reported), image.common_cells):
        errors = np.zeros((2, len(span)), np.int64)
        for number, pattern in enumerate((0, ones)):
            for first in (span.start, span.start + hardware.cells):
                driver.write(Column.RAW, first, np.full(len(span), pattern))
                errors[number] |= driver.read(Column.RAW, first, len(span)) ^ pattern
        for at in np.flatnonzero(errors.any(axis=0)):
            if span[at] in sound and span[at] % hardware.lanes not in image.placement.bad_lanes:
                # A stuck bit is right for one of the patterns.
                faulty[span[at]] = "intermittent" if errors[0, at] & errors[1, at] else "stuck-bit"
    return faulty


def _hold_test(device: Device, image: Image) -> tuple[dict[int, str], bool]:
    """With a leak of zero a neuron must keep its state, whatever the lanes, the sum and tanh come to.

    Also says whether some cell was not written at all, which is the fault of the shared write port.
    """
    if not _loaded(device, image):
        return {}, False
    model = image.model
    marker, pattern = model.formats.one // 7, model.formats.one // 3
    codes = np.zeros((_HOLD_STEPS, model.inputs), np.int32)
    traces, wrongs = [], []
    device.driver.clear_alarms()
    for value in (pattern, ~pattern):
        state = np.full(model.neurons + model.outputs, value, np.int32)
        traces.append(device.run(state, codes, other=marker, stream=False).trace)
        wrongs.append(mismatches(model, codes, state, traces[-1]))
    trace, wrong = np.concatenate(traces), np.concatenate(wrongs)[:, : model.neurons]

    faulty = {}
    for neuron in np.flatnonzero(wrong.any(axis=0)):
        values = len(np.unique(trace[:, neuron]))
        # One that wanders never returns to a value; one with a bad bit has a few to choose from.
        what = "dead" if values == 1 else "byzantine" if values > _HOLD_STEPS else "intermittent"
        faulty[int(image.cells[neuron])] = what
    # A bit that the chip corrects, or a check bit, shows only in the alarms.
    place = device.driver.health().place
    if place and place[0] == Column.STATE and place[1] not in image.placement.bad_cells:
        faulty.setdefault(place[1], "intermittent")
    unwritten = (traces[0][0] == marker) & (traces[1][0] == marker)
    if faulty and not device.commit():  # the program was upset on the way
        return {}, False
    return faulty, bool(unwritten[: model.neurons].any())


def _stray_writes(device: Device, image: Image) -> bool:
    """Whether cell 0 changes when no row writes it. Words that end no row name that cell."""
    model, hardware, cells = image.model, image.hardware, np.array(image.placement.cells)
    if model.neurons == 1:
        return False
    placement = replace(image.placement, cells=tuple(np.where(cells == 0, NOWHERE, cells).tolist()))
    if not _loaded(
        device, compile_model(replace(model, alive=model.alive & (cells != 0)), hardware, placement)
    ):
        return False
    marker = model.formats.one // 7
    state = np.zeros(model.neurons + model.outputs, np.int32)
    device.run(state, np.zeros((1, model.inputs), np.int32), other=marker, stream=False)
    return int(device.driver.read(Column.STATE, 0, 1)[0]) != marker


def _lane_errors(device: Device, probe: Image, codes: Codes) -> Flags:
    state = np.zeros(probe.model.neurons + 1, np.int32)
    if _loaded(device, probe):
        wrong = mismatches(probe.model, codes, state, device.run(state, codes, other=0, stream=False).trace)
        if not wrong.any() or device.commit():  # else a weight was upset on the way
            return wrong
    return np.zeros((len(codes), len(state)), np.bool_)


def _lane_image(image: Image, lane: int) -> Image:
    """A random model that uses no lane but this one."""
    hardware, placement = image.hardware, image.placement
    others = frozenset(range(hardware.lanes)) - {lane}
    empty = Placement((NOWHERE,), placement.bad_cells, placement.bad_words, others, placement.bad_entries)
    smallest = random_model(0, neurons=1, bits=hardware.bits)
    room = (hardware.words - len(placement.bad_words) - 4) // 12
    cells = empty.free_cells(smallest, hardware)[: min(_LANE_NEURONS, room)]
    model = random_model(lane, neurons=len(cells), terms=8, bits=hardware.bits)
    model = replace(model, leak=1 << model.formats.leak_frac)
    return compile_model(model, hardware, replace(empty, cells=tuple(cells)))
