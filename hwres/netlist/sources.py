"""A design's Verilog, held by content so that it can be cached, stored and sent to other machines."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from hwres.errors import BadInput
from hwres.toolchain.cache import digest

_QUOTED = re.compile(rb'"([^"\n\0]{1,255})"')


@dataclass(frozen=True)
class VerilogSources:
    """The tools run in `folder`, to which `sources`, `include_dirs` and quoted names are relative."""

    files: dict[str, bytes]  # by path below the lowest folder that holds them all
    folder: str  # likewise
    sources: tuple[str, ...]
    include_dirs: tuple[str, ...]
    top: str
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    parameters: tuple[str, ...] = ()  # NAME=VALUE, where the value is Verilog

    @property
    def digest(self) -> str:
        return digest([msgspec.msgpack.encode(self)])

    def write(self, root: Path) -> Path:
        """Copy the files to below `root`, and return the folder in which the tools run."""
        for folder in (".", *self.include_dirs):
            (root / self.folder / folder).resolve().mkdir(parents=True, exist_ok=True)
        for name, contents in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(contents)
        return root / self.folder


def gather(
    folder: Path,
    sources: Sequence[Path],
    top: str,
    include_dirs: Sequence[Path] = (),
    defines: Sequence[str] = (),
    parameters: Sequence[str] = (),
) -> VerilogSources:
    """Read `sources`, and every file that they name in quotes, as `include and $readmemh do."""
    folder = _absolute(folder)
    sources = list(dict.fromkeys(map(_absolute, sources)))
    for path in include_dirs:
        if not path.is_dir():
            raise BadInput(f"the include folder {path} does not exist")
    include_dirs = list(dict.fromkeys([*map(_absolute, include_dirs), *(path.parent for path in sources)]))

    def named_in(text: bytes, beside: Path) -> list[Path]:
        names = map(os.fsdecode, dict.fromkeys(_QUOTED.findall(text)))
        places = (_absolute(place / name) for name in names for place in (beside, folder, *include_dirs))
        return [path for path in places if os.path.isfile(path)]

    files: dict[Path, bytes] = {}
    unread = [*sources, *named_in("\n".join([*defines, *parameters]).encode(), folder)]
    while unread:
        if (path := unread.pop()) not in files:
            try:
                files[path] = path.read_bytes()
            except OSError as error:
                raise BadInput(f"cannot read {path}: {error.strerror}") from None
            unread += named_in(files[path], path.parent)
    root = os.path.commonpath([folder, *include_dirs, *(path.parent for path in files)])
    return VerilogSources(
        files={os.path.relpath(path, root): files[path] for path in sorted(files)},
        folder=os.path.relpath(folder, root),
        sources=tuple(os.path.relpath(path, folder) for path in sources),
        include_dirs=tuple(os.path.relpath(path, folder) for path in include_dirs),
        top=top,
        defines=tuple(defines),
        parameters=tuple(parameters),
    )


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
