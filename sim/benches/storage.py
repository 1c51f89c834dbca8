"""The modules that hold things: protected registers, the delay line, the queue and the memory."""

import random
from collections import deque

import cocotb

from hwres.protocol.signature import HISTORY_BITS, HISTORY_MASK
from sim.bench import Handle
from sim.benches.codes import code_word, is_noticed
from sim.flip_flops import flip_flops
from sim.ports import instances, unit
from sim.session import internal_names
from sim.upsets import Upset, find


@cocotb.test()
async def flag_holds_an_error_for_one_cycle(dut: Handle) -> None:
    flag = await unit(dut, "flag")
    for bad in (0, 1, 0, 1, 1, 0):
        await flag.tick(err=bad)
        assert flag.err == bad


def adjacent_bits(width: int) -> list[range]:
    """Every SEU, and every MBU of two or three adjacent bits."""
    return [range(first, first + count) for count in (1, 2, 3) for first in range(width - count + 1)]


@cocotb.test()
async def reg_notices_or_outvotes_a_flip_of_any_adjacent_bits(dut: Handle) -> None:
    for reg, size in await instances(dut, "reg"):
        assert (reg.q, reg.err) == (0, 0)
        for flip_flop in flip_flops(reg.handle):
            for bits in adjacent_bits(len(flip_flop.handle)):
                await reg.tick(load=1, d=(value := random.getrandbits(size["WIDTH"])))
                await reg.tick(load=0, d=~value)
                assert (reg.q, reg.err) == (value, 0)
                await Upset(flip_flop.handle, bits).begin()
                assert reg.err == (size["PROTECTION"] > 0), f"bits {list(bits)} of {flip_flop.name}"
                assert reg.q == value or size["PROTECTION"] < 2, f"bits {list(bits)} of {flip_flop.name}"


@cocotb.test()
async def pipe_delays_while_it_runs_and_reports_a_flip(dut: Handle) -> None:
    pipe, stages = await unit(dut, "pipe"), deque([0] * 3, 3)
    for _ in range(64):
        run, take, value = random.random() < 0.7, random.random() < 0.8, random.getrandbits(6)
        await pipe.tick(run=run, take=take, d=value)
        if run:
            stages.append(value * take)
        assert (pipe.q, pipe.err) == (stages[0], 0)
    for flip_flop in flip_flops(pipe.handle):
        for bits in adjacent_bits(len(flip_flop.handle)):
            await pipe.apply(run=1)
            await Upset(flip_flop.handle, bits).begin()
            seen = 0
            for _ in range(4):
                seen += pipe.err
                await pipe.tick()
            stage_bits = len(flip_flop.handle) // len(stages)
            assert seen == len({bit // stage_bits for bit in bits}), f"bits {list(bits)} of {flip_flop.name}"


@cocotb.test()
async def queue_keeps_order_under_back_pressure(dut: Handle) -> None:
    for queue, size in await instances(dut, "queue"):
        held: deque[int] = deque()
        fills = set()
        for cycle in range(600):
            filling = cycle // 60 % 2 == 0
            push = cycle % 4 == 0 and len(held) < size["DEPTH"] - 1 and (filling or random.random() < 0.2)
            ready = not filling or random.random() < 0.05
            byte = random.getrandbits(8)
            await queue.apply(push=push, data=byte, ready=ready)
            assert (queue.idle, queue.err) == (not held, 0)
            fills.add(len(held))
            if ready and queue.valid:
                assert queue.data == held.popleft()
            if push:
                held.append(byte)
            await queue.tick()
        assert {0, size["DEPTH"] - 1} <= fills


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


@cocotb.test()
async def ram_returns_what_was_written_and_reports_a_flipped_word(dut: Handle) -> None:
    for ram, size in await instances(dut, "ram"):
        protection, words = size["PROTECTION"], [random.getrandbits(16) for _ in range(size["DEPTH"])]
        codes = [code_word(word, 16, protection) for word in words]
        for address, code in enumerate(codes):
            await ram.pulse("write", write_address=address, write_code=code)
        with internal_names():
            memory = find(ram.handle, "mem")
        # Each address has no, one or two wrong bits.
        for address in range(len(words)):
            bits = random.sample(range(len(memory[address])), address % 3)
            await Upset(memory[address], bits).begin()
            stored = codes[address] ^ sum(1 << bit for bit in bits)
            mends = protection == 2 and len(bits) == 1
            seen = is_noticed(bits, protection)

            await ram.tick(read=1, check=1, scrub=1, read_address=address)
            assert (ram.raw, ram.data) == (stored, words[address] if mends else stored & 0xFFFF)
            reports = []
            for _ in range(4):
                await ram.tick(read=0)
                reports += [(ram.err_address, ram.err_uncorrectable)] if ram.err else []
            assert reports == [(address, not mends)] * seen
            await ram.pulse("read", check=0)
            assert ram.raw == (codes[address] if mends else stored), "only a mended word is written back"
            await ram.tick()
