"""The modules without a clock: the voter, saturation, the multiplexer, and the codes."""

import random
from collections.abc import Sequence
from itertools import combinations, product

import cocotb

from hwres.verify.units import CORRECT, DETECT, NONE
from sim.bench import Handle
from sim.ports import instances


def code_word(data: int, width: int, protection: int) -> int:
    """As docs/protocol.md defines it."""
    if protection == NONE:
        return data
    if protection == DETECT:
        for position in (width, width + 1):
            data |= sum(data >> bit & 1 for bit in range(position % 2, width, 2)) % 2 << position
        return data
    columns = [number for number in range(128) if number.bit_count() in (3, 5, 7)]
    checks = 0
    for bit in range(width):
        checks ^= columns[bit] * (data >> bit & 1)
    return data | checks << width


def is_noticed(wrong: Sequence[int], protection: int) -> bool:
    """Whether a code must notice that these bits, at most two, are wrong."""
    if protection == DETECT:
        return sum(bit % 2 for bit in wrong) % 2 == 1 or len(wrong) == 1
    return protection == CORRECT and len(wrong) > 0


@cocotb.test()
async def voter_gives_the_majority_of_each_bit(dut: Handle) -> None:
    for voter, parameters in await instances(dut, "voter"):
        ones = (1 << parameters["WIDTH"]) - 1
        # Each bit takes all eight values, while the others agree on 0 or on 1.
        for bit, levels, rest in product(range(parameters["WIDTH"]), product((0, 1), repeat=3), (0, ones)):
            others = rest & ~(1 << bit)
            a, b, c = (others | level << bit for level in levels)
            await voter.apply(a=a, b=b, c=c)
            majority = others | (sum(levels) >= 2) << bit
            voter.expect(f"for {a:#x}, {b:#x} and {c:#x}", vote=majority, differ=not a == b == c)


@cocotb.test()
async def saturate_clamps_symmetrically(dut: Handle) -> None:
    for saturate, parameters in await instances(dut, "saturate"):
        one = (1 << (parameters["BITS"] - 1)) - 1
        top = 1 << (parameters["WIDE"] - 1)
        edges = [sign * (one + step) for sign in (-1, 1) for step in range(-2, 4)]
        for value in [*edges, -top, top - 1, *random.sample(range(-top, top), 256)]:
            await saturate.apply(value=value)
            saturate.expect(f"for {value}", value=max(-one, min(value, one)) % (1 << parameters["BITS"]))


@cocotb.test()
async def choose_gives_the_chosen_word_or_the_rest(dut: Handle) -> None:
    for choose, parameters in await instances(dut, "choose"):
        width = parameters["WIDTH"]
        drawn = [random.getrandbits(width) for _ in range(parameters["COUNT"])]
        for words in (drawn, [word ^ (1 << width) - 1 for word in drawn]):
            packed = sum(word << at * width for at, word in enumerate(words))
            await choose.apply(words=packed, chosen=0, rest=words[0])
            choose.expect("with no word chosen", word=words[0])
            for at, word in enumerate(words):
                await choose.apply(chosen=1 << at, rest=0)
                choose.expect(f"with word {at} of {len(words)} chosen", word=word)


@cocotb.test()
async def encode_adds_the_documented_check_bits(dut: Handle) -> None:
    for encode, parameters in await instances(dut, "encode"):
        width = parameters["WIDTH"]
        for data in [0, *(1 << bit for bit in range(width)), *(random.getrandbits(width) for _ in range(16))]:
            await encode.apply(data=data)
            encode.expect(f"for {data:#x}", code=code_word(data, width, parameters["PROTECTION"]))


@cocotb.test()
async def decode_corrects_one_wrong_bit_and_notices_two(dut: Handle) -> None:
    for decode, parameters in await instances(dut, "decode"):
        width = parameters["WIDTH"]
        protection = parameters["PROTECTION"]
        bits = range(len(decode.handle.code_o))
        for wrong in [(), *combinations(bits, 1), *random.sample(list(combinations(bits, 2)), 64)]:
            code = code_word(random.getrandbits(width), width, protection)
            corrupted = code ^ sum(1 << bit for bit in wrong)
            corrected = protection == CORRECT and len(wrong) == 1
            await decode.apply(code=corrupted)
            decode.expect(
                f"with bits {wrong} wrong",
                err=is_noticed(wrong, protection),
                err_corrected=corrected,
                code=code if corrected else corrupted,
            )
