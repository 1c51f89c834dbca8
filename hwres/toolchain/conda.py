"""Fetching programs from conda-forge into the cache, with no conda and no root."""

import os
import platform
import shutil
import sys
from collections.abc import Coroutine, Sequence
from pathlib import Path

from hwres.errors import ToolchainNotFound
from hwres.toolchain.cache import cached_build


def environment(name: str, packages: Sequence[str], what: str) -> Path:
    """The prefix that holds `packages`, fetched on first need. `what` names them to the user."""
    key = [sys.platform, platform.machine(), *packages]
    return cached_build(name, key, lambda prefix: _fetch(prefix, packages, what))


def _fetch(prefix: Path, packages: Sequence[str], what: str) -> None:
    import rattler

    channel = os.environ.get("HWRES_CONDA_CHANNEL", "conda-forge")
    downloads = prefix / ".downloads"

    async def solve_and_install() -> None:
        records = await rattler.solve(
            [channel],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        size = f"a {megabytes:.0f} MB download, about five times that on disk"
        print(f"Fetching {what} from {channel} ({size}) into {prefix}", file=sys.stderr)
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty())

    try:
        _complete(solve_and_install())
    except Exception as error:  # rattler's errors have no common base
        cause = " ".join(str(error).split())[:300]
        raise ToolchainNotFound(
            f"could not fetch {what} from {channel}: {cause}. Put it on PATH, or try again online"
        ) from error
    shutil.rmtree(downloads, ignore_errors=True)


def _complete(work: Coroutine[None, None, None]) -> None:
    """`asyncio.run`, also from a notebook, whose own loop already occupies this thread."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        asyncio.run(work)
    else:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, work).result()
