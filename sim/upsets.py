"""Faults in the real flip-flops and memories of a design, from cocotb, each checked to have taken effect.

A fault is written into the variable between two rising edges, as sim/probe.h does it. A stuck bit is
written again whenever the design changes it. `Force` would not do: it holds a whole vector under Icarus,
and Verilator ignores it in silence on a variable that was not compiled for it.
"""

import random
import re
from collections.abc import Iterator, Sequence

import cocotb
from cocotb.handle import HierarchyArrayObject, HierarchyObject
from cocotb.task import Task
from cocotb.types import LogicArray

from hwres.device.bits import BitFault, apply_bit_fault
from hwres.faults.kinds import BIT_KINDS
from sim.bench import Handle, cycles, settle


def find(root: Handle, name: str) -> Handle:
    """The handle of a name such as `u_engine.g_lane[0].u_lane.u_state.mem`. LookupError if there is none."""
    handle = root
    try:
        for part, index in re.findall(r"(\w+)|\[(\d+)\]", name):
            handle = handle[part or int(index)]
    except LookupError:
        raise LookupError(f"{root._name} has no register or memory {name!r}") from None
    return handle


def sites(root: Handle, prefix: str = "") -> Iterator[tuple[str, Handle]]:
    """Every flip-flop and memory below `root`, with its name, by the naming rule of rtl/hwres_pkg.sv."""
    for key, child in sorted(root._items(), key=lambda item: item[0]):
        name = f"{prefix}[{key}]" if isinstance(key, int) else f"{prefix}.{key}".lstrip(".")
        if isinstance(child, HierarchyObject | HierarchyArrayObject):
            yield from sites(child, name)
        elif key == "mem" or str(key).endswith("_q"):
            yield name, child


async def scramble(root: Handle) -> None:
    """Fill every memory with the junk that it may hold at power-up. Icarus's X would be too pessimistic."""
    for name, memory in sites(root):
        if name.endswith("mem"):
            width = len(memory[0])
            memory.value = [random.getrandbits(width) for _ in range(len(memory))]
    await settle()


class StoredBitFault:
    """A fault of a kind in `BIT_KINDS` in some bits of a register, or of a memory's word (`mem[word]`).

    `changes` counts the times that it has altered the word. Each was read back from the simulator.
    """

    def __init__(self, word: Handle, bits: Sequence[int], kind: str = "flip", seed: int = 1) -> None:
        if not all(0 <= bit < len(word) for bit in bits):
            raise IndexError(f"{word._path} has {len(word)} bits")
        self.changes = 0
        self._word = word
        self._kind = BIT_KINDS[kind]
        self._noise = seed | 1
        self._places = [len(word) - 1 - bit for bit in bits]
        self._task: Task[None] | None = None

    async def begin(self) -> None:
        """Call it after a falling edge. The next rising edge sees the fault."""
        await self._apply()
        if self._kind != BitFault.FLIP:
            self._task = cocotb.start_soon(self._persist())

    def end(self) -> None:
        """The bit keeps its value until the design next writes it."""
        if self._task:
            self._task.cancel()

    async def _persist(self) -> None:
        while True:
            if self._kind != BitFault.INTERMITTENT:
                await self._word.value_change
            await cycles()
            await self._apply()

    async def _apply(self) -> None:
        if self._kind == BitFault.INTERMITTENT and not self._recurs():
            return
        old = str(self._word.value)  # as text, since Icarus has X in words that were never written
        digits = list(old)
        for place in self._places:
            digits[place] = str(apply_bit_fault(int(old[place] == "1"), self._kind, 1))
        if (wanted := "".join(digits)) == old:
            return
        self._word.value = LogicArray(wanted)
        await settle()
        assert str(self._word.value) == wanted, f"the simulator ignored a write to {self._word._path}"
        self.changes += 1

    def _recurs(self) -> bool:
        """In one cycle of 256, by the xorshift of sim/probe.h."""
        self._noise ^= self._noise << 13 & 0xFFFFFFFF
        self._noise ^= self._noise >> 17
        self._noise ^= self._noise << 5 & 0xFFFFFFFF
        return self._noise >> 24 == 0
