"""The bring-up test of a board, through the protocol alone: link, memories, arithmetic, injector, repair.

It overwrites the device's memories, and leaves the injector disarmed and no model committed.
"""

import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from hwres.compiler.image import TANH_ROWS, compile_model
from hwres.control.controller import Controller
from hwres.errors import CheckFailed, DeviceFailed
from hwres.faults.device import FaultyDevice
from hwres.model import golden
from hwres.model.model import Model
from hwres.protocol import framing
from hwres.protocol.table import Alarm, Column, Config, Info, Op, Status
from hwres.protocol.transport import NoAnswer
from hwres.toolchain.cocotb import BenchOutcome
from hwres.training.synthetic import random_model
from hwres.verify.lockstep import Rng, case_for, compare, own_case, random_case, run_case, run_exactly
from hwres.verify.results import Progress, Report, chosen

_SUITE = "device"
_STEPS = 64
_FAULT_STEP = 8
_FLIPPED_BIT = 3
_ECHOES = 16


class _Skipped(Exception):
    pass


def bring_up(
    device: FaultyDevice,
    model: Model | None = None,
    *,
    seed: int = 0,
    keywords: str = "",
    advance: Progress = lambda *_, **__: None,
) -> Report:
    """Each check stands alone, so the first to fail names the most basic cause."""
    checks: dict[str, Callable[[FaultyDevice, Rng], int]] = {
        "link": _link,
        "memories": _memories,
        "bit_exact_run": _random_models,
        **({"your_model": partial(_own_model, model)} if model else {}),
        "injection": _injection,
        "repair": _repair,
    }
    wanted = chosen([f"{_SUITE}.{name}" for name in checks], keywords)
    if model:
        device.prepare(model)
    advance(0, total=len(wanted))
    driver = device.driver
    outcomes = []
    states = 0
    try:
        for name in (name for name in checks if f"{_SUITE}.{name}" in wanted):
            outcome = BenchOutcome(_SUITE, name, "passed")
            began = time.monotonic()
            try:
                # A device of its own for each check, so that none inherits another's faults.
                rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
                states += checks[name](FaultyDevice(driver.transport), rng)
            except _Skipped as reason:
                outcome = replace(outcome, status="skipped", message=str(reason))
            except CheckFailed as error:
                outcome = replace(outcome, status="failed", message=str(error))
                with suppress(DeviceFailed):
                    if isinstance(error, NoAnswer):
                        driver.transport.reset()
            outcomes.append(replace(outcome, seconds=time.monotonic() - began))
            advance(1)
    finally:
        device.forget()
        with suppress(DeviceFailed):
            driver.disarm_injector()
            driver.write(Column.CONFIG, Config.START, [0])
            driver.clear_alarms()
    return Report(outcomes, states)


def _require(holds: object, message: str) -> None:
    if not holds:
        raise CheckFailed(message)


def _link(device: FaultyDevice, rng: Rng) -> int:
    """Long frames with every byte value cross undamaged, and a damaged one is refused."""
    driver = device.driver
    for _ in range(_ECHOES):
        driver.write(Column.STATE, 0, rng.permutation(256) * 0x101)
        driver.read(Column.STATE, 0, 256)
    _require(
        not driver.damaged,
        f"the link damaged {driver.damaged} exchanges; check the cable and the clock, or lower the baud rate",
    )
    request = bytearray(framing.request(Op.READ, 0, Column.INFO, 0, len(Info), 2))
    request[3] ^= 1
    driver.transport.write(bytes(request))
    reply = b""
    while not reply.endswith(framing.END) and len(reply) < 256 and (more := driver.transport.read(256)):
        reply += more
    payload, _, _, status, _ = framing.reply(reply.strip(framing.END)) or (None,) * 5
    refused = (payload, status) == (b"", Status.BAD_FRAME)
    _require(refused, "a request with a wrong CRC was not answered with BAD_FRAME")
    return 0


def _memories(device: FaultyDevice, rng: Rng) -> int:
    """Every bit holds a 0 and a 1. All is written before any is read, which shows up a wrong address too."""
    driver = device.driver
    hardware = device.hardware
    driver.disarm_injector()
    rows = {Column.TANH.value: TANH_ROWS, Column.RAW.value: 2 * hardware.cells}
    rows |= dict.fromkeys(range(Column.PROGRAM, hardware.model_columns), hardware.words)
    ones = {column: (1 << hardware.code_bits(column)) - 1 for column in rows}
    words = {column: rng.integers(ones[column] + 1, size=count) for column, count in rows.items()}
    for _ in range(2):
        for column in rows:
            words[column] ^= ones[column]
            driver.write(column, 0, words[column])
        for column, written in words.items():
            read = driver.read(column, 0, len(written))
            if len(wrong := np.flatnonzero(read != written)):
                row = wrong[0]
                lane = column - Column.TERMS
                name = f"TERMS of lane {lane}" if 0 <= lane < hardware.lanes else Column(column).name
                raise CheckFailed(
                    f"{name}, row {row}: wrote {written[row]:#x}, read {read[row]:#x}; "
                    f"wrong words there: {len(wrong)} of {len(read)}"
                )
    return 0


def _random_models(device: FaultyDevice, rng: Rng) -> int:
    draw = partial(random_case, rng, device.hardware, _STEPS, neurons=100)
    return sum(run_exactly(device, case) for case in (draw(), draw(extreme=True), draw(pruned=True)))


def _own_model(model: Model, device: FaultyDevice, rng: Rng) -> int:
    return run_exactly(device, own_case(compile_model(model, device.hardware), 4 * _STEPS))


def _model_and_neuron(device: FaultyDevice, rng: Rng) -> tuple[Model, int]:
    hardware = device.hardware
    if not hardware.injector:
        raise _Skipped("this device was built without an injector")
    model = random_model(int(rng.integers(1 << 31)), neurons=min(16, hardware.cells // 2), bits=hardware.bits)
    return model, int(rng.integers(model.neurons))


def _injection(device: FaultyDevice, rng: Rng) -> int:
    """A forced neuron and a flipped weight appear where they were put, and the device notices the flip."""
    model, neuron = _model_and_neuron(device, rng)
    case = case_for(rng, compile_model(model, device.hardware), 2 * _FAULT_STEP)
    device.inject(f"low:neuron:{neuron}@{_FAULT_STEP}")
    trace = run_case(device, case).trace
    expected = golden.expect(model, case.codes, case.state, trace)
    expected[_FAULT_STEP:, neuron] = -model.formats.one - 1
    states = compare(model, expected, trace)

    device.inject(f"flip:win:{neuron}:{_FLIPPED_BIT}@{len(trace)}")
    alarms = Alarm(int(device.step(case.codes[:1]).alarms.sum()))
    protection = device.hardware.protection
    _require(protection == "none" or Alarm.MEMORY in alarms, "a flipped weight raised no MEMORY alarm")
    # At `correct` the step has written the corrected word back.
    place = tuple(case.image.places["win"][neuron, 0].tolist())
    wanted = {} if protection == "correct" else {place: 1 << _FLIPPED_BIT}
    intact = device.commit()
    found = device.corrupted()
    _require(found == wanted, f"after a flip, the wrong bits by column and row are {found}, not {wanted}")
    _require(intact == (not wanted), "COMMIT disagrees with what memory holds after a flip")
    return states


def _repair(device: FaultyDevice, rng: Rng) -> int:
    """The controller finds a broken neuron, prunes it, pushes a new W_out and loses no row."""
    model, neuron = _model_and_neuron(device, rng)
    device.inject(f"byzantine:neuron:{neuron}@{_FAULT_STEP}")
    u = model.training_series("the repair test").u
    result = Controller(device, model, recovery="prune", patience=0).run(u, states=True)
    events = "; ".join(map(str, result.events)) or "nothing was noticed"
    _require(result.pruned == [neuron], f"neuron {neuron} was broken, and {result.pruned} pruned: {events}")
    _require(
        result.valid.all() and result.checked.all(), f"not every row was delivered and checked: {events}"
    )
    return len(result.valid) * model.neurons
