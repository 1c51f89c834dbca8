"""The UP5K's block RAMs, SPRAMs and DSPs as gates, after Lattice's technology library.

Each block takes its pins as nets, by name, and returns the nets of its outputs. A clock pin is high while
the clock reaches it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from hwres.errors import BadInput
from hwres.netlist.builder import Logic
from hwres.netlist.circuit import (
    AND,
    AND_NOT,
    HIGH,
    LOW,
    MAJORITY,
    MUX,
    NOT,
    OR,
    XOR,
    XOR3,
    DFlipFlop,
    Nets,
    Ram,
    ReadPort,
    WritePort,
)

Pin = Callable[[str], int]

_WIDTH = 16
_RAM_ADDRESS_BITS = 8
_SPRAM_ADDRESS_BITS = 14
# In each mode of a block RAM, the data pins that are in use.
_RAM_PINS = (range(16), range(0, 16, 2), range(1, 16, 4), range(3, 16, 8))
_NAND = 0b0111


def _bus(name: str, width: int) -> list[str]:
    return [f"{name}_{bit}" for bit in range(width)]


# The names of the pins, in the order in which the chip database lists their wires.
DSP_PINS = [
    "CLK",
    *sorted(
        [
            *(pin for name in "ABCD" for pin in (*_bus(name, _WIDTH), f"{name}HOLD")),
            *(
                name + half
                for name in ("ADDSUB", "IRST", "OHOLD", "OLOAD", "ORST")
                for half in ("BOT", "TOP")
            ),
            *("CE", "CI", "CO", *_bus("O", 2 * _WIDTH)),
        ]
    ),
]
SPRAM_PINS = sorted(
    [
        *(*_bus("ADDRESS", _SPRAM_ADDRESS_BITS), *_bus("DATAIN", _WIDTH), *_bus("DATAOUT", _WIDTH)),
        *(*_bus("MASKWREN", 4), "CHIPSELECT", "CLOCK", "POWEROFF", "SLEEP", "STANDBY", "WREN"),
    ]
)


class BlockLogic(Logic):
    """Gates, flip-flops and memories, on nets from `first_net` on."""

    def __init__(self, first_net: int) -> None:
        super().__init__()
        self.nets = first_net
        self.flip_flops: list[DFlipFlop] = []
        self.memories: list[Ram] = []

    def block_ram(
        self, name: str, pin: Pin, read_mode: int, write_mode: int, contents: bytes | None
    ) -> dict[str, int]:
        """SB_RAM40_4K. In mode m, the m address bits above the eighth choose among 2^m adjacent bits."""
        reading = self._all(pin("RE"), pin("RCLKE"), pin("RCLK"))
        writing = self._all(pin("WE"), pin("WCLKE"), pin("WCLK"))
        read_address = [pin(each) for each in _bus("RADDR", _RAM_ADDRESS_BITS + read_mode)]
        write_address = [pin(each) for each in _bus("WADDR", _RAM_ADDRESS_BITS + write_mode)]
        data = tuple(pin(f"WDATA_{_RAM_PINS[write_mode][bit >> write_mode]}") for bit in range(_WIDTH))
        if write_mode:
            parts = write_address[_RAM_ADDRESS_BITS:]
            chosen = [self.gate(1 << (part << 1 | 1), writing, *parts) for part in range(1 << write_mode)]
            enables = tuple(chosen * (_WIDTH >> write_mode))
        else:
            enables = tuple(self.gate(AND_NOT, writing, pin(each)) for each in _bus("MASK", _WIDTH))
        write = WritePort(tuple(write_address[:_RAM_ADDRESS_BITS]), data, enables)
        word = self._memory(name, read_address[:_RAM_ADDRESS_BITS], write, contents)
        for select in read_address[_RAM_ADDRESS_BITS:]:
            word = self._chosen(word[0::2], word[1::2], select)
        outputs = dict.fromkeys(_bus("RDATA", _WIDTH), LOW)
        held = self._register(word, reading)
        return outputs | {f"RDATA_{bit}": net for bit, net in zip(_RAM_PINS[read_mode], held, strict=True)}

    def spram(self, name: str, pin: Pin) -> dict[str, int]:
        """SB_SPRAM256KA. It starts with zeros, and its output holds where Lattice leaves it undefined."""
        off = self.gate(OR, pin("SLEEP"), self.gate(NOT, pin("POWEROFF")))
        asleep = self.gate(OR, off, pin("STANDBY"))
        selected = self.gate(AND_NOT, self._all(pin("CHIPSELECT"), pin("CLOCK")), asleep)
        nibbles = [self._all(selected, pin("WREN"), pin(each)) for each in _bus("MASKWREN", 4)]
        address = tuple(map(pin, _bus("ADDRESS", _SPRAM_ADDRESS_BITS)))
        enables = tuple(nibbles[bit // 4] for bit in range(_WIDTH))
        write = WritePort(address, tuple(map(pin, _bus("DATAIN", _WIDTH))), enables)
        word = self._memory(name, address, write, None)
        held = self._register(word, self.gate(AND_NOT, selected, pin("WREN")), off)
        return dict(zip(_bus("DATAOUT", _WIDTH), held, strict=True))

    def dsp(self, pin: Pin, settings: Mapping[str, int]) -> dict[str, int]:
        """SB_MAC16, as one multiplier of 16 bits. Only what its settings use is built."""

        def setting(name: str) -> int:
            return settings[f"{name}_0"] + 2 * settings[f"{name}_1"]

        cascaded = setting("BOTADDSUB_LOWERINPUT") == 3 or setting("BOTADDSUB_CARRYSELECT") == 2
        halves = settings["MODE_8x8"] or any(
            setting(f"{half}OUTPUT_SELECT") == 2 or setting(f"{half}ADDSUB_LOWERINPUT") == 1
            for half in ("BOT", "TOP")
        )
        stages = {
            settings[name] for name in ("TOP_8x8_MULT_REG", "BOT_8x8_MULT_REG", "PIPELINE_16x16_MULT_REG1")
        }
        if cascaded or halves or stages != {0}:
            raise BadInput("a DSP is cascaded or uses its 8 x 8 products, which hwres does not model")
        enabled = self._all(pin("CE"), pin("CLK"))

        @cache
        def operand(name: str) -> Nets:
            nets = tuple(map(pin, _bus(name, _WIDTH)))
            if not settings[f"{name}_REG"]:
                return nets
            reset = pin("IRSTTOP" if name in "AC" else "IRSTBOT")
            return self._register(nets, self.gate(AND_NOT, enabled, pin(f"{name}HOLD")), reset)

        product = self._product(operand("A"), operand("B"), settings["A_SIGNED"], settings["B_SIGNED"])
        if settings["PIPELINE_16x16_MULT_REG2"]:
            product = self._register(product, enabled, pin("IRSTBOT"))

        outputs: list[int] = []
        carries = [LOW, HIGH, LOW, pin("CI")]
        sign = LOW
        for half, lower_name, upper_name in (("BOT", "B", "D"), ("TOP", "A", "C")):
            share = product[len(outputs) : len(outputs) + _WIDTH]
            lower = {0: operand(lower_name), 2: share, 3: (sign,) * _WIDTH}[
                setting(f"{half}ADDSUB_LOWERINPUT")
            ]
            reset = pin(f"ORST{half}")
            stored, accumulator = self._stored(_WIDTH, reset)
            upper = operand(upper_name) if settings[f"{half}ADDSUB_UPPERINPUT"] else accumulator
            subtract = pin(f"ADDSUB{half}")
            carry = carries[setting(f"{half}ADDSUB_CARRYSELECT")]
            total = []
            for one, other in zip(lower, upper, strict=True):
                total.append(self.gate(XOR3, one, other, carry))
                carry = self.gate(MAJORITY, one, self.gate(XOR, other, subtract), carry)
            result = self._chosen(total, operand(upper_name), pin(f"OLOAD{half}"))
            self._store(stored, result, self.gate(AND_NOT, enabled, pin(f"OHOLD{half}")), reset)
            outputs += {0: result, 1: accumulator, 3: share}[setting(f"{half}OUTPUT_SELECT")]
            carries = [LOW, HIGH, carry, self.gate(XOR, carry, subtract)]
            sign = lower[-1]
        return dict(zip(_bus("O", 2 * _WIDTH), outputs, strict=True)) | {"CO": carries[-1]}

    def _all(self, *nets: int) -> int:
        return self.gate(1 << (1 << len(nets)) - 1, *nets)

    def _chosen(self, low: Sequence[int], high: Sequence[int], select: int) -> Nets:
        return tuple(self.gate(MUX, *pair, select) for pair in zip(low, high, strict=True))

    def _stored(self, width: int, reset: int) -> tuple[Nets, Nets]:
        """The nets of new flip-flops, and what they show under an asynchronous reset."""
        stored = tuple(self.new_net() for _ in range(width))
        return stored, tuple(self.gate(AND_NOT, net, reset) for net in stored)

    def _store(self, stored: Nets, data: Sequence[int], enable: int, reset: int) -> None:
        for q, d in zip(stored, self._chosen(stored, data, enable), strict=True):
            self.flip_flops.append(DFlipFlop(q, self.gate(AND_NOT, d, reset)))

    def _register(self, data: Sequence[int], enable: int, reset: int = LOW) -> Nets:
        stored, shown = self._stored(len(data), reset)
        self._store(stored, data, enable, reset)
        return shown

    def _memory(self, name: str, address: Sequence[int], write: WritePort, contents: bytes | None) -> Nets:
        words = 1 << len(address)
        read = ReadPort(tuple(address), tuple(self.new_net() for _ in range(_WIDTH)))
        self.memories.append(Ram(name, words, _WIDTH, contents or bytes(words * _WIDTH), (read,), (write,)))
        return read.data

    def _product(self, a: Nets, b: Nets, a_signed: int, b_signed: int) -> Nets:
        """Baugh and Wooley's multiplier: a negative partial product is its complement, less a constant."""
        columns: list[list[int]] = [[] for _ in range(2 * _WIDTH + 1)]
        constant = 0
        for i, one in enumerate(a):
            for j, other in enumerate(b):
                negative = (a_signed and i == _WIDTH - 1) != (b_signed and j == _WIDTH - 1)
                columns[i + j].append(self.gate(_NAND if negative else AND, one, other))
                constant -= negative << i + j
        for power, column in enumerate(columns[:-1]):
            column += [HIGH] * (constant >> power & 1)
            while len(column) > 1:
                added = [column.pop(0) if column else LOW for _ in range(3)]
                column.append(self.gate(XOR3, *added))
                columns[power + 1].append(self.gate(MAJORITY, *added))
        return tuple(column[0] for column in columns[:-1])
