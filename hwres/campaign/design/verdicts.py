"""What a fault did to a design's outputs: as the monitor finds it, and as Verilator's traces show it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from hwres.campaign.design.description import ACTIVE_LOW, UserDesign
from hwres.netlist import circuit as tables
from hwres.netlist.circuit import HIGH, columns
from hwres.netlist.effects import Injection
from hwres.netlist.kernels import NEVER
from hwres.netlist.monitor import Monitor
from hwres.netlist.reference import SerialRun
from hwres.netlist.simulator import Findings

_LATER_THAN_ANY = np.iinfo(np.int64).max


class OutputFlag(IntEnum):
    """The monitor's flags. One more for each alarm follows these."""

    WRONG = 0  # a marked value differs, or is marked when the fault-free run's is not
    MISSED = 1  # the fault-free run marks a value, and this one does not
    RESUMED = 2  # a value is marked after one was missed


def monitor_for(design: UserDesign) -> Monitor:
    """It drops a fault once a wrong value has come, and an alarm too if the design has any."""
    outputs = design.circuit.outputs
    monitor = Monitor(design.circuit)

    def active(signal: str) -> list[int]:
        nets = outputs[signal.removeprefix(ACTIVE_LOW)]
        return [monitor.gate(tables.NOT, net) if signal.startswith(ACTIVE_LOW) else net for net in nets]

    valid = active(design.valid)[0] if design.valid else HIGH
    expected = monitor.fault_free(valid)
    compared = [valid, *(net for name in design.outputs for net in outputs[name])]
    differs = monitor.any(monitor.gate(tables.XOR, net, monitor.fault_free(net)) for net in compared)
    wrong = monitor.flag(monitor.gate(tables.AND, valid, differs))
    missed = monitor.flag(monitor.gate(tables.AND_NOT, expected, valid))
    monitor.flag(monitor.gate(tables.AND, valid, missed))
    alarms = [
        monitor.flag(monitor.any(monitor.gate(tables.AND_NOT, net, monitor.fault_free(net)) for net in nets))
        for nets in map(active, design.alarms)
    ]
    monitor.done = monitor.gate(tables.AND, wrong, monitor.any(alarms)) if alarms else wrong
    return monitor


def serial_findings(design: UserDesign, injection: Injection, run: SerialRun, sound: SerialRun) -> Findings:
    """What the monitor should have found, from the whole traces of a faulty and a fault-free run."""
    places = columns(design.circuit.outputs)
    differs = np.zeros(len(run.trace), bool)
    for name in design.outputs:
        differs |= (run.trace != sound.trace)[:, places[name]].any(axis=1)
    valid = expected = np.ones(len(run.trace), bool)
    if design.valid:
        valid, expected = (design.is_active(each.trace, design.valid)[:, 0] == 1 for each in (run, sound))
    missed = expected & ~valid
    symptoms: list[Any] = [valid & (differs | ~expected), missed, valid & (np.cumsum(missed) > 0)]
    for alarm in design.alarms:
        symptoms.append(
            (design.is_active(run.trace, alarm) > design.is_active(sound.trace, alarm)).any(axis=1)
        )
    first = [int(each.argmax()) if each.any() else NEVER for each in symptoms]
    return Findings(np.array([first]), np.array([injection.is_permanent or run.state != sound.state]))


def verdicts(findings: Findings, cycles: Sequence[int], kinds: Sequence[str]) -> dict[str, Any]:
    """The columns of the result format, for faults that began in `cycles`. Masked entries are null."""
    first = np.where(findings.first_raised == NEVER, _LATER_THAN_ANY, findings.first_raised)
    wrong, missed, resumed = (first[:, symptom] != _LATER_THAN_ANY for symptom in OutputFlag)
    alarm_cycles = first[:, len(OutputFlag) :]
    first_alarm = alarm_cycles.min(axis=1, initial=_LATER_THAN_ANY)
    alarm = first_alarm != _LATER_THAN_ANY
    remains = findings.remains | (np.array(kinds) == "intermittent")
    failed = wrong | missed
    hang = missed & ~wrong & ~resumed & remains
    latency = np.ma.masked_where(~alarm, first_alarm - np.array(cycles))
    rose_first = (alarm_cycles == first_alarm[:, None]) & alarm[:, None]
    never = np.zeros(len(alarm), bool)
    unmeasured = [None] * len(alarm)
    return {
        "outcome": np.select([hang, failed], ["hang", "corrupt"], "masked"),
        "alarm": alarm,
        "max_error": unmeasured,
        "latency": latency,
        "latency_cycles": latency,
        "alarms": rose_first @ (1 << np.arange(alarm_cycles.shape[1])),
        "rejected": never,
        "lost": unmeasured,
        "wrong": wrong,
        "escaped": first[:, OutputFlag.WRONG] < first_alarm,
        "silent": failed & ~alarm,
        "corrected": never,
        "latent": ~failed & remains,
    }
