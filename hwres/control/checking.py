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
    """The rows that were accepted, and what stopped the next one."""

    context: Context  # after those rows
    trace: Codes
    checked: Flags
    valid: int  # how many of the rows, from the first, are known to equal the golden model's
    symptom: Symptom | None = None
    in_step: bool = False  # the device is ready for the next row as it stands


def check_all(device: Device, context: Context, codes: Codes, detector: str) -> Attempt:
    """Stream every state, and accept the rows before the first symptom."""
    block, wrong = _step(device, context, codes, detector)
    symptom = first_symptom(context.model, wrong, block, context.tolerant)
    trace = block.trace[: symptom.row if symptom else None]
    verified = detector == "golden" and context.intact
    advance = context.advanced if verified else context.advanced_unverified
    return Attempt(
        context=advance(codes[: len(trace)], trace),
        trace=trace,
        checked=np.full(len(trace), detector == "golden"),
        valid=len(trace) if verified else 0,
        symptom=symptom,
        in_step=not symptom and not block.lost,
    )


def check_audit(device: Device, context: Context, codes: Codes, period: int) -> Attempt:
    """Stream outputs and alarms, and states only for the last row of each period.

    The golden model runs on from the last row that passed. That is sound only because every difference is
    repaired to the bit at once: after an unrepaired upset, a device seldom rejoins the golden trajectory.
    """
    model = context.model
    rows_before_audit = period - 1 - context.position % period
    audited = rows_before_audit == 0
    block = device.step(codes[: 1 if audited else rows_before_audit], states=audited)
    expected = golden.run(model, codes[: len(block.trace)], context.state)
    wrong = expected != block.trace
    if not audited:
        wrong[:, : model.neurons] = False
    symptom = first_symptom(model, wrong, block, context.tolerant)
    rows = symptom.row if symptom else len(expected)
    return Attempt(
        context=context.advanced(codes[:rows], expected[:rows]),
        trace=block.trace[:rows],
        checked=np.full(rows, audited),
        valid=rows if context.intact else 0,
        symptom=symptom,
        in_step=not symptom and not block.lost,
    )


def watch(device: Device, context: Context, codes: Codes, detector: str) -> Attempt:
    """Accept every row. The symptom has the first wrong row, and every neuron that was wrong in any."""
    block, wrong = _step(device, context, codes, detector)
    rows = len(block.trace)
    symptom = first_symptom(context.model, wrong, block, tolerant=True)
    if symptom:
        wrong_neurons = np.flatnonzero(wrong[:, : context.model.neurons].any(axis=0))
        symptom = replace(symptom, neurons=wrong_neurons.tolist())
    valid = 0
    if detector == "golden" and context.intact:
        valid = symptom.row if symptom else rows
    advance = context.advanced if valid == rows else context.advanced_unverified
    return Attempt(
        context=advance(codes[:rows], block.trace),
        trace=block.trace,
        checked=np.full(rows, detector == "golden"),
        valid=valid,
        symptom=symptom,
        in_step=not block.lost,
    )


def _step(device: Device, context: Context, codes: Codes, detector: str) -> tuple[Block, Flags]:
    """Run the rows, and mark the values that the detector finds wrong. The minus-one rule ignores alarms."""
    block = device.step(codes)
    if detector == "golden":
        return block, mismatches(context.model, codes, context.state, block.trace)
    return replace(block, alarms=np.zeros_like(block.alarms)), stuck_at_minus_one(context.model, block.trace)
