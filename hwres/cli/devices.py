"""The options that choose a device or configure the RTL, for every command that has them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hwres.device.protocol import DEFAULT_BAUD as DEFAULT_BAUD

if TYPE_CHECKING:
    from hwres.device.device import Device
    from hwres.device.hardware import Hardware


DeviceOption = Annotated[
    str, typer.Option("--device", metavar="DEVICE", help="sim, model, or a serial port or pyserial URL.")
]
BaudOption = Annotated[int, typer.Option("--baud", min=1, help="Of a serial port.")]
ProtectionOption = Annotated[
    Literal["none", "detect", "correct"] | None,
    typer.Option("--protection", help="On-chip checks.  [default: detect]"),
]
SparesOption = Annotated[
    int | None,
    typer.Option("--spares", min=0, help="Spare slots for neurons to move to.  [default: every free one]"),
]
BoardOption = Annotated[
    str | None,
    typer.Option("--board", metavar="BOARD", help="Use the parameters of this board: a name or a TOML file."),
]
RtlOption = Annotated[Path | None, typer.Option("--rtl", metavar="DIR", help="Your own copy of the Verilog.")]


def board_hardware(board: str | None, protection: str | None) -> Hardware | None:
    """The parameters of a board's bitstream, if a board was named."""
    if board is None:
        return None
    from hwres.boards import records

    return records.board_hardware(board, protection)


def open_device(
    device: str, baud: int, protection: str | None, spares: int | None, board: str | None, rtl: Path | None
) -> Device:
    from hwres.device.connect import connect

    hardware = board_hardware(board, protection)
    return connect(device, baud=baud, protection=protection, spares=spares, hardware=hardware, rtl=rtl)
