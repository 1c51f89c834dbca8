"""Seeded runs with faults of every kind, and what each must come to. `scripts/check-recovery` runs many."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

import hwres
from hwres.data.tasks import task
from hwres.device.transports.noise import NoisyLink
from hwres.device.transports.simulator import Simulator
from hwres.faults.device import FaultyDevice
from hwres.faults.spec import parse
from hwres.model import golden
from hwres.protocol import framing
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import PROTECTIONS, Op
from hwres.protocol.transport import PortLost
from hwres.toolchain.rtl import Rtl

GAP = 24  # steps between the faults of a mixed scenario
# What is injected, and the diagnosis that fits it.
CAUSES = {
    "state flip": "transient",
    "register flip": "transient",
    "weight flip": "weight",
    "stuck state bit": "stuck-bit",
    "stuck weight bit": "stuck-bit",
    "dead neuron": "dead",
    "Byzantine neuron": "byzantine",
    "intermittent bit": "intermittent",
    "stuck lane register": "lane",
    "stuck shared register": "shared",
    "hang": "hang",
    "reset": "reset",
    "bad link": "link",
}
ALSO_RIGHT = {
    "register flip": ("weight", "hang", "reset", "link"),  # in the configuration, the sequencer or a frame
    "weight flip": ("transient",),  # `correct` has already written the word back
}
OUTSIDE = ("hang", "reset", "bad link")


class Gremlin(NoisyLink):
    """A link that does things to the device when a given step, or a given request after it, is asked for."""

    def __init__(self, inner, seed=0):
        super().__init__(inner, 0.0, seed)
        self.plans = []
        self.mute = self.gone = self.needs_power = False

    def plan(self, step, deed, requests_later=0):
        self.plans.append([step, requests_later, deed])

    def write(self, data):
        body = framing.unframe(data.strip(framing.END)) or bytes(framing.HEADER.size)  # or part of a request
        command, _, _, row, _ = framing.HEADER.unpack_from(body)
        last = row + (len(body) - framing.HEADER.size) // 2
        for plan in list(self.plans):
            if command & 15 in (Op.STEP, Op.RUN) and plan[0] is not None and last > plan[0]:
                plan[0] = None
            if plan[0] is None:
                plan[1] -= 1
                if plan[1] < 0:
                    self.plans.remove(plan)
                    plan[2]()
        if self.gone:
            raise PortLost("the port is gone")
        if not self.mute:
            super().write(data)

    def reset(self):
        self.mute &= self.needs_power
        super().reset()

    def reopen(self):
        self.gone = False

    def power_cycle(self):
        self.mute = self.needs_power = False
        self.inner.reset()


@dataclass
class Injected:
    cause: str
    step: int
    what: str
    neuron: int | None = None


@dataclass
class Outcome:
    seed: int
    settings: str
    injected: list[Injected]
    result: object
    wrong_valid_rows: int = 0
    healthy_pruned: list[int] = field(default_factory=list)
    misdiagnoses: list[str] = field(default_factory=list)
    other_problems: list[str] = field(default_factory=list)

    @property
    def problems(self):
        wrong = [f"{self.wrong_valid_rows} wrong rows are marked valid"] * bool(self.wrong_valid_rows)
        pruned = [f"healthy neuron {neuron} was pruned" for neuron in self.healthy_pruned]
        return wrong + pruned + self.misdiagnoses + self.other_problems

    def diagnosis_of(self, fault):
        """The last word on a fault: on its neuron if it has one, else in the steps before the next fault."""
        events = [e for e in self.result.events if e.diagnosis != "degraded"]
        # These strike a whole request, which may have begun some steps earlier.
        outside = [e for e in events if e.diagnosis in ("hang", "reset", "link")]
        if fault.cause in OUTSIDE:
            events = outside
        elif fault.neuron is not None:
            events = [e for e in events if fault.neuron in e.neurons and e.step >= fault.step]
        else:
            end = min((other.step for other in self.injected if other.step > fault.step), default=np.inf)
            theirs = {other.neuron for other in self.injected}
            events = [e for e in events if fault.step <= e.step < end and not theirs & set(e.neurons)]
            if any(other.cause in OUTSIDE for other in self.injected):
                events = [e for e in events if e not in outside]
        return events[-1].diagnosis if events else "no effect"


@cache
def trained(number):
    """Models with 100 neurons, with measured feedback, and with free feedback and two outputs."""
    name, neurons, feedback = [("henon", 100, "none"), ("narma10", 40, "measured"), ("mso", 30, "free")][
        number
    ]
    u, y = task(name, 900, seed=number)
    y = np.column_stack([y, np.roll(y, 3)]) if feedback == "free" else y
    return hwres.train(u[:600], y[:600], neurons=neurons, feedback=feedback, seed=number), u[600:], y[600:]


def simulated(protection, seed=0, spares=None):
    link = Gremlin(Simulator(Hardware(protection=protection), Rtl.find()), seed)
    return link, FaultyDevice(link, spares=spares)


def broken_neurons(seed):
    """Up to a tenth of 100 neurons break at any steps, and the controller prunes."""
    rng = np.random.default_rng([1, seed])
    (model, u, y), protection = trained(0), PROTECTIONS[seed % 3]
    injected = []
    with simulated(protection)[1] as device:
        for neuron in rng.choice(100, rng.integers(1, 11), replace=False).tolist():
            step, cause = (
                int(rng.integers(100)),
                str(rng.choice(["stuck state bit", "dead neuron", "Byzantine neuron"])),
            )
            injected.append(Injected(cause, step, f"{neuron_fault(cause, neuron, rng)}@{step}", neuron))
            device.inject(injected[-1].what)
        result = hwres.Controller(device, model, recovery="prune").run(u[:120], states=True)
    outcome = Outcome(seed, protection, injected, result)
    judge(outcome, model, u[:120], y[:120], may_fail=False)
    _compare_with_causes(outcome)
    for fault in injected:
        # The delivered states are right, so a fault has changed a state if it disagrees with one of them.
        if fault.neuron not in result.pruned and _would_show(
            parse(fault.what), result.states[:, fault.neuron]
        ):
            outcome.other_problems.append(f"{fault.what} was not found")
    return outcome


def mixed(seed):
    """One to three faults of any cause, with any protection, checking and supply of spares."""
    rng = np.random.default_rng([2, seed])
    (model, u, y), protection = trained(int(rng.choice(3, p=[0.2, 0.4, 0.4]))), PROTECTIONS[seed % 3]
    spares, check = [None, None, None, 0][rng.integers(4)], ["all", "states", "audit"][rng.integers(3)]
    causes = rng.choice(list(CAUSES), rng.integers(1, 4), replace=False).tolist()
    outside = [cause for cause in causes if cause in OUTSIDE]
    causes = sorted(
        set(causes) - set(outside[1:]),
        key=lambda cause: (cause == "stuck shared register", causes.index(cause)),
    )
    link, device = simulated(protection, seed, spares)
    neurons = rng.choice(model.neurons, len(causes), replace=False).tolist()
    with device:
        injected = [
            _inject(cause, 4 + GAP * number + int(rng.integers(4)), neuron, model, link, device, rng)
            for number, (cause, neuron) in enumerate(zip(causes, neurons, strict=True))
        ]
        steps = 8 + GAP * len(causes)
        controller = hwres.Controller(device, model, check=check, audit_every=8, on_hang=link.power_cycle)
        result = controller.run(u[:steps], y[:steps])
    settings = f"{protection}, {model.neurons} neurons, spares {spares}, check {check}"
    outcome = Outcome(seed, settings, injected, result)
    judge(outcome, model, u[:steps], y[:steps], may_fail="stuck shared register" in causes)
    _compare_with_causes(outcome)
    return outcome


def judge(outcome, model, u, y, may_fail):
    """Note every wrong row that is marked valid, healthy neuron pruned, and needless failure."""
    result, problems = outcome.result, outcome.other_problems
    expected, codes = model.predict(u, y), model.encode(u, y)[0]
    pruned = []
    for event in (event for event in result.events if event.action == "prune"):
        pruned += event.neurons
        expected[event.step :] = _after_pruning(model.pruned(pruned), codes, expected, event.step)
    wrong = (result.predictions != expected).reshape(len(u), -1).any(axis=1)
    outcome.wrong_valid_rows = int((wrong & result.valid).sum())
    outcome.healthy_pruned = sorted(set(result.pruned) - {fault.neuron for fault in outcome.injected})
    if result.failure and not may_fail:
        problems.append(f"the device was given up: {result.failure}")
    if not result.failure and not result.valid.all():
        problems.append("some rows are not valid")


def _compare_with_causes(outcome):
    for fault in outcome.injected:
        found = outcome.diagnosis_of(fault)
        if found not in (CAUSES[fault.cause], "no effect", *ALSO_RIGHT.get(fault.cause, ())):
            outcome.misdiagnoses.append(f"{fault.cause} [{fault.what}] was diagnosed as {found}")


def _after_pruning(model, codes, delivered, step):
    """What a model that was always pruned outputs from `step` on, having seen the outputs so far."""
    teacher = model.output_scaling.encode(np.reshape(delivered[:step], (step, model.outputs)), model.bits)[0]
    state = golden.forced(model, codes[:step], None, teacher)[-1] if step else None
    predictions = model.decode(golden.outputs(model, codes[step:], state)[0])
    return predictions[:, 0] if model.flat else predictions


def _would_show(fault, states):
    if fault.site == "neuron":
        return True
    bit = states[fault.step :] >> fault.bits.start & 1
    return bool((bit != (fault.kind == "stuck1")).any())


def neuron_fault(cause, neuron, rng):
    if cause == "stuck state bit":
        return f"stuck{rng.integers(2)}:state:{neuron}:{rng.integers(16)}"
    return (
        f"{rng.choice(['crash', 'low', 'high']) if cause == 'dead neuron' else 'byzantine'}:neuron:{neuron}"
    )


def _weight(model, neuron, rng, tanh=False):
    sites = ["w", "win", "bias", "wout", *["wback"] * bool(model.Wback.size), *["tanh"] * tanh]
    site = str(rng.choice(sites))
    index = f"{neuron}.{rng.integers(3)}" if site == "w" else neuron
    return f"{site}:{index}:{rng.integers(31 if site == 'wout' else 16)}"


def _register(link, rng, wanted):
    """A bit of a register whose name passes `wanted`, each bit as likely as any other."""
    sites = [site for site in link.inner.sites if not site.memory and wanted(site.name)]
    widths = np.array([site.width for site in sites])
    site = sites[rng.choice(len(sites), p=widths / widths.sum())]
    return f"{site.name}:{rng.integers(site.width)}"


def _inject(cause, step, neuron, model, link, device, rng):
    stuck, blamed, when = f"stuck{rng.integers(2)}", None, f"@{step}"
    if cause in OUTSIDE:
        return Injected(cause, step, _upset_link(cause, step, link, rng))
    if cause == "state flip":
        spec = f"flip:state:{neuron}:{rng.integers(16)}"
    elif cause == "register flip":
        spec, when = (
            f"flip:{_register(link, rng, lambda name: 'u_injector' not in name)}",
            f"{when}+{rng.integers(120)}",
        )
    elif cause == "weight flip":
        spec = f"flip:{_weight(model, neuron, rng, tanh=True)}"
    elif cause == "stuck weight bit":
        spec = f"{stuck}:{_weight(model, neuron, rng)}"
    elif cause == "intermittent bit":
        spec, blamed = f"intermittent:state:{neuron}:{rng.integers(16)}", neuron
    elif cause == "stuck lane register":
        spec = f"{stuck}:{_register(link, rng, lambda name: 'u_multiply' in name and 'u_lane' in name)}"
    elif cause == "stuck shared register":
        shared = ("u_activate", "u_tags", "sum_q")
        spec = f"{stuck}:{_register(link, rng, lambda name: any(unit in name for unit in shared))}"
    else:
        spec, blamed = neuron_fault(cause, neuron, rng), neuron
    device.inject(spec + when)
    return Injected(cause, step, spec + when, blamed)


def _upset_link(cause, step, link, rng):
    def change(**attributes):
        return lambda: vars(link).update(attributes)

    harder = bool(rng.integers(2))
    if cause == "hang":
        link.plan(step, change(mute=True, needs_power=harder))
        return "until a power cycle" if harder else "until a reset"
    if cause == "bad link":
        link.plan(step, change(gone=True) if harder else change(rate=0.002))
        return "the port vanishes" if harder else "damaged bytes"
    link.plan(step, link.inner.reset)
    if harder:
        link.plan(step, link.inner.reset, int(rng.integers(2, 16)))
    return "and again in mid-load" if harder else "once"
