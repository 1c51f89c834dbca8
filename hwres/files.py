"""Writing files so that a failure or an interruption loses nothing."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hwres.errors import BadInput

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Path:
    """Refuse, before any long work, a file that cannot be written or that is one of `inputs`.

    Folders that are missing are fine: writing makes them.
    """
    path = Path(path)
    if path.is_dir():
        raise BadInput(f"cannot write {path}: it is a folder")
    if _is_stream(path):
        return path
    if path.exists():
        if any(source and os.path.exists(source) and path.samefile(source) for source in inputs):
            raise BadInput(f"cannot write {path}: it is also an input")
        if not os.access(path, os.W_OK):
            raise BadInput(f"cannot write {path}: it is read-only")
    _check_folder(path.resolve().parent, path)
    return path


def check_output_dir(path: PathLike) -> Path:
    """Refuse, before any long work, a folder that can be neither written to nor made."""
    path = Path(path)
    _check_folder(path.resolve(), path)
    return path


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds, for writers that want a name.

    The scratch file is hidden, lies beside the target and has its suffix. A link is written through,
    and a device or pipe such as /dev/stdout is yielded as it is, since replacing it would destroy it.
    """
    path = check_output(path)
    if _is_stream(path):
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{os.urandom(6).hex()}.partial{target.suffix}")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: PathLike, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that replaces `path` if the block succeeds: UTF-8 text, or bytes with mode "wb"."""
    encoding, newline = (None, None) if "b" in mode else ("utf-8", "")
    with atomic_path(path) as scratch, scratch.open(mode, encoding=encoding, newline=newline) as file:
        yield file


@contextmanager
def exclusive(folder: Path, user: str) -> Iterator[None]:
    """Make `folder`, and keep a second `user`, such as a run, out of it."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise BadInput(f"another {user} is using {folder}") from None
    with lock:
        yield


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _check_folder(folder: Path, wanted: Path) -> None:
    nearest = next(parent for parent in (folder, *folder.parents) if parent.exists())
    if not nearest.is_dir():
        raise BadInput(f"cannot write {wanted}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise BadInput(f"cannot write {wanted}: no permission to write in {nearest}")
