"""What was known of earlier rows at the moment when each forecast was due."""

import numpy as np

from hwres.arrays import Floats, Wide

WINDOW = 20  # values in the running median


class PastValues:
    """For each row, the values of the rows with the same `key` that became known strictly before its time.

    Every feature that looks at other rows comes from here, so that none can see the future.
    """

    def __init__(self, key: Wide, time: Floats, known: Floats, values: Floats) -> None:
        closed = np.flatnonzero(np.isfinite(known) & np.isfinite(values))
        # Key and moment as one integer, so that a single search serves all keys.
        moments = np.unique(np.concatenate([time, known[closed]]))
        stamps = key[closed] * len(moments) + np.searchsorted(moments, known[closed])
        order = np.argsort(stamps, kind="stable")
        self._stop = np.searchsorted(stamps[order], key * len(moments) + np.searchsorted(moments, time))
        self._start = np.searchsorted(stamps[order], key * len(moments))
        rows = closed[order]
        self._key = key[rows]
        self._known = known[rows]
        self._values = values[rows]
        self._time = time

    @property
    def count(self) -> Floats:
        """How many values each row knows of."""
        return (self._stop - self._start).astype(float)

    def last(self, back: int = 1) -> Floats:
        """The newest value, or the one `back` places from the end. NaN if there is none."""
        return self._newest(self._values, back)

    def age(self, back: int = 1) -> Floats:
        """How long ago that value became known."""
        return self._time - self._newest(self._known, back)

    def median(self, window: int | None = None) -> Floats:
        """The median of the newest `window` values, or of all."""
        import pandas

        groups = pandas.Series(self._values).groupby(self._key)
        windows = groups.rolling(window, min_periods=1) if window else groups.expanding()
        return self._newest(np.asarray(windows.median(), np.float64), 1)

    def _newest(self, column: Floats, back: int) -> Floats:
        index = np.where(self._stop - back >= self._start, self._stop - back, -1)
        return np.append(column, np.nan)[index]
