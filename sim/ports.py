"""A module's ports as plain integers, for benches that act cycle by cycle."""

from types import SimpleNamespace
from typing import Self

from hwres.verify.units import UNITS
from sim.bench import Handle, cycles, settle, start
from sim.flip_flops import power_up


class Ports:
    """Ports go by their names without `_i` or `_o`: `await ports.tick(valid=1)`, then `ports.ready`."""

    def __init__(self, handle: Handle, inputs: dict[str, Handle]) -> None:
        self.handle = handle
        self.inputs = SimpleNamespace(**inputs)

    def __getattr__(self, output: str) -> int:
        digits = str(self.handle[f"{output}_o"].value)
        assert digits.isdigit(), f"{output}_o of {self.handle._name} is {digits}"
        return int(digits, 2)

    @classmethod
    async def open(cls, dut: Handle, instance: str = "") -> Self:
        """With every input low and, if there is a clock, running from a reset after a random power-up."""
        prefix = instance and f"{instance}_"
        inputs = {
            name.removeprefix(prefix): port
            for name, port in dut._items()
            if name.startswith(prefix) and name.endswith("_i")
        }
        ports = cls(dut[instance] if instance else dut, inputs)
        for port in inputs.values():
            port.value = 0
        if "clk_i" in inputs:
            await power_up(ports.handle)
            await start(ports.inputs)
        return ports

    def drive(self, **inputs: int) -> None:
        """Inputs keep their values until they are driven again. Negative ones become two's complement."""
        for name, value in inputs.items():
            port = getattr(self.inputs, f"{name}_i")
            port.value = int(value) & ((1 << len(port)) - 1)

    async def apply(self, **inputs: int) -> None:
        """Drive, and let the outputs follow within this cycle."""
        self.drive(**inputs)
        await settle()

    async def tick(self, **inputs: int) -> None:
        """Drive, and go on to the next cycle."""
        self.drive(**inputs)
        await cycles()

    async def pulse(self, strobe: str, **inputs: int) -> None:
        """Raise `strobe` for one cycle."""
        await self.tick(**{strobe: 1}, **inputs)
        await self.apply(**{strobe: 0})

    async def until(self, output: str, limit: int = 64) -> int:
        """Wait for an output to be high, and return the cycles that this took."""
        for waited in range(limit + 1):
            if getattr(self, output):
                return waited
            await cycles()
        raise AssertionError(f"{output}_o of {self.handle._name} stayed low for {limit} cycles")

    def expect(self, when: str, **outputs: int) -> None:
        """Fail at the first of these outputs that has another value, and show both."""
        for output, expected in outputs.items():
            actual = getattr(self, output)
            if actual != expected:
                raise AssertionError(
                    f"{output}_o of {self.handle._name}, {when}: expected {expected:#x}, actual {actual:#x}"
                )

    def signed(self, output: str) -> int:
        return int(self.handle[f"{output}_o"].value.to_signed())


async def unit(dut: Handle, name: str, number: int = 0) -> Ports:
    """An instance in the wrapper of hwres/verify/units.py."""
    return await Ports.open(dut, f"{name}_{number}")


async def instances(dut: Handle, name: str) -> list[tuple[Ports, dict[str, int]]]:
    """Every instance of a unit, with its parameters."""
    return [(await unit(dut, name, number), dict(each)) for number, each in enumerate(UNITS[name])]
