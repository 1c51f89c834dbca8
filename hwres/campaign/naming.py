"""Checks that a user's RTL names its state as a campaign expects."""

from pathlib import Path

from hwres.campaign.roles import TOP
from hwres.errors import BadInput
from hwres.protocol.hardware import Hardware
from hwres.toolchain.cache import Key, cached_build
from hwres.toolchain.elaboration import Elaboration
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.tools import verilator


def check_names(rtl: Rtl, hardware: Hardware) -> None:
    """Refuse a design whose state is not exactly its `*_q` and `mem` variables, by which sites are found."""
    tool = verilator()
    options = ["--top-module", TOP, *(f"-G{name}={value}" for name, value in hardware.parameters.items())]

    def list_misnamed(folder: Path) -> None:
        design = Elaboration(tool, [*options, f"-I{rtl.folder}", *rtl.sources], folder)
        misnamed = {
            f"{name} in {module} {'holds state' if holds_state else 'holds no state'}"
            for module, name, holds_state in design.variables()
            if holds_state != (name == "mem" or name.endswith("_q"))
        }
        (folder / "misnamed").write_text("\n".join(sorted(misnamed)))

    key: Key = [tool.version, *options, Path(__file__)]
    if misnamed := (cached_build("names", key, list_misnamed) / "misnamed").read_text().splitlines():
        more = f" (and {len(misnamed) - 1} more)" if misnamed[1:] else ""
        raise BadInput(
            f"{rtl.folder}: {misnamed[0]}{more}; "
            "a campaign finds flip-flops by the name *_q, and memories as mem"
        )
