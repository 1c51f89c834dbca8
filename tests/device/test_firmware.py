"""What only the firmware has: checksums, other builds, safety under sanitizers, and its QEMU emulator."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

import hwres
from hwres.compiler.image import compile_model
from hwres.device.transports.qemu import _await_answer, firmware_hardware, qemu
from hwres.device.transports.serial_port import SerialPort
from hwres.device.transports.software import SoftwareDevice
from hwres.errors import BadInput, ToolchainNotFound
from hwres.model import golden
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Alarm, Column, Config, Info, Injector, Link, Op, Status
from hwres.toolchain.firmware import UartPins, host_port
from hwres.training.synthetic import random_model
from tests.device import fuzz
from tests.device.benches import END, SANITIZERS, Frame, opened, packed, request, served

MODEL = random_model(3, neurons=10)


@pytest.mark.parametrize(
    ("column", "bits"), [(Column.CONFIG, 0b11), (Column.PROGRAM, 0b101), (Column.TERMS + 1, 0b101)]
)
def test_checksums_catch_the_double_flips_that_parity_misses(column, bits, need_tool):
    need_tool("cc")
    with opened("host-detect") as bench:
        image = compile_model(MODEL, bench.hardware)
        bench.start(image)
        bench.write(Column.INJECTOR, Injector.KEY, [Link.KEY])
        bench.write(Column.FAULTS, 0, [0] * bench.hardware.cells)
        bench.write(column, Config.LEAK, [image.memory[column, Config.LEAK] ^ bits], Op.INJECT)
        assert bench.step(0, [5])[0].alarms == Alarm.MEMORY | Alarm.UNCORRECTED
        assert bench.read(Column.INFO, Info.ALARM_COLUMN, 2) == [column, 0xFFFF]


def test_words_that_the_program_does_not_use_raise_no_alarm(need_tool):
    need_tool("cc")
    with opened("host-detect") as bench:
        image = compile_model(MODEL, bench.hardware)
        bench.start(image)
        bench.write(Column.FAULTS, 0, [0] * bench.hardware.cells)
        bench.write(Column.INJECTOR, Injector.KEY, [Link.KEY])
        bench.write(Column.TERMS, image.words, [1], Op.INJECT)
        assert [(frame.status, frame.alarms) for frame in bench.step(0, [5])] == [(Status.OK, 0)]


@pytest.mark.parametrize(
    "hardware",
    [Hardware(bits=12, lanes=2, depth=32, injector=False), Hardware(bits=18, lanes=16, depth=1024)],
    ids=["12-bit", "18-bit"],
)
def test_other_widths_and_sizes_match_the_golden_model(hardware, need_tool):
    need_tool("cc")
    with opened("host", hardware) as bench:
        for seed in range(4):
            model = random_model(
                seed, inputs=2, outputs=2, bits=hardware.bits, feedback="free", extreme=seed > 0
            )
            top = 1 << (hardware.bits - 1)
            codes = np.random.default_rng(seed).integers(-top, top, (50, 2)).astype(np.int32)
            bench.start(compile_model(model, hardware))
            frames = bench.step(0, codes, model.neurons, size=3)
            wanted = np.roll(golden.run(model, codes) % (2 * top), 2, axis=1)
            assert [frame.words(3) for frame in frames] == wanted.tolist()
            assert not any(frame.alarms for frame in frames)


@pytest.mark.parametrize(
    "hardware", [Hardware(), Hardware(bits=18, lanes=16, depth=1024)], ids=["16-bit", "18-bit"]
)
def test_no_request_and_no_memory_contents_upset_the_sanitizers(hardware, need_tool):
    need_tool("cc")
    rng, requests = np.random.default_rng(7), []
    columns = [*range(hardware.model_columns + 1), *Column, 255]
    for _ in range(400):
        fields = rng.choice(columns), int(rng.integers(1 << 16))
        stop, payload = (fields[1] + int(rng.integers(40))) % 65536, rng.bytes(int(rng.integers(200)))
        op = rng.choice([Op.READ, Op.WRITE, Op.WRITE, Op.INJECT, Op.SEEK, 0])
        config = rng.integers(1 << 17, size=8)
        config[[Config.INPUT_LAST, Config.OUTPUT_LAST]] %= 4
        requests += [
            fuzz.noise(rng, hardware.buffer) + END,
            request(op, *fields, stop, payload, size=int(rng.integers(6))),
            # Run whatever memory now holds, which began as noise, with the injector's table in force.
            request(Op.WRITE, Column.CONFIG, 0, 0, packed(config, 3), size=3),
            request(Op.WRITE, Column.INJECTOR, 0, 0, packed([Link.KEY, rng.integers(1 << 16)])),
            request(Op.COMMIT, 0, 0, 0, bytes(4)) + request(Op.SEEK, 0, 0),
            request(
                Op.RUN if rng.integers(4) == 0 else Op.STEP,
                rng.choice(columns),
                0,
                5,
                payload,
                size=4,
                number=2,
            ),
        ]
    requests.append(request(Op.READ, Column.INFO, 0, 1))
    done = subprocess.run(
        [host_port(hardware.parameters, SANITIZERS)],
        input=b"".join(requests),
        capture_output=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    frames = [Frame.parse(raw) for raw in done.stdout.split(END)[:-1]]
    assert sum(frame.number == 2 and frame.status == Status.OK for frame in frames) > 1500
    assert frames[-1].payload == b"HW"


def test_the_firmware_has_no_error_correction():
    with pytest.raises(BadInput, match="not correct"):
        firmware_hardware(protection="correct")


def test_a_missing_qemu_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolchainNotFound, match="qemu-system-arm is not on PATH"), qemu():
        pass


def test_a_slow_starter_is_handed_over_with_no_greeting_left_to_answer():
    class Slow(SoftwareDevice):
        """Answers its first greeting only when a later one with the same number has been sent."""

        delays = iter((0.9, 0.1))

        def write(self, data):
            time.sleep(next(self.delays, 0))
            super().write(data)

    with served(Slow(Hardware())) as port:
        _await_answer(port)
        with closing(SerialPort(port, silence=0.4)) as link:
            assert link.read(100) == b""


def test_emulate_refuses_options_that_the_firmware_lacks(cli):
    done = cli("emulate", "--backend", "firmware", "--noise", 0.1)
    assert (done.code, done.stdout) == (2, "")


@pytest.fixture
def emulator(need_tool):
    need_tool("qemu-system-arm")
    command = [sys.executable, "-m", "hwres", "emulate", "--backend", "firmware"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_a_trained_model_is_pruned_and_retrained_through_emulates_port(emulator):
    from hwres.data.tasks import task

    process, port = emulator
    u, y = task("henon", 800)
    model = hwres.train(u[:600], y[:600])
    with hwres.connect(port) as device:
        assert device.hardware == firmware_hardware()
        device.inject("low:neuron:17@60")
        result = hwres.Controller(device, model, recovery="prune").run(u[600:])
    assert (result.pruned, result.valid.all(), result.checked.all()) == ([17], True, True)
    assert np.array_equal(result.predictions[:60], model.predict(u[600:])[:60])
    assert np.array_equal(result.predictions[60:], model.pruned([17]).predict(u[600:])[60:])
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 0


def test_qemu_does_not_outlive_a_killed_emulate(emulator):
    process, port = emulator
    held = os.open(port, os.O_RDWR | os.O_NOCTTY)
    try:
        process.kill()
        watch = select.poll()
        watch.register(held, select.POLLHUP)
        assert watch.poll(30_000), "the port still has QEMU on its other end"
    finally:
        os.close(held)


@pytest.mark.parametrize("pins", [("PA2", "PA3"), ("PB10", "PB11"), ("PC6", "PC7")], ids="-".join)
def test_the_firmware_answers_on_the_usart_that_its_pins_belong_to(pins, need_tool):
    need_tool("qemu-system-arm")
    with qemu(pins=UartPins(*pins)) as emulator, hwres.connect(emulator.port) as device:
        assert device.hardware == firmware_hardware()


def test_a_board_record_chooses_the_pins_and_refuses_others_than_a_usarts(cli, tmp_path):
    built = [cli("build", "--board", name, "--json").json for name in ("stm32f405", "feather_f405")]
    assert [each["board"] for each in built] == ["stm32f405", "feather_f405"]
    assert built[0]["sha256"] != built[1]["sha256"]
    (tmp_path / "mine.toml").write_text('name = "x"\nfamily = "stm32"\npins = { tx = "PB7", rx = "PB6" }')
    done = cli("build", "--board", tmp_path / "mine.toml")
    assert done.code == 2
    assert "no USART has TX on 'PB7'" in done.stderr
