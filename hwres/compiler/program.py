"""Reads a memory image as the core's sequencer does, for the kernels that run one."""

from typing import NamedTuple

import numpy as np

from hwres.arrays import Codes, Indices, Wide
from hwres.jit import inline, kernel
from hwres.model.arithmetic import Int
from hwres.protocol.table import Action, Column, Config

NO_CELL = -1


class Program(NamedTuple):
    """One step, with a row for each word in the order of execution."""

    actions: Wide
    targets: Wide  # the cell that the word writes
    cells: Indices  # (words, lanes)
    weights: Codes  # (words, lanes); 0 where a lane adds nothing
    owners: Wide  # the cell that a neuron's old state is taken from, or NO_CELL
    tanh: Wide  # slope and base of each segment
    readout: int  # the first word that reads the new state
    ends: bool  # if not, these are the first words of a step that goes on for ever
    leak: int
    first_input: int  # a cell, as is `first_output`
    first_output: int
    bits: int


@inline
def signed_word(word: Int, bits: Int) -> Int:
    """The low `bits` of a word, as two's complement."""
    return (np.int64(word) << (64 - bits)) >> (64 - bits)


@kernel
def decode(memory: Wide, cell_bits: int, bits: int) -> Program:
    """`memory` is (model columns, words) without check bits, and may hold anything."""
    lanes, config = len(memory) - Column.TERMS.value, memory[Column.CONFIG.value]
    addresses, readout, ends = _walk(memory[Column.PROGRAM.value], config[Config.START.value], cell_bits)
    count = len(addresses)
    actions, targets, owners = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    cells, weights = np.empty((count, lanes), np.uint32), np.empty((count, lanes), np.int32)
    for at, address in enumerate(addresses):
        word = memory[Column.PROGRAM.value, address]
        actions[at], targets[at] = word >> cell_bits & 7, word & ((1 << cell_bits) - 1)
        in_use = 0 if actions[at] == Action.IDLE.value else config[Config.LANE_MASK.value]
        for lane in range(lanes):
            term = memory[Column.TERMS.value + lane, address]
            cells[at, lane] = (term >> bits) * lanes + lane
            weights[at, lane] = signed_word(term, bits) * (in_use >> lane & 1)
        bank = targets[at] & (lanes - 1)
        owners[at] = np.int64(cells[at, bank]) if in_use >> bank & 1 else NO_CELL
    return Program(
        actions,
        targets,
        cells,
        weights,
        owners,
        memory[Column.TANH.value],
        readout,
        ends,
        config[Config.LEAK.value],
        config[Config.INPUT_INDEX.value] * lanes,
        config[Config.OUTPUT_CELL.value],
        bits,
    )


@inline
def _walk(words: Wide, address: Int, cell_bits: Int) -> tuple[Wide, int, bool]:
    """The addresses up to the second word that is marked `last`, and how many come up to the first."""
    addresses = np.empty(2 * len(words), np.int64)
    readout = len(addresses)
    for at in range(len(addresses)):
        addresses[at] = address
        if words[address] >> (cell_bits + 3) & 1:
            if readout <= at:
                return addresses[: at + 1], readout, True
            readout = at + 1
        address = (address + 1 + (words[address] >> (cell_bits + 4))) & (len(words) - 1)
    return addresses, readout, False
