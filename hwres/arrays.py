"""The array types that every package shares, and the parts of arrays that are laid end to end."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int32]  # fixed-point values of one device word
Wide = NDArray[np.int64]  # readout weights, stored words with their check bits, and row numbers
Shorts = NDArray[np.int16]
Indices = NDArray[np.uint32]  # unsigned, so that Numba adds no test for a negative index
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]
Rows = NDArray[np.uint64]  # in the netlist simulator: a row for each value, with a bit for each lane
Octets = NDArray[np.uint8]
Integers = NDArray[np.integer]  # of any width
Array = NDArray[Any]  # of any type, text included


def spans(starts: Wide, rows: int) -> list[slice]:
    """The rows of each recording."""
    return [slice(*ends) for ends in pairwise([*starts.tolist(), rows])]
