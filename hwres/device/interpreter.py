"""Runs a memory image as the core does, with the golden model's arithmetic and the injector's faults."""

import numpy as np

from hwres.device.codes import Words
from hwres.device.protocol import Action, Column, Config, Injector, Link, Mode
from hwres.model.arithmetic import Int, argument, interpolated, leaked, rounded, saturated, segment
from hwres.model.jit import inline, kernel


@inline
def _signed(word: Int, bits: Int) -> Int:
    return (np.int64(word) << (64 - bits)) >> (64 - bits)


@kernel
def spoilt(word: int, entry: int, noise: int, bits: int) -> int:
    """A word as the injector's table `entry` lets it into a state cell."""
    mode, mask = entry >> bits & 7, entry & ((1 << bits) - 1)
    if mode == Mode.STUCK0.value:
        return word & ~mask
    if mode == Mode.STUCK1.value:
        return word | mask
    return word ^ mask if mode == Mode.INTERMITTENT.value and noise & 3 == 0 else word


@inline
def _neuron(total: Int, old: Int, memory: Words, bits: Int) -> Int:
    z = argument(total, bits)
    entry = memory[Column.TANH.value, segment(z, bits)]
    target = interpolated(z, entry & ((1 << (bits - 1)) - 1), entry >> (bits - 1), bits)
    if total < 0 and z == 0:  # the sign is the sum's, which shows if the table's first entry is spoilt
        target = -target
    return leaked(target, old, memory[Column.CONFIG.value, Config.LEAK.value], bits)


@kernel
def execute(
    memory: Words,
    state: Words,
    injector: Words,
    table: Words,
    codes: Words,
    outputs: Words,
    cells: Words,
    bits: int,
) -> int:
    """Step through `codes`, filling `outputs` and `cells` (steps, ...), and return how many steps finished.

    `memory` is (model columns, words) without check bits. `state` is (2, cells), the current buffer
    first. A step does not finish if its program never ends.
    """
    lanes, words, count = memory.shape[0] - Column.TERMS.value, memory.shape[1], state.shape[1]
    config, word_mask, cell_bits = memory[Column.CONFIG.value], (1 << bits) - 1, int(np.log2(count))
    armed, noise = injector[Injector.KEY.value] == Link.KEY.value, injector[Injector.NOISE.value]
    old, new = state[0], state[1]
    finished = 0
    for step in range(len(codes)):
        for item in range(codes.shape[1]):
            first = (config[Config.INPUT_INDEX.value] + item) * lanes % count
            state[:, first : first + lanes] = codes[step, item] & word_mask
        address, total, phase, source = config[Config.START.value], 0, 0, old
        for _ in range(2 * words):
            word = memory[Column.PROGRAM.value, address]
            cell, action = word & (count - 1), word >> cell_bits & 7
            own = 0
            for lane in range(lanes):
                if config[Config.LANE_MASK.value] >> lane & 1 and action != Action.IDLE.value:
                    term = memory[Column.TERMS.value + lane, address]
                    value = _signed(source[(term >> bits) * lanes + lane], bits)
                    total += _signed(term, bits) * value
                    if lane == cell & (lanes - 1):
                        own = value
            if action == Action.OUTPUT.value:
                first = cell & -lanes
                new[first : first + lanes] = saturated(rounded(total, bits // 2), bits) & word_mask
            elif action > Action.OUTPUT.value:
                result = 0 if action == Action.PRUNED.value else saturated(own, bits)
                if action == Action.NEURON.value:
                    result = _neuron(total, own, memory, bits)
                entry = table[cell] if armed else 0
                if entry >> bits == Mode.FORCE.value:
                    result = entry
                elif entry >> bits == Mode.BYZANTINE.value:
                    result = entry ^ (noise << 16 | noise)
                new[cell] = spoilt(result & word_mask, entry, noise, bits)
            if action != Action.MORE.value:
                total = total >> (bits - 1) if action == Action.CARRY.value else 0
            address = (address + 1 + (word >> (cell_bits + 4))) & (words - 1)
            if word >> (cell_bits + 3) & 1:
                phase, source, total = phase + 1, new, 0
                if phase == 2:
                    break
        if phase < 2:
            break
        old, new = new, old
        for item in range(outputs.shape[1]):
            outputs[step, item] = old[(config[Config.OUTPUT_CELL.value] + item * lanes) % count]
        for row in range(cells.shape[1]):
            cells[step, row] = new[row & (count - 1)] if row & count else old[row & (count - 1)]
        if armed:
            noise ^= noise << 7 & 0xFFFF
            noise ^= noise >> 9
            noise ^= noise << 8 & 0xFFFF
        finished += 1
    if finished % 2:
        for cell in range(count):
            old[cell], new[cell] = new[cell], old[cell]
    injector[Injector.NOISE.value] = noise
    return finished
