"""Reading the ports of one instance, cycle by cycle, from a VCD or FST waveform."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pywellen

from hwres.arrays import Wide
from hwres.checks import suggestion
from hwres.errors import BadInput
from hwres.netlist.kernels import Bits

UNKNOWN = 2  # an x or a z, or a signal before its first value
MOST_SAMPLES = 1 << 28  # cycles times bits of the ports

_DIGITS = bytes({ord("0"): 0, ord("1"): 1}.get(code, UNKNOWN) for code in range(256))


class PortRecording:
    """`edges` has the time of each active clock edge. Cycle n ends with edge n, counting from 0."""

    def __init__(self, path: Path, scope: str, clock: str, rising: bool, widths: Mapping[str, int]) -> None:
        self.path = path
        if not path.is_file():
            raise BadInput(f"cannot read {path}: there is no such file")
        with _reading(path):
            waveform = pywellen.Waveform(str(path), multi_threaded=False)
            scopes = {each.full_name: each for each in waveform.all_scopes()}
            self._unit = waveform.timescale
        if scope not in scopes:
            # Verilator puts a scope of its own above the bench.
            inner = [name for name in scopes if name.endswith(f".{scope}")]
            raise BadInput(
                f"{path} has no scope {scope!r}; {suggestion(scope, inner or sorted(scopes)[:50])}"
            )
        variables = {each.name.strip("\\ "): each for each in scopes[scope].vars()}
        self._changes: dict[str, tuple[Wide, Bits]] = {}
        for name, width in {clock: 1, **widths}.items():
            if name not in variables:
                raise BadInput(f"{path} has no signal {scope}.{name}; record every port of the design")
            if variables[name].bitwidth != width:
                raise BadInput(
                    f"{scope}.{name} has {variables[name].bitwidth} bits in {path} and {width} in the design"
                )
            with _reading(path):
                self._changes[name] = _decoded(list(variables[name].signal), width)

        times, levels = self._changes[clock]
        settled = np.append(times[1:] != times[:-1], True)
        times, levels = times[settled], levels[settled, 0]
        self.edges = times[1:][(levels[:-1] == int(not rising)) & (levels[1:] == int(rising))]
        if not len(self.edges):
            raise BadInput(f"{scope}.{clock} has no {'rising' if rising else 'falling'} edge in {path}")
        if len(self.edges) * (bits := sum(widths.values())) > MOST_SAMPLES:
            raise BadInput(
                f"{path} has {len(self.edges):,} cycles, and at most {MOST_SAMPLES // bits:,} can be used "
                f"with {bits:,} bits of ports"
            )

    def before_edges(self, name: str) -> Bits:
        """A row for each cycle, with the bits that a signal had just before its clock edge."""
        times, values = self._changes[name]
        return np.asarray(values[times.searchsorted(self.edges, "left") - 1])

    def at_edges(self, name: str) -> Bits:
        """The same, with the changes that were recorded at the very time of the edge."""
        times, values = self._changes[name]
        return np.asarray(values[times.searchsorted(self.edges, "right") - 1])

    def time_of(self, cycle: int) -> str:
        time = int(self.edges[cycle])
        return f"{time * self._unit.factor} {self._unit.unit}" if self._unit else f"time {time}"


def _decoded(changes: list[tuple[int, Any]], width: int) -> tuple[Wide, Bits]:
    """The times of a signal's changes and its bits after each. pywellen gives a value with an x as text."""
    texts = (value if isinstance(value, str) else f"{value:0{width}b}" for _, value in changes)
    digits = ("x" * width + "".join(texts)).encode().translate(_DIGITS)
    times = np.array([-1, *(time for time, _ in changes)], np.int64)
    return times, np.frombuffer(digits, np.uint8).reshape(-1, width)[:, ::-1]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """On a damaged file, pywellen's Rust prints to both standard streams and may raise a BaseException."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with open(os.devnull, "wb") as nowhere:
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise BadInput(f"cannot read {path}: {' '.join(str(error).split())[:200]}") from None
    finally:
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)
