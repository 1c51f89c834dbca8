"""The modules that hold things: protected registers, the delay line, the queue and the memory."""

import random
from collections import deque

import cocotb

from sim.bench import Handle
from sim.benches.codes import code_word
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


@cocotb.test()
async def reg_notices_or_outvotes_a_flip_of_any_stored_bit(dut: Handle) -> None:
    for reg, size in await instances(dut, "reg"):
        assert (reg.q, reg.err) == (0, 0)
        for flip_flop in flip_flops(reg.handle):
            for bit in range(len(flip_flop.handle)):
                await reg.tick(load=1, d=(value := random.getrandbits(size["WIDTH"])))
                await reg.tick(load=0, d=~value)
                assert (reg.q, reg.err) == (value, 0)
                await Upset(flip_flop.handle, [bit]).begin()
                assert reg.err == (size["PROTECTION"] > 0), f"bit {bit} of {flip_flop.name}"
                assert reg.q == value or size["PROTECTION"] < 2, f"bit {bit} of {flip_flop.name}"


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
        for bit in range(len(flip_flop.handle)):
            await pipe.apply(run=1)
            await Upset(flip_flop.handle, [bit]).begin()
            seen = 0
            for _ in range(4):
                seen += pipe.err
                await pipe.tick()
            assert seen == 1, f"bit {bit} of {flip_flop.name}"


@cocotb.test()
async def fifo_keeps_order_under_back_pressure(dut: Handle) -> None:
    for fifo, size in await instances(dut, "fifo"):
        held: deque[int] = deque()
        fills = set()
        for cycle in range(300):
            eager = 0.2 + 0.6 * (cycle // 30 % 2)
            push, pop, byte = random.random() < eager, random.random() > eager, random.getrandbits(8)
            await fifo.apply(in_valid=push, in_data=byte, out_ready=pop)
            assert (fifo.in_ready, fifo.out_valid, fifo.err) == (len(held) < size["DEPTH"], len(held) > 0, 0)
            fills.add(len(held))
            if pop and fifo.out_valid:
                assert fifo.out_data == held.popleft()
            if push and fifo.in_ready:
                held.append(byte)
            await fifo.tick()
        assert {0, size["DEPTH"]} <= fills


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
            mends, seen = protection == 2 and len(bits) == 1, 0 < len(bits) <= protection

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
