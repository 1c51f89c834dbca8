"""The modules that hold things: protected registers, the delay line, the queue and the memory."""

import random
from collections import deque
from itertools import product

import cocotb

from hwres.protocol.signature import HISTORY_BITS, HISTORY_MASK
from hwres.verify.units import CORRECT, NONE
from sim.bench import Handle, cycles
from sim.benches.codes import code_word
from sim.flip_flops import flip_flops
from sim.ports import Ports, instances, unit
from sim.session import internal_names
from sim.upsets import StoredBitFault, find


@cocotb.test()
async def flag_holds_an_error_for_one_cycle(dut: Handle) -> None:
    flag = await unit(dut, "flag")
    for err in (0, 1, 0, 1, 1, 0):
        await flag.tick(err=err)
        flag.expect("a cycle after err_i", err=err)
    await flag.tick(err=1, rst=1)
    flag.expect("in reset", err=0)


def adjacent_bits(width: int) -> list[range]:
    """Every SEU, and every MBU of two or three adjacent bits."""
    return [range(first, first + count) for count in (1, 2, 3) for first in range(width - count + 1)]


@cocotb.test()
async def reg_notices_or_outvotes_a_flip_of_any_adjacent_bits(dut: Handle) -> None:
    for reg, parameters in await instances(dut, "reg"):
        protection = parameters["PROTECTION"]
        reg.expect("after a reset", q=parameters["RESET"], err=0)
        for flip_flop in flip_flops(reg.handle):
            for bits in adjacent_bits(len(flip_flop.handle)):
                value = random.getrandbits(parameters["WIDTH"])
                await reg.tick(load=1, d=value)
                await reg.tick(load=0, d=~value)
                reg.expect("a cycle after a load", q=value, err=0)

                cause = f"after an upset in bits {list(bits)} of {flip_flop.name}"
                await StoredBitFault(flip_flop.handle, bits).begin()
                reg.expect(cause, err=protection != NONE)
                upset_value = value if protection == CORRECT else reg.q
                reg.expect(cause, q=upset_value)
                await reg.tick()
                reg.expect(f"a cycle {cause}", q=upset_value, err=0)
        for load in (0, 1):
            await reg.tick(load=1, d=~parameters["RESET"])
            await reg.tick(rst=1, load=load)
            reg.expect("after one cycle of reset", q=parameters["RESET"], err=0)
            reg.drive(rst=0)


@cocotb.test()
async def reg_if_strict_notices_a_flip_of_any_bit_together_with_any_check(dut: Handle) -> None:
    for reg, parameters in await instances(dut, "reg"):
        if not parameters.get("STRICT"):
            continue
        first, second = (flip_flop.handle for flip_flop in flip_flops(reg.handle))
        for one, other in product(range(len(first)), range(len(second))):
            await reg.tick(load=1, d=random.getrandbits(parameters["WIDTH"]))
            await StoredBitFault(first, [one]).begin()
            await StoredBitFault(second, [other]).begin()
            reg.expect(f"after an MBU in bit {one} and check {other}", err=1)


@cocotb.test()
async def pipe_delays_while_it_runs_and_reports_a_flip(dut: Handle) -> None:
    ((pipe, parameters),) = await instances(dut, "pipe")
    width = parameters["WIDTH"]
    depth = parameters["DEPTH"]
    stages = deque([0] * depth, depth)  # the newest first
    for cycle in range(64):
        run = random.random() < 0.7
        take = random.random() < 0.8
        value = random.getrandbits(width)
        await pipe.tick(run=run, take=take, d=value)
        if run:
            stages.appendleft(value if take else 0)
        taps = sum(stage << number * width for number, stage in enumerate(stages))
        pipe.expect(f"in cycle {cycle}", q=stages[-1], taps=taps, err=0)

    for flip_flop in flip_flops(pipe.handle):
        for bits in adjacent_bits(len(flip_flop.handle)):
            await pipe.apply(run=0)
            await StoredBitFault(flip_flop.handle, bits).begin()
            pipe.expect("while it stands still", err=0)
            await pipe.apply(run=1)
            errors = 0
            for _ in range(depth + 1):
                errors += pipe.err
                await pipe.tick()
            upset_stages = {bit * depth // len(flip_flop.handle) for bit in bits}
            assert errors == len(upset_stages), f"bits {list(bits)} of {flip_flop.name} gave {errors} errors"


@cocotb.test()
async def queue_keeps_order_under_back_pressure(dut: Handle) -> None:
    *small, _ = await instances(dut, "queue")
    for queue, parameters in small:
        held: deque[int] = deque()
        fills = set()
        stalled = 0
        for cycle in range(600):
            filling = cycle // 75 % 2 == 0
            has_room = len(held) < parameters["DEPTH"] - 1
            push = has_room and cycle % 4 == 0 and (filling or random.random() < 0.2)
            ready = random.random() < (0.05 if filling else 0.8)
            byte = random.getrandbits(8)
            await queue.apply(push=push, data=byte, ready=ready)
            queue.expect(f"with {len(held)} bytes held", idle=not held, err=0)
            fills.add(len(held))
            if ready and queue.valid:
                queue.expect(f"in cycle {cycle}", data=held.popleft())
            if push:
                held.append(byte)
            await queue.tick()
            # A byte is on offer within a few cycles of the last push or pop.
            stalled = 0 if push or queue.valid or not held else stalled + 1
            assert stalled <= 3, f"valid_o stayed low for {stalled} cycles with {len(held)} bytes held"
        assert {0, parameters["DEPTH"] - 1} <= fills, "the stimulus must both fill and empty it"


@cocotb.test()
async def queue_holds_all_that_the_host_may_have_in_flight(dut: Handle) -> None:
    *_, (queue, parameters) = await instances(dut, "queue")
    data = random.randbytes(parameters["DEPTH"] - 1)
    for number, byte in enumerate(data):
        await queue.tick(push=1, data=byte)
        queue.expect(f"after {number + 1} bytes", idle=0)
        queue.drive(push=0)
        await cycles(3)
    queue.drive(ready=1)
    for number, byte in enumerate(data):
        await queue.until("valid", 3)
        queue.expect(f"for byte {number}", data=byte, idle=0)
        await cycles(2)
    queue.expect("after the last byte", idle=1, valid=0)


@cocotb.test()
async def history_gives_back_what_it_recorded_and_the_signature(dut: Handle) -> None:
    history = await unit(dut, "history")

    async def recall(row: int, size: int) -> int:
        word = 0
        for byte in range(size):
            await history.tick(read=1, row=row + 1, byte=byte)
            await history.tick()
            word |= history.data << 8 * byte
        return word

    expected = []
    for row in range(8):
        signature = random.getrandbits(32)
        alarms = random.getrandbits(8)
        expected.append(alarms << HISTORY_BITS | signature & HISTORY_MASK)
        for byte in range(4):
            await history.tick(record=1, row=row + 1, byte=byte, signature=signature, alarms=alarms)
    history.drive(record=0)
    assert [await recall(row, 5) for row in range(8)] == expected
    history.drive(at_signature=1)
    assert [await recall(row, 4) for row in range(4)] == [*divmod(signature, 1 << 16)] * 2


async def _check_read(ram: Ports, parameters: dict[str, int], address: int, wrong_bits: int) -> None:
    """Write a word, flip bits of it, and read it with each setting of check_i and scrub_i."""
    width = parameters["WIDTH"]
    protection = parameters["PROTECTION"]
    with internal_names():
        word = find(ram.handle, "mem")[address]
    for check, scrub in ((0, 1), (1, 0), (1, 1)):
        data = random.getrandbits(width)
        code = code_word(data, width, protection)
        await ram.pulse("write", write_address=address, write_code=code)
        bits = random.sample(range(len(word)), wrong_bits)
        await StoredBitFault(word, bits).begin()
        stored = code ^ sum(1 << bit for bit in bits)
        stored_data = stored % (1 << width)
        corrected = protection == CORRECT and wrong_bits == 1
        reported = bool(check) and stored != code_word(stored_data, width, protection)
        cause = f"with bits {bits} wrong, check_i {check} and scrub_i {scrub}"

        await ram.tick(read=1, check=check, scrub=scrub, read_address=address, write_address=~address)
        ram.expect(cause, raw=stored, data=data if corrected else stored_data, err=0)
        await ram.tick(read=0, read_address=~address)
        ram.expect(cause, raw=stored, err=reported, err_uncorrectable=reported and not corrected)
        if reported:
            ram.expect(cause, err_address=address)
        await ram.tick()
        ram.expect(f"a cycle later, {cause}", err=0, err_uncorrectable=0)
        await ram.pulse("read", check=0, read_address=address)
        ram.expect(f"on the next read, {cause}", raw=code if corrected and check and scrub else stored)


@cocotb.test()
async def ram_returns_what_was_written_and_reports_a_flipped_word(dut: Handle) -> None:
    for ram, parameters in await instances(dut, "ram"):
        for address, wrong_bits in product([0, parameters["DEPTH"] - 1, 0x55, 0xAA], range(3)):
            await _check_read(ram, parameters, address, wrong_bits)


@cocotb.test()
async def ram_puts_a_write_before_a_write_back_and_a_reset_before_a_report(dut: Handle) -> None:
    for ram, parameters in await instances(dut, "ram"):
        first, second = (code_word(data, parameters["WIDTH"], parameters["PROTECTION"]) for data in (5, 9))
        await ram.pulse("write", write_address=1, write_code=first ^ 1)
        await ram.pulse("read", read_address=1, check=1, scrub=1)
        await ram.pulse("write", write_address=2, write_code=second)
        for address, code in ((1, first ^ 1), (2, second)):
            await ram.pulse("read", read_address=address, check=0)
            ram.expect("after a write in the cycle of a write-back", raw=code)

        # Two wrong bits, or one where there is no ECC, are uncorrectable.
        await ram.pulse("write", write_code=second ^ (3 if parameters["PROTECTION"] == CORRECT else 1))
        for resets in ((1, 0), (0, 1)):
            await ram.tick(read=1, check=1, rst=resets[0])
            await ram.tick(read=0, rst=resets[1])
            ram.expect("after a reset", err=0, err_uncorrectable=0)
