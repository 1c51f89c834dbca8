"""What hwres knows of a board: its part, its pins, and the size of the core that goes on it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hwres.data.settings import read_settings, suggestion
from hwres.device.hardware import Hardware
from hwres.device.protocol import DEFAULT_BAUD
from hwres.errors import BadInput
from hwres.files import PathLike

_BUILT_IN = Path(__file__).with_name("known")

Pin = int | str


@dataclass(frozen=True)
class Led:
    pin: Pin
    active_low: bool = False


@dataclass(frozen=True)
class Pins:
    """RX and TX are as the FPGA sees them."""

    clock: Pin
    rx: Pin
    tx: Pin
    heartbeat: Led | None = None
    alarm: Led | None = None

    @property
    def ports(self) -> dict[str, Pin]:
        """The pin of each port of the board's top module."""
        leds = {"heartbeat_o": self.heartbeat, "alarm_o": self.alarm}
        lit = {port: led.pin for port, led in leds.items() if led}
        return {"clk_i": self.clock, "rx_i": self.rx, "tx_o": self.tx, **lit}


@dataclass(frozen=True)
class Core:
    """The sizes of `Hardware`."""

    lanes: int = 4
    depth: int = 64
    words: int = 512
    buffer: int = 512


@dataclass(frozen=True)
class Board:
    """An FPGA board, as a TOML file describes it. docs/boards.md explains each key."""

    name: str
    family: Literal["ice40", "ecp5", "gowin"]
    part: str
    package: str
    oscillator_mhz: float
    clock_mhz: float
    pins: Pins
    core: Core = Core()
    correct_clock_mhz: float | None = None
    baud: int = DEFAULT_BAUD
    loader: str | None = None

    def __post_init__(self) -> None:
        # These go into tool scripts, constraint files and file names.
        pins = [str(pin) for pin in self.pins.ports.values()]
        for word in (self.name, self.part, self.package, self.loader or "none", *pins):
            if not re.fullmatch(r"\w[\w/.-]*", word, re.ASCII) or (word == self.name and "/" in word):
                raise BadInput(f"{word!r} cannot be the name of a board, a part or a pin")
        if len(set(pins)) < len(pins):
            raise BadInput(f"pin {next(pin for pin in pins if pins.count(pin) > 1)} is used twice")
        for mhz in (self.oscillator_mhz, self.clock_mhz, self.wanted_mhz("correct")):
            if not 1 <= mhz <= 400:
                raise BadInput(f"a clock must be from 1 to 400 MHz, not {mhz}")
        if self.baud < 1:
            raise BadInput(f"the baud rate must be positive, not {self.baud}")
        self.hardware()

    def hardware(self, protection: str | None = None, *, bits: int = 16, injector: bool = True) -> Hardware:
        """The parameters of this board's bitstream."""
        return Hardware(bits=bits, protection=protection or "detect", injector=injector, **vars(self.core))

    def wanted_mhz(self, protection: str) -> float:
        """The clock to aim for. Correction lengthens the paths out of every memory."""
        slower = self.correct_clock_mhz if protection == "correct" else None
        return self.clock_mhz if slower is None else slower


def board_names() -> list[str]:
    """The FPGA boards that come with hwres."""
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def find_board(name: PathLike) -> Board:
    """A built-in board by its name, or the user's own from a TOML file."""
    if name in board_names():
        return read_settings(_BUILT_IN / f"{name}.toml", Board)
    if Path(name).suffix.lower() == ".toml" or Path(name).is_file():
        return read_settings(name, Board)
    raise BadInput(f"{str(name)!r} is no FPGA board and no TOML file; {suggestion(str(name), board_names())}")
