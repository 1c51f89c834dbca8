"""The Verilog sources that a simulation or a bitstream is made from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hwres.errors import BadInput
from hwres.files import PathLike
from hwres.toolchain.cache import build_hash
from hwres.toolchain.sources import source_dir

_SUBFOLDERS = ("prim", "core", "link", "soc")


@dataclass(frozen=True)
class Rtl:
    """A folder of modules and packages, flat or in hwres's subfolders, and the files they include."""

    folder: Path

    @classmethod
    def find(cls, folder: PathLike | None = None) -> Self:
        """The user's folder, or else the sources that come with hwres."""
        found = cls(source_dir("rtl") if folder is None else Path(folder).resolve())
        if not any(source.stem == "hwres_node" for source in found.sources):
            raise BadInput(f"{folder} has no hwres_node.sv; start from a copy of {source_dir('rtl')}")
        if any(
            "`define HWRES_LINK_VERSION 1" in header.read_text(errors="replace") for header in found.headers
        ):
            raise BadInput(
                f"{folder} speaks protocol 1; make your changes again in a copy of {source_dir('rtl')}"
            )
        return found

    @property
    def sources(self) -> list[Path]:
        """Packages, named `*_pkg`, come first, as compilers need. The board tops are left out."""
        folders = [self.folder, *(self.folder / name for name in _SUBFOLDERS)]
        files = [file for folder in folders for kind in ("*.sv", "*.v") for file in folder.glob(kind)]
        return sorted(files, key=lambda file: (not file.stem.endswith("_pkg"), file.name))

    @property
    def headers(self) -> list[Path]:
        return sorted(self.folder.glob("*.*vh"))

    @property
    def build(self) -> int:
        return build_hash([*self.sources, *self.headers])
