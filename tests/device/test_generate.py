from pathlib import Path

import pytest

from hwres.device.generate import generated


@pytest.mark.parametrize("name", generated())
def test_generated_files_match_the_protocol_table(name):
    text = (Path(__file__).parents[2] / name).read_text(encoding="utf-8")
    assert text == generated()[name], "run `python -m hwres.device.generate`"
