"""A build for an FPGA board or the microcontroller, and the folder that keeps one for flashing later."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import msgspec

from hwres.boards.capacity import REFERENCE_NEURONS, ModelFit, most_neurons, reference_fit
from hwres.boards.placement import Usage, place
from hwres.boards.records import FirmwareBoard, board_hardware, find_record
from hwres.boards.synthesis import BoardDesign
from hwres.errors import BadInput, DoesNotFit
from hwres.files import PathLike, write_files
from hwres.model.formats import Formats
from hwres.protocol.hardware import Hardware
from hwres.toolchain import firmware
from hwres.toolchain.rtl import Rtl

FORMAT = 1
RECORD = "build.json"


@dataclass(frozen=True)
class Build:
    """What was built. `reference` is the default model of 100 neurons on it, if that fits."""

    board: str
    family: str
    loader: str | None
    hardware: Hardware
    baud: int
    bitstream: Path
    sha256: str
    clock_mhz: float
    fmax_mhz: float | None
    seed: int | None
    resources: dict[str, Usage]
    reference: ModelFit | None
    most_neurons: int
    logs: tuple[Path, ...] = ()
    format: int = FORMAT

    def save(self, folder: PathLike) -> Self:
        """Copy the build into a folder, and return it as it is there."""
        folder = Path(folder)
        copies = {folder / file.name: file.read_bytes() for file in (self.bitstream, *self.logs)}
        record = msgspec.json.format(msgspec.json.encode(self._within(Path()), enc_hook=str)) + b"\n"
        write_files(copies | {folder / RECORD: record})
        return self._within(folder)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """The build that `save` left in a folder. Its bitstream must be the one that was built."""
        folder, record = Path(folder), Path(folder) / RECORD
        try:
            text = record.read_bytes()
            if (found := msgspec.json.decode(text, type=dict).get("format")) != FORMAT:
                raise BadInput(f"its format is {found}, and this hwres reads {FORMAT}")
            build = msgspec.json.decode(text, type=cls, dec_hook=lambda _, name: Path(name))._within(folder)
            if _sha256(build.bitstream) != build.sha256:
                raise BadInput(f"{build.bitstream.name} has changed since it was built")
        except OSError as error:
            raise BadInput(f"{folder} holds no build: {error.filename}: {error.strerror}") from None
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise BadInput(f"cannot use {record}: {error}") from None
        return build

    def _within(self, folder: Path) -> Self:
        logs = tuple(folder / log.name for log in self.logs)
        return replace(self, bitstream=folder / self.bitstream.name, logs=logs)


def build(
    board: str,
    *,
    protection: str | None = None,
    bits: int = 16,
    injector: bool = True,
    spares: int | None = None,
    baud: int | None = None,
    rtl: PathLike | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> Build:
    """Build for a board's name or TOML file, or fetch the result from the cache.

    Every free cell is a spare slot, so `spares` changes no hardware: it is how many the reference model
    must leave, and how many `most_neurons` allows for.
    """
    hardware = replace(board_hardware(board, protection, Formats(bits).bits), injector=injector)
    reference = reference_fit(hardware)
    if spares and spares > (free := reference.spare_slots if reference else 0):
        raise DoesNotFit(
            f"{spares} spare slots were asked for, and {REFERENCE_NEURONS} neurons leave {board} {free}"
        )
    capacity = reference, most_neurons(hardware, spares or 0)
    record = find_record(board)
    if isinstance(record, FirmwareBoard):
        if rtl is not None:
            raise BadInput(f"{board} runs firmware and has no RTL")
        return _firmware(replace(record, baud=baud or record.baud), hardware, *capacity)
    design = BoardDesign(replace(record, baud=baud or record.baud), hardware, Rtl.find(rtl))
    placed = place(design, announce)
    return Build(
        record.name,
        record.family,
        record.loader,
        replace(hardware, build=design.rtl.build),
        design.board.baud,
        placed.bitstream,
        _sha256(placed.bitstream),
        design.clock.mhz,
        round(placed.fmax_mhz, 2),
        placed.seed,
        placed.resources,
        *capacity,
        placed.logs,
    )


def _firmware(board: FirmwareBoard, hardware: Hardware, reference: ModelFit | None, most: int) -> Build:
    image = firmware.stm32f405(hardware.parameters, board.baud, board.pins)
    return Build(
        board=board.name,
        family=board.family,
        loader=None,
        hardware=replace(hardware, build=firmware.firmware_build()),
        baud=board.baud,
        bitstream=image.binary,
        sha256=_sha256(image.binary),
        clock_mhz=firmware.CLOCK_MHZ,
        fmax_mhz=None,
        seed=None,
        resources={
            "flash_bytes": Usage(image.flash_bytes, firmware.FLASH_BYTES),
            "ram_bytes": Usage(image.ram_bytes, firmware.RAM_BYTES),
        },
        reference=reference,
        most_neurons=most,
    )


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
