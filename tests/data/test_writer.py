"""CSV output reads back exactly, and no text in it is a formula."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hwres.data.writer import CsvWriter, write_csv


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =1"])
def test_a_formula_is_written_as_text(text):
    file = io.StringIO()
    CsvWriter(file, [text, "x"]).block([[text], np.array([text])])
    assert list(csv.reader(io.StringIO(file.getvalue()))) == [[f"'{text}", "x"], [f"'{text}"] * 2]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@given(st.text(st.sampled_from('=+@ ",;\t\r\na1')))
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_assumes(separator, text):
    file = io.StringIO()
    CsvWriter(file).row([0, text + "a"])
    assert [len(row) for row in csv.reader(io.StringIO(file.getvalue(), newline=""))] == [2]
    cells = [cell for row in csv.reader(io.StringIO(file.getvalue()), delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "@"))]


def test_numbers_keep_their_spelling():
    file = io.StringIO()
    CsvWriter(file).block([np.array([1.0, 1e-7, 1e16, -np.inf, np.nan]), np.arange(5)])
    assert file.getvalue() == "1.0,0\n1e-7,1\n1e16,2\n-inf,3\n,4\n"


def test_rows_and_blocks_give_the_same_exact_cells():
    columns = [
        np.arange(3),
        np.array([-0.1, np.nan, 1 / 3]),
        np.array([True, False, True]),
        ["-5", 'a,"b"', None],
    ]
    rows, block = io.StringIO(), io.StringIO()
    CsvWriter(block).block(columns)
    for row in zip(*columns, strict=True):
        CsvWriter(rows).row(row)
    assert rows.getvalue() == block.getvalue() == '0,-0.1,1,-5\n1,,0,"a,""b"""\n2,0.3333333333333333,1,\n'


def test_a_dash_is_stdout(capsys):
    with write_csv("-", ["a"]) as writer:
        writer.row([1])
    assert capsys.readouterr().out == "a\n1\n"


@pytest.mark.parametrize(("live", "meanwhile"), [(False, "old"), (True, "a\n1\n")])
def test_only_a_live_file_changes_before_the_end(tmp_path, live, meanwhile):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with write_csv(path, ["a"], live=live) as writer:
        writer.row([1])
        assert path.read_text() == meanwhile
    assert path.read_text() == "a\n1\n"
