"""The datapath and its sequencer. A pipeline may have any latency here: the core bench counts cycles."""

import random
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from itertools import permutations, product

import cocotb

from hwres.model.arithmetic import activate, read_out
from hwres.model.formats import tanh_table
from hwres.protocol.signature import folded
from hwres.protocol.table import Action, Column
from hwres.verify.units import CORRECT, DETECT
from sim.bench import Handle, cycles, now
from sim.benches.codes import code_word
from sim.benches.storage import adjacent_bits
from sim.ports import Ports, instances, unit
from sim.session import internal_names
from sim.upsets import StoredBitFault, find

BITS = 16
_LONGEST = 16  # cycles of latency


def _number(bits: int) -> int:
    """Signed, of any size up to `bits`, and often at an end of that size's range."""
    top = 1 << random.choice([bits - 1, random.randrange(bits)])
    return random.choice([-top, top - 1, random.randrange(-top, top), random.randrange(-top, top)])


def _check_delayed(seen: Sequence[int], expected: Sequence[int]) -> None:
    """`seen` must be `expected`, some fixed number of cycles late."""
    lag = max(range(_LONGEST), key=lambda lag: sum(map(int.__eq__, seen[lag:], expected)))
    for number, (wanted, actual) in enumerate(zip(expected, seen[lag:], strict=False)):
        assert actual == wanted, f"result {number}: expected {wanted}, actual {actual}"


async def _raises_err(ports: Ports, within: int = 8) -> bool:
    raised = False
    for _ in range(within):
        await cycles()
        raised |= bool(ports.err)
    return raised


@cocotb.test()
async def residue_is_the_remainder_modulo_15(dut: Handle) -> None:
    for residue, parameters in await instances(dut, "residue"):
        assert residue.residue % 15 == 0
        lowest = -(1 << parameters["WIDTH"] - 1) * parameters["SIGNED"]
        highest = lowest + (1 << parameters["WIDTH"]) - 1
        for value in [lowest, highest, 0, *(random.randint(lowest, highest) for _ in range(100))]:
            await residue.tick(run=1, value=value)
            await residue.tick(run=0, value=~value)
            assert residue.residue % 15 == value % 15, (
                f"for {value} in {parameters}, it gave {residue.residue}"
            )


@cocotb.test()
async def signature_folds_each_word_and_counts_a_retried_step_once(dut: Handle) -> None:
    for signature, parameters in await instances(dut, "signature"):
        expected = 0
        for _ in range(4):
            await signature.tick(run=0, fold=0)
            if parameters["PROTECTION"] == CORRECT:
                await signature.tick(run=1, fold=1, word=random.getrandbits(BITS))
                await signature.pulse("retry", fold=0)
            for _ in range(16):
                fold = random.random() < 0.7
                word = random.getrandbits(BITS)
                await signature.tick(run=1, fold=fold, word=word)
                expected = int(folded(expected, word)) if fold else expected
                signature.expect("after a word", signature=expected, err=0)
        await signature.pulse("clear", run=0, fold=0)
        signature.expect("after a clear", signature=0)


@cocotb.test()
async def multiply_is_exact_and_notices_any_adjacent_wrong_product_bits(dut: Handle) -> None:
    multiply = await unit(dut, "multiply")
    pairs = [(_number(BITS), _number(BITS)) for _ in range(200)]
    seen = []
    for a, b in pairs + [(0, 0)] * _LONGEST:
        if random.random() < 0.2:
            await multiply.tick(run=0, a=~a, b=~b)
        await multiply.tick(run=1, a=a, b=b)
        seen.append(multiply.signed("product"))
        multiply.expect("with no fault", err=0)
    _check_delayed(seen, [a * b for a, b in pairs])

    # Every pair of residues, of which none may raise err_o.
    for a, b in product(range(15), repeat=2):
        await multiply.tick(a=a, b=b)
        multiply.expect("with no fault", err=0)

    with internal_names():
        register = find(multiply.handle, "product_q")
    for bits in adjacent_bits(len(register)):
        multiply.drive(a=_number(BITS), b=_number(BITS))
        assert not await _raises_err(multiply), "err_o rose with no fault"
        await StoredBitFault(register, bits).begin()
        assert await _raises_err(multiply), f"an upset in bits {list(bits)} of the product went unnoticed"

    # Every pair of a residue and a wrong one.
    for right, wrong in permutations(range(15), 2):
        multiply.drive(a=right, b=1)
        await cycles(4)
        register.value = wrong
        assert await _raises_err(multiply, 4), f"a product of {wrong} passed for {right}"


@cocotb.test()
async def lane_multiplies_each_weight_by_the_state_that_its_term_names(dut: Handle) -> None:
    ((lane, parameters),) = await instances(dut, "lane")
    depth = parameters["DEPTH"]
    term_bits = BITS + depth.bit_length() - 1
    states = [_number(BITS) for _ in range(2 * depth)]
    terms = [(random.randrange(depth), _number(BITS)) for _ in range(48)]
    for address, state in enumerate(states):
        code = code_word(state % (1 << BITS), BITS, DETECT)
        await lane.pulse("state_write", state_write_address=address, state_code=code)
    for address, (index, weight) in enumerate(terms):
        code = code_word(index << BITS | weight % (1 << BITS), term_bits, DETECT)
        await lane.pulse("term_write", term_write_address=address, term_code=code)

    for buffer in (0, 1):
        seen = []
        lane.drive(run=1, check=1, enable=1, state_buffer=buffer, term_read=1)
        for cycle in range(len(terms) + _LONGEST):
            has_term = cycle > 0 or buffer > 0
            lane.drive(state_read=has_term, weight_due=has_term, state_due=cycle > 1)
            await lane.tick(term_address=cycle % len(terms))
            if random.random() < 0.2:
                await lane.tick(run=0, term_read=0, state_read=0)
                lane.drive(run=1, term_read=1)
            seen.append(lane.signed("product"))
            lane.expect("with no fault", err=0, term_err=0, state_err=0, err_uncorrectable=0)
        _check_delayed(seen, [weight * states[depth * buffer + index] for index, weight in terms])

    # A weight or a state that is not due counts as 0, and so does a lane that is not enabled.
    lane.drive(
        term_address=max(range(len(terms)), key=lambda at: abs(terms[at][1] * states[depth + terms[at][0]]))
    )
    for gate in ("weight_due", "state_due", "enable"):
        lane.drive(**{gate: 0})
        await cycles(_LONGEST)
        lane.expect(f"with {gate}_i low", product=0)
        lane.drive(**{gate: 1})


@cocotb.test()
async def accumulate_sums_the_lanes_in_use_exactly_and_checks_the_sum(dut: Handle) -> None:
    ((accumulate, parameters),) = await instances(dut, "accumulate")
    lanes = parameters["LANES"]

    async def add(products: list[int], wrong_by: int = 0) -> bool:
        """Send one word down the tree with zeros behind it, stalling at random. Whether err_o rose."""
        packed = sum(each % (1 << 2 * BITS) << 2 * BITS * lane for lane, each in enumerate(products))
        residues = sum((each + wrong_by) % 15 << 4 * lane for lane, each in enumerate(products))
        raised = False
        # A product's residue follows it by a cycle.
        for inputs in [(packed, 0), (0, residues), *[(0, 0)] * 8]:
            if random.random() < 0.2:
                await accumulate.tick(run=0, products=~packed, residues=~residues)
                accumulate.expect("while it stands still", err=0)
            await accumulate.tick(run=1, products=inputs[0], residues=inputs[1])
            raised |= bool(accumulate.err)
        return raised

    async def end_row(action: Action) -> None:
        await accumulate.tick(run=1, action=action)
        accumulate.drive(action=Action.MORE)

    for mask in (15, 15, 1, 2, 7, 12):
        accumulate.drive(mask=mask)
        await end_row(Action.NEURON)
        total = 0
        for number in range(6):
            products = [_number(BITS) * _number(BITS) for _ in range(lanes)]
            total += sum(each for lane, each in enumerate(products) if mask >> lane & 1)
            assert not await add(products), "err_o rose with no fault"
            accumulate.expect(f"with lane mask {mask:#b}", sum=total % (1 << parameters["SUM"]))
            if number == 3:
                await end_row(Action.CARRY)
                total >>= BITS - 1

    # Every pair of a residue and a wrong one.
    accumulate.drive(mask=1)
    for value, wrong_by in product(range(15), range(1, 15)):
        await end_row(Action.NEURON)
        await cycles(4)
        assert await add([value], wrong_by), f"a sum of {value} passed with a residue of {value + wrong_by}"


@cocotb.test()
async def activate_matches_the_golden_arithmetic(dut: Handle) -> None:
    ports = await unit(dut, "activate")
    base, slope = tanh_table(BITS)
    segment = 0
    rows = 300
    for leak in (1 << (BITS - 2), random.randrange(1 << (BITS - 2)), (1 << (BITS - 1)) - 1):
        seen = []
        expected = []
        for _ in range(rows + _LONGEST):
            action = random.choice([Action.NEURON] * 4 + [Action.OUTPUT, Action.PRUNED])
            total = _number(random.choice([24, 30, 32, 40]))
            own = 0 if action == Action.PRUNED else _number(BITS)
            results = {
                Action.NEURON: activate(total, own, leak, base, slope, BITS),
                Action.OUTPUT: read_out(total << (BITS - 1), BITS),
            }
            expected.append(int(results.get(action, 0)))
            # The tanh table answers a cycle after its address.
            ports.drive(entry=int(slope[segment]) << (BITS - 1) | int(base[segment]))
            segment = ports.segment
            await ports.tick(run=1, leak=leak, sum=total, action=action, own=own)
            seen.append(ports.signed("result"))
            ports.expect("with no fault", err=0)
            if random.random() < 0.1:
                await ports.tick(run=0, sum=~total, own=~own)
        _check_delayed(seen, expected[:rows])


@dataclass
class _SequencedStep:
    issued: list[int] = field(default_factory=list)  # program addresses
    running: int = 0  # cycles
    gave_up: bool = False


async def _step(sequencer: Ports, errors: Container[int] = (), abort_at: int | None = None) -> _SequencedStep:
    """One step, whose checks fail in the running cycles `errors`.

    The program starts at 5 and skips 7 and 8; word 9 ends the neurons, and 11 the readout.
    """
    sequencer.drive(committed=1, start=5, input_last=1, output_last=2, out_ready=1)
    step = _SequencedStep()
    inputs: list[int] = []
    outputs: list[int] = []
    steps_done = 0
    for cycle in range(400):
        pc = sequencer.pc if sequencer.issue else None
        if pc is not None:
            step.issued.append(pc)
        fails = sequencer.run and step.running in errors
        step.running += sequencer.run
        await sequencer.apply(
            in_valid=len(inputs) < 2, last=pc in (9, 11), skip=2 * (pc == 6), step_err=fails
        )
        if cycle == abort_at:
            await sequencer.pulse("abort")
            return step
        if sequencer.in_ready:
            inputs.append(sequencer.in_last)
        if sequencer.out_valid:
            outputs.append(sequencer.out_last)
        step.gave_up |= bool(sequencer.err_uncorrectable)
        steps_done += sequencer.done
        assert not (sequencer.run and sequencer.offer), "an output is offered while the step runs"
        await sequencer.tick()
        if len(outputs) == 3:
            break
    assert (inputs, outputs) == ([0, 1], [0, 0, 1]), "in_last_o and out_last_o must mark the last words"
    assert steps_done == 1, f"done_o was high {steps_done} times in one step"
    sequencer.expect("after a step", run=0, offer=0, busy=0, err=0)
    return step


@cocotb.test()
async def sequencer_walks_the_program_and_runs_a_failed_step_again(dut: Handle) -> None:
    sequencer = await unit(dut, "sequencer")
    program = [5, 6, 9, 10, 11]
    most_runs = 3
    healthy = await _step(sequencer)
    assert (healthy.issued, healthy.gave_up) == (program, False)
    length = healthy.running
    # The check fails in the first, a middle or the last cycle of a run.
    for number, (cycle, failures) in enumerate(product((0, length // 2, length - 1), (1, 2, 3, 0)), 1):
        sequencer.expect("since the buffers swap once in each step", current=number % 2)
        runs = min(failures + 1, most_runs)
        step = await _step(sequencer, [run * length + cycle for run in range(failures)])
        assert step == _SequencedStep(program * runs, length * runs, gave_up=failures == most_runs)


@cocotb.test()
async def sequencer_if_asked_runs_a_step_until_it_has_passed_twice_in_a_row(dut: Handle) -> None:
    sequencer = await unit(dut, "sequencer", 1)
    healthy = await _step(sequencer)
    program = healthy.issued[:5]
    length = healthy.running // 2
    for runs in ("..", "x..", ".x..", "xx..", "x.x..", ".x.x..", "xxx", ".x.x.x", ".."):
        step = await _step(sequencer, [run * length + 1 for run, mark in enumerate(runs) if mark == "x"])
        assert step == _SequencedStep(program * len(runs), length * len(runs), runs.endswith("x")), runs


@cocotb.test()
async def sequencer_starts_afresh_after_an_abort_in_any_cycle(dut: Handle) -> None:
    sequencer = await unit(dut, "sequencer")
    began = now()
    healthy = await _step(sequencer)
    for cycle in range(now() - began):
        await _step(sequencer, abort_at=cycle)
        await sequencer.apply(in_valid=0)
        sequencer.expect(
            f"after an abort in cycle {cycle}", busy=0, run=0, issue=0, offer=0, out_valid=0, item=0
        )
        assert await _step(sequencer) == healthy, f"after an abort in cycle {cycle}"


@cocotb.test()
async def engine_keeps_its_memories_apart_and_gives_an_input_to_every_bank(dut: Handle) -> None:
    ((engine, parameters),) = await instances(dut, "engine")
    depth = parameters["DEPTH"]
    lanes = parameters["LANES"]

    async def read(column: int, row: int) -> int:
        engine.drive(bus_read=1, bus_column=column, bus_row=row)
        await cycles(3)
        return engine.bus_data

    columns = (Column.TANH, Column.PROGRAM, Column.TERMS, Column.TERMS + 1, Column.STATE)
    words = {(column, row): random.getrandbits(10) for column in columns for row in range(2 * depth * lanes)}
    for (column, row), word in words.items():
        await engine.tick(bus_column=column, bus_row=row, bus_data=word)
        await engine.pulse("bus_write")
    await engine.pulse("take", take_address=depth + 3, take_data=0xABC)
    words |= {(Column.STATE, (depth + 3) * lanes + bank): 0xABC for bank in range(lanes)}
    assert {place: await read(*place) for place in words} == words
    engine.drive(current=1)
    assert await read(Column.STATE, 3 * lanes) == 0xABC, "the other buffer is now the current one"


@cocotb.test()
async def engine_traces_each_input_result_and_sum_of_the_readout(dut: Handle) -> None:
    ((engine, parameters),) = await instances(dut, "engine")
    bits = parameters["BITS"]
    cells = parameters["DEPTH"] * parameters["LANES"]

    async def write(column: int, row: int, word: int) -> None:
        await engine.tick(bus_column=column, bus_row=row, bus_data=word)
        await engine.apply(bus_write=1)
        engine.expect("when the bus writes", trace=0)
        await engine.pulse("bus_write")

    def written(word: int, cell: int, *, every_bank: bool) -> int:
        return word ^ (every_bank * cells + cell) * (1 << 31) // cells

    for index in range(parameters["DEPTH"]):
        word = random.getrandbits(bits)
        await engine.apply(take=1, take_address=index, take_data=word)
        engine.expect("for an input", trace=written(word, index * parameters["LANES"], every_bank=True))
    await engine.tick(take=0, lane_mask=1, leak=0)

    for action in [*Action] * 8:
        # Lane 0 reads the cell that the word is for, which a neuron with no leak keeps.
        index = random.randrange(1, parameters["DEPTH"])
        cell = index * parameters["LANES"]
        state = _number(bits - 1) | 1
        weight = _number(bits) | 1
        await write(Column.STATE, cell, state)
        await write(Column.TERMS, 0, index << bits | weight % (1 << bits))
        await write(Column.PROGRAM, 0, action * cells + cell)
        await engine.tick(run=1)
        await engine.pulse("issue")
        traces, old_states = [], []
        for _ in range(_LONGEST):
            traces.append(engine.trace)
            old_states.append(engine.old_state)
            await engine.tick()
        engine.drive(run=0)

        total = state * weight % (cells << 2 * bits)
        output = int(read_out(state * weight << (bits - 1), bits))
        expected = {
            Action.CARRY: [total],
            Action.OUTPUT: [total, written(output % (1 << bits), cell, every_bank=True)],
            Action.NEURON: [written(state % (1 << bits), cell, every_bank=False)],
            Action.PRUNED: [written(0, cell, every_bank=False)],
        }
        assert list(filter(None, traces)) == expected.get(action, []), f"the trace of {action.name}"
        assert list(filter(None, old_states)) == [state % (1 << bits)] * (action == Action.NEURON)
