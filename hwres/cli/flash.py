"""`hwres flash`: put a build on its board, building it first if need be."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hwres.cli.build import BOARD_HELP, BuildOptions
from hwres.cli.groups import with_groups
from hwres.cli.output import JsonOption, emit, progress
from hwres.errors import BadInput
from hwres.protocol.table import USUAL_BAUDS


@with_groups
def command(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A folder from `hwres build`.")
    ] = None,
    board: Annotated[str | None, typer.Option("--board", metavar="BOARD", help=BOARD_HELP)] = None,
    *,
    options: BuildOptions,
    volatile: Annotated[
        bool, typer.Option("--volatile", help="Configure the FPGA and leave the board's flash as it is.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Build, and only print the command.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a build folder, or the build for --board, to the board on USB."""
    from hwres.boards.builds import Build
    from hwres.boards.flashing import Flasher

    if (folder is None) == (board is None):
        raise BadInput("give either a build folder or --board")
    if folder is not None and options != BuildOptions():
        raise BadInput(f"{folder} is already built; to change its options, give --board in its place")
    built = None if folder is None else Build.load(folder)
    flasher = Flasher(built.family, built.loader, volatile) if built else Flasher.of(str(board), volatile)
    if not dry_run:
        flasher.require()
    built = built or options.build(str(board))
    words = flasher.command(built.bitstream)
    text = shlex.join(words)
    if not dry_run:
        with progress(f"Flashing {built.board}"):
            flasher.flash(built.bitstream)
        rate = "" if built.baud in USUAL_BAUDS else f" --baud {built.baud}"
        text = f"Flashed {built.board}. `hwres doctor` lists ports; then: hwres verify --device PORT{rate}"
    result = {"command": words, "board": built.board, "bitstream": built.bitstream, "baud": built.baud}
    emit(as_json, {**result, "flashed": not dry_run}, text)
