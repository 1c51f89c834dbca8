"""`hwres_recheck` beside a first sequencer: it passes every sound step, and notices any wrong bit."""

import random
from collections.abc import Container
from dataclasses import dataclass, field

import cocotb

from sim.bench import Handle
from sim.ports import Ports, unit
from sim.session import internal_names

_BITS = 16
_CONTROLS = (
    *("item", "pc", "in_ready", "in_last", "out_valid", "out_last", "run", "busy"),
    *("offer", "capture", "take", "take_buffer", "current", "readout"),
)
_SEALED = {"settings": 32, "start": 9, "input_last": 6, "output_last": 6}  # their bits
_NEURONS = 3


@dataclass
class Lockstep:
    """Stands in for the engine. `found` says whether err_uncorrectable_o has risen."""

    sequencer: Ports
    recheck: Ports
    states: list[int] = field(default_factory=lambda: [0] * _NEURONS)
    found: bool = False

    @classmethod
    async def open(cls, dut: Handle) -> "Lockstep":
        with internal_names():
            pair = cls(await unit(dut, "sequencer", 1), await unit(dut, "recheck"))
        await pair.cycle(rst=1)
        await pair.cycle(rst=0, live=1)
        pair.found = False
        return pair

    async def apply(self, **inputs: int) -> None:
        """Inputs that the sequencer has too go to both."""
        shared = {
            name: value for name, value in inputs.items() if hasattr(self.sequencer.inputs, f"{name}_i")
        }
        self.recheck.drive(**inputs)
        await self.sequencer.apply(**shared)

    async def cycle(self, wrong_controls: int = 0, **inputs: int) -> None:
        await self.apply(**inputs)
        controls = "".join(str(self.sequencer.handle[f"{name}_o"].value) for name in _CONTROLS)
        await self.recheck.tick(controls=int(controls, 2) ^ wrong_controls if controls.isdigit() else 0)
        self.found |= str(self.recheck.handle["err_uncorrectable_o"].value) == "1"

    async def configure(self) -> dict[str, int]:
        settings = {name: random.getrandbits(bits) for name, bits in _SEALED.items()}
        settings |= {"input_last": random.randrange(3), "output_last": random.randrange(3)}
        await self.cycle(committed=0, **settings)
        await self.cycle(committed=1)
        return settings

    async def step(self, failing_runs: Container[int] = (), wrong_trace: int = 0) -> None:
        """Run up to the first output. `wrong_trace` changes what each run but the first does."""
        sequencer = self.sequencer
        while not sequencer.run:
            trace = random.getrandbits(32)
            await self.cycle(in_valid=1, trace=trace)
            await self.cycle()
            await self.apply(in_valid=0, trace=0)
        old, self.states = self.states, [random.getrandbits(_BITS) for _ in range(_NEURONS)]
        program = [(random.random() < 0.5, random.randrange(4), random.getrandbits(32)) for _ in range(6)]
        run = age = 0
        while sequencer.run:
            last, skip, trace = program[age] if age < len(program) else (True, 0, 0)
            fails = run in failing_runs
            await self.apply(last=last, skip=skip, step_err=fails and age == 1)
            ends = sequencer.retry
            await self.cycle(
                trace=trace ^ (wrong_trace if run and age == 0 else 0) ^ (random.getrandbits(32) * fails),
                old_state=old[age] if age < _NEURONS else 0,
                new_state=self.states[age - 2] if 0 <= age - 2 < _NEURONS else 0,
            )
            run, age = (run + 1, 0) if ends else (run, age + 1)
        while not sequencer.out_valid:
            await self.cycle(trace=0, step_err=0, out_ready=0, output=random.getrandbits(_BITS))
        await self.apply(output=0, output_cell=0)

    async def take_outputs(self) -> None:
        while self.sequencer.busy:
            word = random.getrandbits(_BITS)
            await self.cycle(out_ready=random.random() < 0.7, output=word, output_cell=word)

    def expect(self, found: bool, when: str) -> None:
        assert self.found == found, f"err_uncorrectable_o {'stayed low' if found else 'rose'} {when}"
        self.found = False


@cocotb.test()
async def recheck_passes_sound_steps_and_those_that_are_run_again(dut: Handle) -> None:
    pair = await Lockstep.open(dut)
    for failing_runs in ([], [], [0], [], [1], [], [0, 2], [], []):
        await pair.configure()
        await pair.step(failing_runs)
        await pair.take_outputs()
        pair.expect(False, f"in a step whose runs {failing_runs} failed their checks")
    # What a self-test or a host does to the state is not compared.
    live = pair.states
    await pair.cycle(live=0)
    for failing_runs in ([], [0]):
        pair.states = [random.getrandbits(_BITS) for _ in live]
        await pair.step(failing_runs)
        await pair.take_outputs()
    pair.states = live
    await pair.cycle(live=1)
    await pair.step()
    await pair.take_outputs()
    pair.expect(False, "after steps on another state")
    await pair.cycle(in_valid=1, trace=1, abort=1)
    await pair.cycle(in_valid=0, trace=0, abort=0)
    await pair.step()
    pair.expect(False, "after an abort")
    pair.recheck.expect("with no upset", err=0)


@cocotb.test()
async def recheck_notices_any_wrong_bit_of_a_run_a_state_or_an_output(dut: Handle) -> None:
    pair = await Lockstep.open(dut)
    await pair.configure()
    for bit in range(_BITS):
        await pair.step([0] if bit % 4 == 0 else [], wrong_trace=0)
        pair.expect(False, "in a sound step")
        await pair.cycle(output=1 << bit)
        pair.expect(True, f"when bit {bit} of an output differs from its cell")
        await pair.take_outputs()
        pair.states[bit % _NEURONS] ^= 1 << bit
        await pair.step()
        await pair.take_outputs()
        pair.expect(True, f"when bit {bit} of a state changed between two steps")
    for bit in random.sample(range(32), 2):
        await pair.step(wrong_trace=1 << bit)
        await pair.take_outputs()
        pair.expect(True, f"when bit {bit} of the second run's trace differs")
    for bit in range(32):
        await pair.cycle(trace=1 << bit)
        await pair.cycle(trace=0)
        pair.expect(True, f"when bit {bit} of the trace has no twin")
        await pair.cycle()
        pair.expect(False, "a cycle later")


@cocotb.test()
async def recheck_notices_any_wrong_bit_of_the_sequencer_or_the_configuration(dut: Handle) -> None:
    pair = await Lockstep.open(dut)
    settings = await pair.configure()
    for bit in range(sum(len(pair.sequencer.handle[f"{name}_o"]) for name in _CONTROLS)):
        await pair.cycle(wrong_controls=1 << bit)
        pair.expect(True, f"when bit {bit} of the controls differs")
    for name, bits in _SEALED.items():
        for bit in range(bits):
            await pair.cycle(**{name: settings[name] ^ 1 << bit})
            pair.expect(True, f"when bit {bit} of {name} changed")
            await pair.cycle(**{name: settings[name]})
            pair.expect(False, f"when bit {bit} of {name} changed back")
