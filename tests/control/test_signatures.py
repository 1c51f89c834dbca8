"""Checking by signature: what it cannot miss, and how a fault inside a block is found."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hwres
from hwres.device.bits import BitFault
from hwres.device.device import Device
from hwres.device.transports.noise import NoisyLink
from hwres.device.transports.simulator import Simulator
from hwres.model import golden
from hwres.protocol import framing
from hwres.protocol.hardware import Hardware
from hwres.protocol.signature import signatures
from hwres.protocol.table import PROTECTIONS, Op
from hwres.toolchain.rtl import Rtl
from hwres.training.synthetic import random_model

MODEL = random_model(0, neurons=20)
U = np.random.default_rng(0).uniform(-0.5, 0.5, (1200, 1))
TRACE = golden.run(MODEL, MODEL.encode(U)[0])


@given(st.integers(0, 19), st.integers(1, 0xFFFF), st.integers(0, 1199), st.sampled_from([1, 2, 3, 32, 5000]))
def test_an_error_that_repeats_never_cancels_itself(neuron, mask, first, period):
    wrong = TRACE.copy()
    wrong[first::period, neuron] ^= mask
    differs = signatures(wrong, MODEL.alive, 16) != signatures(TRACE, MODEL.alive, 16)
    assert differs.tolist() == [False] * first + [True] * (len(U) - first)


def test_no_two_flipped_bits_of_two_steps_cancel():
    changes = set()
    for step, neuron, bit in np.ndindex(2, 100, 18):
        error = np.zeros((2, 100), np.int32)
        error[step, neuron] = 1 << bit
        changes.add(int(signatures(error, np.ones(100, np.bool_), 18)[-1]))
    assert len(changes - {0}) == 2 * 100 * 18  # the signature is linear, so equal changes would cancel


class Ambush(NoisyLink):
    """Calls `act` as the first long RUN is sent, whose steps it keeps in `block`."""

    full_duplex = False

    def __init__(self, simulator, act):
        super().__init__(simulator, 0)
        self.act, self.block, self.longest = act, None, 0

    def write(self, data):
        body = framing.unframe(data.strip(framing.END))
        command, _, _, first, _ = framing.HEADER.unpack_from(body)
        steps = (len(body) - framing.HEADER.size) // 2
        if command & 15 == Op.RUN:
            self.longest = max(self.longest, steps)
            if steps > 200 and self.block is None:
                self.block = range(first, first + steps)
                self.act()
        super().write(data)


def ambushed(protection, act, **options):
    simulator = Simulator(Hardware(protection=protection), Rtl.find())
    with Device(link := Ambush(simulator, lambda: act(simulator))) as device:
        result = hwres.Controller(device, MODEL, **options).run(U)
    assert np.array_equal(result.predictions, MODEL.predict(U))
    assert (result.valid.all(), result.checked.all()) == (True, True)
    return result.events, link


@pytest.mark.parametrize("kind", [BitFault.FLIP, BitFault.STUCK1], ids=["SEU", "stuck"])
@pytest.mark.parametrize("protection", PROTECTIONS)
def test_a_fault_in_mid_block_is_found_at_its_step_and_in_its_neuron(protection, kind):
    """Neuron 6 is in lane 2, at index 1. Its bit 12 is inverted, or set, in both buffers."""
    steps_in = 100

    def act(simulator):
        site = simulator.site("g_lane[2].u_lane.u_state.mem")
        cycles = steps_in * hwres.connect("model").prepare(MODEL).cycles
        for word in (1, 1 + Hardware().depth):
            simulator.inject(site, word, 12, kind, cycle=cycles)

    (first, *_), link = ambushed(protection, act)
    # The bridge adds a few cycles to each step, so the fault comes some steps sooner.
    assert 0.8 * steps_in <= first.step - link.block.start <= 1.2 * steps_in
    assert first.neurons == [6]


def test_a_stuck_bit_in_the_signature_itself_costs_few_events_and_no_row():
    def act(simulator):
        site = next(site for site in simulator.sites if "signature" in site.name and site.width == 32)
        simulator.inject(site, 0, 20, BitFault.STUCK1)

    events, _ = ambushed("detect", act)
    assert 1 <= len(events) <= 6
    assert {event.action for event in events} == {"retry"}


def test_an_audit_has_a_signature_for_each_period():
    _, link = ambushed("detect", None, check="audit", audit_every=24)
    assert link.longest == 24
