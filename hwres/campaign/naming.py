"""Finds the flip-flops and memories of a user's RTL by elaboration, whatever their names."""

from pathlib import Path

from hwres.campaign.roles import TOP
from hwres.errors import BadInput
from hwres.protocol.hardware import Hardware
from hwres.toolchain.cache import Key, cached_build
from hwres.toolchain.elaboration import Elaboration
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.tools import verilator

_SETTINGS = "state.vlt"


def public_state(rtl: Rtl, hardware: Hardware) -> Path:
    """A file of Verilator's settings that shows C++ every variable which holds state, and no other."""
    tool = verilator()
    options = ["--top-module", TOP, *(f"-G{name}={value}" for name, value in hardware.parameters.items())]

    def build(folder: Path) -> None:
        design = Elaboration(tool, [*options, f"-I{rtl.folder}", *rtl.sources], folder)
        state = sorted({(module, name) for module, name, holds_state in design.variables() if holds_state})
        for module, name in state:
            if name.endswith("_i"):
                raise BadInput(
                    f"{rtl.folder}: {name} in {module} holds state, and _i marks an input; rename it"
                )
        lines = [f'public_flat_rd -module "{module}" -var "{name}"' for module, name in state]
        (folder / _SETTINGS).write_text("\n".join(["`verilator_config", *lines, ""]), encoding="utf-8")

    key: Key = [tool.version, *options, Path(__file__)]
    return cached_build("state", key, build) / _SETTINGS
