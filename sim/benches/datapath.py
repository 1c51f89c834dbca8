"""The datapath and its sequencer. A pipeline may have any latency here: the core bench counts cycles."""

import random
from collections.abc import Sequence

import cocotb

from hwres.model.arithmetic import activate, read_out
from hwres.model.formats import tanh_table
from hwres.protocol.signature import folded
from hwres.protocol.table import Action, Column
from sim.bench import Handle, cycles
from sim.benches.codes import code_word
from sim.benches.storage import adjacent_bits
from sim.ports import Ports, instances, unit
from sim.session import internal_names
from sim.upsets import Upset, find

BITS = 16
_LONGEST = 16  # cycles of latency


def _number(bits: int) -> int:
    """Signed, of any size up to `bits`, and often at an end of that size's range."""
    top = 1 << random.choice([bits - 1, random.randrange(bits)])
    return random.choice([-top, top - 1, random.randrange(-top, top), random.randrange(-top, top)])


def _follows(seen: Sequence[int], expected: Sequence[int]) -> None:
    """`seen` must be `expected`, some fixed number of cycles late."""
    lag = max(range(_LONGEST), key=lambda lag: sum(map(int.__eq__, seen[lag:], expected)))
    assert seen[lag : lag + len(expected)] == expected


async def _raises_bad(ports: Ports) -> bool:
    seen = False
    for _ in range(_LONGEST):
        await cycles()
        seen |= bool(ports.err)
    return seen


@cocotb.test()
async def residue_is_the_remainder_modulo_15(dut: Handle) -> None:
    for residue, size in await instances(dut, "residue"):
        assert residue.residue % 15 == 0
        lowest = -(1 << size["WIDTH"] - 1) * size["SIGNED"]
        highest = lowest + (1 << size["WIDTH"]) - 1
        for value in [lowest, highest, 0, *(random.randint(lowest, highest) for _ in range(100))]:
            await residue.tick(run=1, value=value)
            assert residue.residue % 15 == value % 15, f"for {value} in {size}"


@cocotb.test()
async def signature_folds_each_word_and_counts_a_retried_step_once(dut: Handle) -> None:
    for signature, size in await instances(dut, "signature"):
        expected = 0
        for _ in range(4):
            await signature.tick(run=0, fold=0)
            if size["PROTECTION"] == 2:
                await signature.tick(run=1, fold=1, word=random.getrandbits(BITS))
                await signature.pulse("retry", fold=0)
            for _ in range(16):
                fold = random.random() < 0.7
                word = random.getrandbits(BITS)
                await signature.tick(run=1, fold=fold, word=word)
                expected = int(folded(expected, word)) if fold else expected
                assert (signature.signature, signature.err) == (expected, 0)
        await signature.pulse("clear", run=0, fold=0)
        assert signature.signature == 0


@cocotb.test()
async def multiply_is_exact_and_notices_any_adjacent_wrong_product_bits(dut: Handle) -> None:
    multiply, pairs, seen = (
        await unit(dut, "multiply"),
        [(_number(BITS), _number(BITS)) for _ in range(200)],
        [],
    )
    for a, b in pairs + [(0, 0)] * _LONGEST:
        if random.random() < 0.2:
            await multiply.tick(run=0, a=~a, b=~b)
        await multiply.tick(run=1, a=a, b=b)
        seen.append(multiply.signed("product"))
        assert not multiply.err
    _follows(seen, [a * b for a, b in pairs])
    with internal_names():
        product = find(multiply.handle, "product_q")
    for bits in adjacent_bits(len(product)):
        multiply.drive(a=_number(BITS), b=_number(BITS))
        assert not await _raises_bad(multiply)
        await Upset(product, bits).begin()
        assert await _raises_bad(multiply), f"bits {list(bits)}"


@cocotb.test()
async def lane_multiplies_each_weight_by_the_state_that_its_term_names(dut: Handle) -> None:
    lane, states = await unit(dut, "lane"), [_number(BITS) for _ in range(16)]
    terms = [(random.randrange(8), _number(BITS)) for _ in range(48)]
    for address, state in enumerate(states):
        await lane.pulse(
            "state_write", state_write_address=address, state_code=code_word(state & 0xFFFF, BITS, 1)
        )
    for address, (index, weight) in enumerate(terms):
        code = code_word(index << BITS | weight & 0xFFFF, BITS + 3, 1)
        await lane.pulse("term_write", term_write_address=address, term_code=code)
    for buffer in (0, 1):
        seen = []
        for cycle in range(len(terms) + _LONGEST):
            due = {"state_read": cycle + buffer > 0, "weight_due": cycle + buffer > 0, "state_due": cycle > 1}
            lane.drive(run=1, check=1, enable=1, state_buffer=buffer, **due)
            await lane.tick(term_read=1, term_address=cycle % len(terms))
            seen.append(lane.signed("product"))
            assert (lane.err, lane.term_err, lane.state_err, lane.err_uncorrectable) == (0, 0, 0, 0)
        _follows(seen, [weight * states[8 * buffer + index] for index, weight in terms])


@cocotb.test()
async def accumulate_sums_the_lanes_in_use_exactly(dut: Handle) -> None:
    accumulate = await unit(dut, "accumulate")

    async def word(products: list[int]) -> int:
        """Send one word down the tree with zeros behind it, and return the sum that it settles at."""
        await accumulate.tick(products=sum(p % 2**32 << 32 * lane for lane, p in enumerate(products)))
        accumulate.drive(products=0)
        await cycles(_LONGEST)
        return accumulate.signed("sum")

    for mask in (15, 15, 1, 2, 7, 12):
        await accumulate.tick(run=1, mask=mask, action=Action.NEURON)
        accumulate.drive(action=Action.MORE)
        total = 0
        for number in range(6):
            products = [_number(BITS) * _number(BITS) for _ in range(4)]
            total += sum(product for lane, product in enumerate(products) if mask >> lane & 1)
            assert await word(products) == total
            if number == 3:
                await accumulate.tick(action=Action.CARRY)
                accumulate.drive(action=Action.MORE)
                total >>= BITS - 1


@cocotb.test()
async def activate_matches_the_golden_arithmetic(dut: Handle) -> None:
    ports, (base, slope), segment = await unit(dut, "activate"), tanh_table(BITS), 0
    for leak in (1 << (BITS - 2), random.randrange(1 << (BITS - 2)), (1 << (BITS - 1)) - 1):
        seen, expected = [], []
        for cycle in range(300 + _LONGEST):
            action = random.choice([Action.NEURON] * 4 + [Action.OUTPUT, Action.PRUNED])
            total, own = _number(random.choice([24, 30, 32, 40])), _number(BITS) * (action != Action.PRUNED)
            results = {
                Action.NEURON: activate(total, own, leak, base, slope, BITS),
                Action.OUTPUT: read_out(total << (BITS - 1), BITS),
            }
            expected += [int(results.get(action, 0))] * (cycle < 300)
            ports.drive(entry=int(slope[segment]) << (BITS - 1) | int(base[segment]))
            segment = ports.segment
            await ports.tick(run=1, leak=leak, sum=total, action=action, own=own)
            seen.append(ports.signed("result"))
            assert not ports.err
        _follows(seen, expected)


async def _step(sequencer: Ports, failures: int) -> tuple[list[int], int]:
    """One step, whose checks fail in its first `failures` runs: the words it issued, and whether it gave up.

    The program starts at 5 and skips 7 and 8; word 9 ends the neurons, and 11 the readout.
    """
    sequencer.drive(committed=1, start=5, input_last=1, output_last=2, out_ready=1)
    inputs: list[int] = []
    issued, gave_up, outputs = [], 0, []
    for _ in range(400):
        pc = sequencer.pc if sequencer.issue else None
        issued += [] if pc is None else [pc]
        bad = pc == 6 and issued.count(6) <= failures
        await sequencer.apply(in_valid=len(inputs) < 2, last=pc in (9, 11), skip=2 * (pc == 6), step_err=bad)
        inputs += [sequencer.in_last] * sequencer.in_ready
        outputs += [sequencer.out_last] * sequencer.out_valid
        gave_up |= sequencer.err_uncorrectable
        await sequencer.tick()
        if len(outputs) == 3:
            break
    assert (inputs, outputs, sequencer.run, sequencer.offer, sequencer.err) == ([0, 1], [0, 0, 1], 0, 0, 0)
    return issued, gave_up


@cocotb.test()
async def sequencer_walks_the_program_and_runs_a_failed_step_again(dut: Handle) -> None:
    sequencer = await unit(dut, "sequencer")
    for number, (failures, runs, gives_up) in enumerate(
        [(0, 1, 0), (1, 2, 0), (2, 3, 0), (9, 3, 1), (0, 1, 0)]
    ):
        assert sequencer.current == number % 2, "the buffers swap once in each step"
        assert await _step(sequencer, failures) == ([5, 6, 9, 10, 11] * runs, gives_up)


@cocotb.test()
async def engine_keeps_its_memories_apart_and_gives_an_input_to_every_bank(dut: Handle) -> None:
    engine, depth, lanes = await unit(dut, "engine"), 8, 2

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
