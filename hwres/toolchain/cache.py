"""The user's cache of tools and builds, each in a folder named by a hash of what it was made from."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hwres.errors import BadInput

Key = Iterable[str | bytes | Path]

# Written last, so that a build which failed or was killed is never taken for a finished one.
_DONE = ".done"
# A subfolder with a file of this name is no part of its parent's hash. A build that uses it names it itself.
_APART = ".hashed-apart"


def is_plain(path: Path) -> bool:
    """Whether make and the shell both take `path` as one literal word."""
    return re.fullmatch(r"[\w/.+@-]+", str(path)) is not None


def cache_dir() -> Path:
    """$HWRES_CACHE, else the platform's cache folder. It may not exist yet.

    GNU make cannot work under a path with a space, so a private folder in /var/tmp stands in for one.
    """
    if chosen := os.environ.get("HWRES_CACHE"):
        folder = Path(chosen).expanduser().resolve()
    else:
        from platformdirs import user_cache_path

        folder = user_cache_path("hwres").resolve()
    return folder if is_plain(folder) else _stand_in(folder)


def cached_build(name: str, key: Key, build: Callable[[Path], None]) -> Path:
    """The folder that `build` has filled for this key, calling it with an empty one if need be.

    A `Path` in the key stands for its contents, a folder's being the names and contents of its files.
    The folder never moves, so a build may record its own path. Of several processes that want the same
    build, one makes it and the others wait.
    """
    parts = list(key)
    while True:
        wanted = digest(parts)
        folder = cache_dir() / f"{name}-{wanted}"
        if (folder / _DONE).exists():
            return folder
        with _locked(folder):
            if (folder / _DONE).exists():
                return folder
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            # A source saved during the build would leave a result filed under its old contents.
            if digest(parts) == wanted:
                (folder / _DONE).touch()
                return folder


def digest(key: Key) -> str:
    """A short hash of a key. It does not depend on where the key's files are."""
    total = hashlib.sha256()
    for part in key:
        for piece in _pieces(part):
            total.update(len(piece).to_bytes(8, "little") + piece)
    return total.hexdigest()[:16]


def build_hash(sources: Key) -> int:
    """The hash that a device made from these sources reports: 31 bits, so that it is a Verilog integer."""
    return int(digest(sources)[:8], 16) >> 1


def _pieces(part: str | bytes | Path) -> Iterator[bytes]:
    if not isinstance(part, Path):
        yield os.fsencode(part)
    elif not part.is_dir():
        yield part.read_bytes()
    else:
        for entry in sorted(part.iterdir()):
            if entry.name.startswith((".", "__pycache__")) or (entry / _APART).exists():
                continue
            if entry.is_file() or entry.is_dir():
                yield os.fsencode(entry.name)
                yield digest([entry]).encode()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(
            f"cannot make the cache {folder.parent}: {error.strerror}; set HWRES_CACHE to another folder"
        ) from error
    lock = FileLock(folder.with_name(f"{folder.name}.lock"))
    try:
        lock.acquire(timeout=2)
    except Timeout:
        print(f"Waiting for another hwres to finish {folder}", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _stand_in(wanted: Path) -> Path:
    folder = Path("/var/tmp").resolve() / f"hwres-{os.getuid()}-{digest([str(wanted)])}"
    try:
        folder.mkdir(mode=0o700)
        print(f"make cannot build under '{wanted}', so the cache is {folder}", file=sys.stderr)
    except FileExistsError:
        # Programs are run from the cache, and anyone may create a folder in /var/tmp.
        if folder.lstat().st_uid != os.getuid():
            raise BadInput(f"{folder} is another user's; set HWRES_CACHE to a path without spaces") from None
    return folder
