"""What commands print: the result on stdout, as text or one JSON object, and everything else on stderr."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]

_emitted = False


def begin() -> None:
    """Start a command: nothing has been emitted yet."""
    global _emitted
    _emitted = False


def emit(as_json: bool, data: Mapping[str, Any], text: str) -> None:
    """Print a command's result. `data` may hold NumPy values, paths and dataclasses; NaN becomes null."""
    global _emitted
    _emitted = True
    print(json.dumps(plain(data), allow_nan=False) if as_json else text, flush=True)


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(text, file=sys.stderr, flush=True)


def fail(as_json: bool, message: str, exit_code: int) -> int:
    """Report why a command ends. With --json, stdout gets the error unless it already has the result."""
    note(f"hwres: {message}")
    if as_json and not _emitted:
        emit(True, {"error": message, "exit_code": exit_code}, "")
    return exit_code


def plain(value: Any) -> Any:
    """Convert `value` to the types that strict JSON can hold."""
    if hasattr(value, "__dataclass_fields__"):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return [plain(item) for item in sorted(value)]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned text: the first column to the left, the others to the right, floats to four figures."""
    cells = [[f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in (header, *cells)
    )


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Show a bar on stderr, if that is a terminal, and yield `advance(amount=1, total=None)`."""
    if not sys.stderr.isatty():
        yield lambda amount=1, total=None: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as display:
        task = display.add_task(description, total=total)
        yield lambda amount=1, total=None: display.update(task, advance=amount, total=total)
