"""CSV output reads back exactly, and no text in it is a formula."""

import csv
import io

import numpy as np
import pytest

from hwres.data.writer import CsvWriter, write_csv


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", " =1"])
def test_a_formula_is_written_as_text(text):
    file = io.StringIO()
    CsvWriter(file, [text, "x"]).block([[text], np.array([text])])
    assert list(csv.reader(io.StringIO(file.getvalue()))) == [[f"'{text}", "x"], [f"'{text}"] * 2]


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
