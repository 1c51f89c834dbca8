"""Where the Verilog, the benches and the firmware are, in a checkout and in an installed wheel."""

from pathlib import Path
from typing import Literal

from hwres.errors import ToolchainNotFound

_PACKAGE = Path(__file__).resolve().parent.parent


def source_dir(name: Literal["rtl", "sim", "firmware"]) -> Path:
    """The folder of that name: a wheel has it under `hwres/_sources/`, a checkout beside the package."""
    for folder in (_PACKAGE / "_sources" / name, _PACKAGE.parent / name):
        if folder.is_dir():
            return folder
    raise ToolchainNotFound(f"this installation of hwres has no {name}/ folder; install it again")
