"""`hwres build`: a bitstream for an FPGA board, or the firmware for the microcontroller."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hwres.cli.devices import MAX_BAUD, ProtectionOption, RtlOption, SparesOption
from hwres.cli.groups import with_groups
from hwres.cli.output import JsonOption, emit, note, plain, table
from hwres.files import check_output_dir

if TYPE_CHECKING:
    from hwres.boards.builds import Build

BOARD_HELP = "icebreaker, ulx3s, tangnano20k, stm32f405, pyboard, feather_f405, or a TOML file."


@dataclass(frozen=True)
class BuildOptions:
    """What to build, on whichever board."""

    protection: ProtectionOption = None
    bits: Annotated[int | None, typer.Option(help="Word width: 12, 16 or 18.  [default: 16]")] = None
    no_injector: Annotated[bool, typer.Option("--no-injector", help="Leave the fault injector out.")] = False
    spares: SparesOption = None
    baud: Annotated[int | None, typer.Option(min=1, max=MAX_BAUD, help="[default: the board's]")] = None
    rtl: RtlOption = None

    def build(self, board: str) -> Build:
        from hwres.boards.builds import build

        return build(
            board,
            protection=self.protection,
            bits=16 if self.bits is None else self.bits,
            injector=not self.no_injector,
            spares=self.spares,
            baud=self.baud,
            rtl=self.rtl,
            announce=note,
        )


@with_groups
def command(
    board: Annotated[str, typer.Option("--board", metavar="BOARD", help=BOARD_HELP)],
    out: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="DIR", help="Copy the build here from the cache.")
    ] = None,
    *,
    options: BuildOptions,
    as_json: JsonOption = False,
) -> None:
    """Build for a board, and report resources, timing and capacity. Missed timing exits with 1."""
    if out is not None:
        check_output_dir(out)
    built = options.build(board)
    built = built if out is None else built.save(out)
    emit(as_json, _result(built), _summary(built))


def _result(built: Build) -> dict[str, Any]:
    """The firmware's cycles depend on its compiler and the chip's caches, and are not known."""
    fit, timed = built.reference, built.fmax_mhz is not None
    checked, audited = fit.link_rates(built.baud) if fit else (None, None)
    return {
        **{key: value for key, value in plain(built).items() if key not in ("format", "reference")},
        "cycles_per_step": fit.cycles_per_step if fit and timed else None,
        "steps_per_second": fit.core_rate(built.clock_mhz) if fit and timed else None,
        "link_steps_per_second": {"all": checked, "outputs": audited},
        "spare_slots": fit.spare_slots if fit else None,
    }


def _summary(built: Build) -> str:
    hardware, fit = built.hardware, built.reference
    usage = [
        (kind.replace("_", " "), f"{each.used:,}", f"{each.available:,}", f"{each.used / each.available:.0%}")
        for kind, each in built.resources.items()
    ]
    timing = ""
    if built.fmax_mhz is not None:
        caveat = "" if built.family == "ecp5" else ", the hard multipliers' own delay left out"
        timing = f" (Fmax {built.fmax_mhz:g} MHz{caveat})"
    lines = [
        f"{built.board}: {hardware.bits}-bit words, {hardware.lanes} lanes, "
        f"protection {hardware.protection}, {'with' if hardware.injector else 'no'} injector",
        table(["resource", "used", "of", ""], usage),
        f"Clock {built.clock_mhz:g} MHz{timing}, serial link {built.baud} baud",
        f"Holds about {built.most_neurons} neurons at density 0.1",
    ]
    if fit:
        checked, audited = fit.link_rates(built.baud)
        core = f"take {fit.cycles_per_step} cycles a step ({fit.core_rate(built.clock_mhz):,} steps/s) and "
        lines += [
            f"{fit.neurons} neurons {core if timing else ''}leave {fit.spare_slots} spare slots",
            f"The link carries at most {checked:,} steps/s with every state, {audited:,} with outputs alone",
        ]
    return "\n".join([*lines, f"Built {built.bitstream}, build hash {hardware.build:08x}"])
