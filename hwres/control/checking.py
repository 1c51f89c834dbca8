"""The ways to run and check rows: every state, outputs and a sample of states, or only watching."""

from dataclasses import dataclass, replace

import numpy as np

from hwres.arrays import Codes, Flags
from hwres.control.context import Context
from hwres.control.detection import Symptom, first_symptom, mismatches, stuck_at_minus_one
from hwres.device.device import Block, Device
from hwres.model import golden

CHECKS = ("all", "audit")


@dataclass(frozen=True)
class Attempt:
    """The rows that passed, and what stopped the next one."""

    context: Context  # after them
    trace: Codes
    checked: Flags
    symptom: Symptom | None = None
    in_step: bool = False  # the device is ready for the next row as it stands
    valid: int | None = None  # how many of the rows can be trusted, if not all


def check_all(device: Device, context: Context, codes: Codes, detector: str) -> Attempt:
    model, (block, wrong) = context.model, _step(device, context, codes, detector)
    symptom = first_symptom(model, wrong, block, context.tolerant)
    trace = block.trace[: symptom.row if symptom else None]
    checked = np.full(len(trace), detector == "golden")
    after = context.advanced(codes[: len(trace)], trace)
    return Attempt(after, trace, checked, symptom, not symptom and not block.lost)


def check_audit(device: Device, context: Context, codes: Codes, period: int) -> Attempt:
    """Stream outputs and alarms, and states only for the last row of each period.

    The golden model runs on from the last row that passed. That is sound only because every difference is
    repaired to the bit at once: after an unrepaired upset, a device never rejoins the golden trajectory.
    """
    model, quiet = context.model, period - 1 - context.position % period
    block = device.step(codes[: quiet or 1], states=not quiet)
    true = golden.run(model, codes[: len(block.trace)], context.state)
    wrong = true != block.trace
    if quiet:
        wrong[:, : model.neurons] = False
    symptom = first_symptom(model, wrong, block, context.tolerant)
    rows = symptom.row if symptom else len(true)
    after = context.advanced(codes[:rows], true[:rows])
    return Attempt(
        after, block.trace[:rows], np.full(rows, not quiet), symptom, not symptom and not block.lost
    )


def watch(device: Device, context: Context, codes: Codes, detector: str) -> Attempt:
    """Accept every row. The symptom has the first wrong row, and every neuron that was wrong in any."""
    model, (block, wrong) = context.model, _step(device, context, codes, detector)
    if symptom := first_symptom(model, wrong, block, tolerant=True):
        symptom = replace(symptom, neurons=np.flatnonzero(wrong[:, : model.neurons].any(axis=0)).tolist())
    after = context.advanced(codes[: len(block.trace)], block.trace)
    valid = 0 if not context.intact else symptom.row if symptom else None
    checked = np.full(len(block.trace), detector == "golden")
    return Attempt(replace(after, intact=valid is None), block.trace, checked, symptom, not block.lost, valid)


def _step(device: Device, context: Context, codes: Codes, detector: str) -> tuple[Block, Flags]:
    block = device.step(codes)
    if detector == "golden":
        return block, mismatches(context.model, codes, context.state, block.trace)
    return replace(block, alarms=np.zeros_like(block.alarms)), stuck_at_minus_one(context.model, block.trace)
