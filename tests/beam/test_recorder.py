"""The facility recorder: on upsets that the test places itself, and on a board in a known beam."""

import math
from datetime import UTC

import pytest

import hwres
from hwres.beam.analysis import analyse
from hwres.beam.recorder import Recorder, scanned_bits
from hwres.beam.runs import BeamRun
from hwres.device.bits import BitFault
from hwres.device.transports.noise import NoisyLink
from hwres.faults.device import FaultyDevice
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Column, Op
from hwres.records.beam import open_log, read_log


class Cable(NoisyLink):
    """Notes what is asked for, and can fall silent."""

    def __init__(self, inner):
        super().__init__(inner, 0.0)
        self.requests, self.mute, self.needs_power = set(), False, False

    def write(self, data):
        self.requests.add((data[1] & 15, data[3]))
        if not self.mute:
            super().write(data)

    def reset(self):
        self.mute &= self.needs_power
        super().reset()


@pytest.fixture
def record(job, node, tmp_path):
    """Calls `deed(simulator, device)` once the recorder is ready, and stops at the second scan after that."""

    def run(deed, protection="detect", on_entry=lambda entry, cable: None):
        simulator = node(protection)
        device = FaultyDevice(cable := Cable(simulator))

        def show(entry):
            on_entry(entry, cable)
            if entry.kind == "scan" and recorder.counts["scan"] == 1:
                deed(simulator, device)
            if recorder.counts["scan"] == 2:
                recorder.stop.set()

        recorder = Recorder(device, *job, scan_every=0.05, show=show, clock=lambda: simulator.cycles / 1e6)
        with open_log(tmp_path / "log.jsonl") as log:
            recorder.run(log)
        return list(read_log(tmp_path / "log.jsonl")), cable

    return run


def of(entries, kind):
    return [entry for entry in entries if entry.kind == kind]


def test_a_quiet_run_logs_only_scans_and_injects_nothing(record):
    entries, cable = record(lambda *_: None)
    assert {entry.kind for entry in entries} == {"start", "dead", "scan", "stop"}
    assert Op.RUN in {op for op, _ in cable.requests}
    assert not [op for op, column in cable.requests if op == Op.INJECT or column == Column.FAULTS]
    assert cable.inner.peek(cable.inner.site("u_injector.u_key.a_q")) == 0


@pytest.mark.parametrize("protection", ["none", "detect", "correct"])
def test_each_upset_word_is_logged_once_whether_used_idle_or_corrected(record, protection):
    before = {}

    def deed(simulator, device):
        column, row = device.image.places["win"][3, 0].tolist()
        places = [(column - Column.TERMS, row), (1, 200), (2, 1000)]
        for lane, row in places:
            site = simulator.site(f"g_lane[{lane}].u_lane.u_terms.mem")
            before[f"terms{lane}:{row}"] = simulator.peek(site, row)
            # The one in use comes later, so that it strikes while the workload runs.
            simulator.flip(site, row, 13, simulator.cycles + 30_000 * (len(before) == 1))

    found = of(record(deed, protection)[0], "memory")
    used = next(iter(before))
    expected = [
        (address, word, word ^ 1 << 13, "idle") for address, word in before.items() if address != used
    ]
    if protection == "correct":
        expected.append((used, None, None, "corrected on chip"))
    else:
        expected.append((used, before[used], before[used] ^ 1 << 13, "win:3.0"))
    assert sorted((e.address, e.expected, e.read, e.detail) for e in found) == sorted(expected)
    assert all(entry.time.tzinfo == UTC for entry in found)


def test_a_wrong_state_is_logged_with_the_golden_value_and_its_repair_as_dead_time(record, job):
    entries = record(lambda _, device: device.inject("crash:neuron:5@100"), "none")[0]
    model, u, _ = job
    first = of(entries, "value")[0]
    assert of(entries, "error")[0].step == first.step == 100
    assert (first.address, first.expected, first.read) == ("state:5", model.states(u)[100, 5] & 0xFFFF, 0)
    assert [entry.detail for entry in of(entries, "dead")].count("repair") == 1


def test_adjacent_wrong_words_are_one_burst(record):
    def deed(simulator, _):
        for row in range(600, 620):
            simulator.flip(simulator.site("u_program.mem"), row, 0, 0)

    entries = record(deed)[0]
    assert [(entry.address, entry.detail) for entry in of(entries, "burst")] == [("program:600", "20 words")]
    assert (len(of(entries, "value")), of(entries, "memory")) == (20, [])


def test_a_stuck_bit_is_one_upset(record):
    def deed(simulator, device):
        column, row = device.image.places["win"][3, 0].tolist()
        site = simulator.site(f"g_lane[{column - Column.TERMS}].u_lane.u_terms.mem")
        simulator.inject(site, row, 0, BitFault[f"STUCK{~simulator.peek(site, row) & 1}"])

    assert len(of(record(deed)[0], "memory")) == 1


def test_a_hang_is_logged_once_and_memory_is_not_watched_across_it(record):
    entries = record(lambda _, device: setattr(device.driver.transport, "mute", True))[0]
    assert len(of(entries, "hang")) == 1
    assert "hang" in {entry.detail for entry in of(entries, "dead")}
    assert [entry.seconds > 0 for entry in of(entries, "scan")] == [False, False, True]


def test_recording_goes_on_when_a_dead_board_is_power_cycled(record):
    def power(entry, cable):
        if entry.kind == "event" and "fail" in entry.detail:
            cable.mute = False

    entries = record(
        lambda _, d: vars(d.driver.transport).update(mute=True, needs_power=True), on_entry=power
    )[0]
    assert len(of(entries, "hang")) == 1
    assert (len(of(entries, "scan")), entries[-1].detail) == (3, None)


def test_live_time_is_measured_even_if_a_scan_is_always_due(job, node, tmp_path):
    simulator = node()
    recorder = Recorder(FaultyDevice(simulator), *job, scan_every=1e-6, clock=lambda: simulator.cycles / 1e6)
    with open_log(tmp_path / "log") as log:
        recorder.run(log, seconds=0.3)
    assert recorder.seconds - recorder.dead > (recorder.steps - 128) * 60e-6  # a step takes over 60 cycles


def test_the_bits_scanned_are_those_of_the_rtls_model_memories(node):
    names = ("u_terms.mem", "u_program.mem", "u_tanh.mem")
    sites = [site for site in node("correct").sites if site.name.endswith(names)]
    assert scanned_bits(Hardware(protection="correct")) == sum(site.width * site.words for site in sites)


@pytest.mark.parametrize("protection", ["detect", "correct"])
def test_the_cross_section_of_a_board_in_a_known_beam_is_recovered(job, board, tmp_path, protection):
    sigma, flux, path = 2e-9, 1e6, tmp_path / "log.jsonl"
    with (
        board(sigma * flux, protection=protection) as (port, clock),
        hwres.connect(port) as device,
        open_log(path) as log,
    ):
        Recorder(device, *job, scan_every=0.2, clock=clock).run(log, seconds=1.2)
    entries = list(read_log(path))
    seconds = (entries[-1].time - of(entries, "scan")[0].time).total_seconds()
    (run,) = analyse([BeamRun("1", path, flux * seconds)]).runs
    memory = run.cross_sections["memory"]
    assert memory.events > 200
    assert memory.sigma.value == pytest.approx(sigma, rel=3.5 / math.sqrt(memory.events), abs=0)
    assert 0 < run.dead_share < 1
    assert run.cross_sections["wrong"].events == 0
