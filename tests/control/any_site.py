"""Seeded runs with faults in sites drawn from the simulator's whole list, and more flips during repair."""

import re

import numpy as np

import hwres
from hwres.protocol.table import PROTECTIONS
from tests.control import scenarios
from tests.control.scenarios import Injected, Outcome

KINDS = ("flip", "stuck", "intermittent")
RECOVERIES = ("auto", "prune")
STEPS = 40
REPAIR_CYCLES = 600_000  # about as long as a whole diagnosis
CELL_DIAGNOSES = {"dead", "byzantine", "intermittent", "stuck-bit"}
TRANSIENT_DIAGNOSES = {"transient", "weight", "hang", "reset", "link"}
# Sites that serve only some lanes, or whose bits choose between lanes.
OF_SOME_LANES = ("g_lane[", "g_level[1]", "u_tags.line_q", "u_lane_mask", "u_output_cell")


def run(seed):
    """Seeds go through every protection, recovery and kind of fault in 18 runs.

    Two runs in five also have a broken neuron, so that there is something to move or prune.
    """
    rng = np.random.default_rng([3, seed])
    protection, recovery, kind = PROTECTIONS[seed % 3], RECOVERIES[seed // 3 % 2], KINDS[seed // 6 % 3]
    model, u, y = scenarios.trained(int(rng.choice(3, p=[0.1, 0.45, 0.45])))
    spares = [None, None, 0][rng.integers(3)]
    link, device = scenarios.simulated(protection, seed, spares)
    simulator, injected, flips = link.inner, [], []

    for _ in range(rng.integers(1, 5) if kind == "flip" else 1):
        site, word, bit = draw(simulator, rng)
        step = int(rng.integers(2, 20))
        name = f"stuck{rng.integers(2)}" if kind == "stuck" else kind
        place = f"{site.name}:{word}:{bit}" if site.memory else f"{site.name}:{bit}"
        injected.append(Injected(kind, step, f"{name}:{place}@{step}+{rng.integers(100)}"))
    if rng.random() < 0.4:
        neuron, step = int(rng.integers(model.neurons)), int(rng.integers(2, 20))
        cause = str(rng.choice(["stuck state bit", "dead neuron", "Byzantine neuron"]))
        injected.append(Injected(cause, step, f"{scenarios.neuron_fault(cause, neuron, rng)}@{step}", neuron))

    def flip_during_repair(*_):
        for _ in range(0 if len(flips) >= 8 else rng.integers(1, 5)):
            site, word, bit = draw(simulator, rng)
            delay = int(REPAIR_CYCLES ** rng.uniform(0.4, 1))
            simulator.flip(site, word, bit, simulator.cycles + delay)
            flips.append(f"{site.name}:{word}:{bit} after {delay} cycles")

    def note_owners(event):
        cells = controller.context.placement.cells
        for neuron in event.neurons:
            if kind != "flip" and cells[neuron] == cell_of(injected[0].what, device.hardware):
                injected[0].neuron = neuron

    with device:
        for fault in injected:
            device.inject(fault.what)
        controller = hwres.Controller(
            device, model, recovery=recovery, patience=0, on_event=note_owners, on_symptom=flip_during_repair
        )
        result = controller.run(u[:STEPS], y[:STEPS])
    settings = f"{protection}, {recovery}, {model.neurons} neurons, spares {spares}, flips {flips}"
    outcome = Outcome(seed, settings, injected, result)
    scenarios.judge(outcome, model, u[:STEPS], y[:STEPS], may_fail=kind != "flip")
    _compare_with_cause(outcome)
    return outcome


def draw(simulator, rng):
    """A site, word and bit. Half the draws favour wide registers, and the others give every site a turn."""
    sites = simulator.sites
    weights = np.array([site.width for site in sites]) ** rng.integers(2)
    site = sites[rng.choice(len(sites), p=weights / weights.sum())]
    # Most of a memory is unused, and models lie in its first words.
    word = int(rng.integers(site.words) * rng.random() ** 2)
    return site, word, int(rng.integers(site.width))


def cell_of(spec, hardware):
    """The cell that a fault in a word of a state bank, or of the injector's table, belongs to."""
    if state := re.search(r"g_lane\[(\d+)\]\.u_lane\.u_state\.mem:(\d+)", spec):
        return int(state[2]) % hardware.depth * hardware.lanes + int(state[1])
    table = re.search(r"u_table\.mem:(\d+)", spec)
    return int(table[1]) if table else None


def _compare_with_cause(outcome):
    """A cell, a lane or the shared path is blamed only for a lasting fault that is in it."""
    first, broken = outcome.injected[0], {fault.neuron for fault in outcome.injected}
    lasting, in_memory = first.cause != "flip", ".mem:" in first.what
    for event in outcome.result.events:
        if event.diagnosis in TRANSIENT_DIAGNOSES or event.diagnosis == "degraded":
            continue
        if event.diagnosis in CELL_DIAGNOSES:
            right = (event.neurons and set(event.neurons) <= broken) or (lasting and in_memory)
        elif event.diagnosis == "lane":
            right = lasting and any(name in first.what for name in OF_SOME_LANES)
        else:
            right = lasting
        if not right:
            outcome.misdiagnoses.append(f"wrong diagnosis at {event}")
