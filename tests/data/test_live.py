"""Live rows are answered one by one, and mean what they would in a file."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hwres.data import Columns, LiveReader
from hwres.errors import BadInput

COLUMNS = Columns(("a",), ("b",), header=("t", "a", "b"), time=("t",), missing=("-200",))


def read(text, columns=COLUMNS, **options):
    return list(LiveReader(text.splitlines(keepends=True), columns, **options))


def test_no_line_is_read_before_the_last_is_answered():
    given = []

    def lines():
        for line in ("a\n", "1\n", "2\n", "3\n"):
            given.append(line)
            yield line

    assert [(row.u[0], len(given)) for row in LiveReader(lines(), COLUMNS)] == [(1, 2), (2, 3), (3, 4)]


@pytest.mark.parametrize(
    "text",
    [
        "t,a,b\n0,1.5,10\n1,2,20\n",
        "\ufeffB;A\r\n10;1,5\r\n\r\n20;2\r\n",
        "0,1.5,10\n1,2,20",
        "# a comment\n1.5 10\n2   20\n",
        "Report\na\tb\n1.5\t10\n2\t20\nTotal\t30\n",
        "a\n1,5\n2\n",
        "1.5\n2\n",
    ],
)
def test_the_header_is_optional_and_the_separator_is_found(text):
    assert [row.u.tolist() for row in read(text)] == [[1.5], [2]]


def test_a_row_carries_its_time_and_target():
    reader = LiveReader(["t,a,b", "7,1,10"], COLUMNS)
    (row,) = reader
    assert (row.time, row.target.tolist(), row.line, reader.time_name) == ("7", [10], 2, "t")


@pytest.mark.parametrize(
    ("horizon", "measured"), [(0, [np.nan, 10, 20]), (1, [np.nan, 20, 30]), (2, [np.nan, np.nan, 30])]
)
def test_feedback_is_the_newest_target_that_training_would_have_seen(horizon, measured):
    rows = read("1,10\n2,20\n3,30\n", Columns(("a",), ("b",), horizon))
    assert_array_equal([row.measured[0] for row in rows], measured)


def test_missing_inputs_are_held_and_counted():
    notes = []
    rows = read("a,b\n1,10\n,20\n-200,\n", note=notes.append)
    assert [row.u[0] for row in rows] == [1, 1, 1]
    assert np.isnan(rows[2].target[0])
    assert "line 3" in notes[0]
    assert "2 missing values" in notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\nx,3\n", "stdin line 4: 'x' in column 'a' is not a number"),
        ("a\nx\n1\n", "stdin line 2: 'x' in column 'a' is not a number"),
        ("a,b\n1,2\n3\n", "stdin line 3 has 1 cell where other rows have 2"),
        ("1\ninf\n", "stdin line 2: column '1' is infinite"),
        ("c\n1\n", "no column 'a'"),
    ],
)
def test_a_bad_row_names_its_line(text, message):
    with pytest.raises(BadInput, match=message):
        read(text)
