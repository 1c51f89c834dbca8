"""TOML files become dataclasses, and every mistake in one is named."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from hwres.data.settings import read_settings
from hwres.errors import BadInput


@dataclass(frozen=True)
class Node:
    name: str
    data: Path | None = None


@dataclass(frozen=True)
class Plan:
    node: tuple[Node, ...] = ()
    mixing_rate: float = 0.1


def test_tables_nest_and_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "plan.toml").write_text(
        '\ufeffmixing-rate = 1\n[[node]]\nname = "a"\ndata = "a.csv"\n', "utf-8"
    )
    assert read_settings(tmp_path / "plan.toml", Plan) == Plan((Node("a", tmp_path / "a.csv"),), 1.0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[node]]\nname = "a"\n[[node]]\nnmae = "b"', "unknown key 'nmae' in node 2; did you mean 'name'"),
        ('mixing_rate = "high"', "Expected `float`, got `str` - at `mixing_rate`"),
        ("[[node]]", "missing required field `name`"),
        ("a = 1\nb =", "plan.toml: Invalid value"),
        pytest.param("a = " + "[" * 1000 + "]" * 1000, "nested too deeply", id="arrays"),
        pytest.param("a = " + "{a=" * 1000 + "1" + "}" * 1000, "nested too deeply", id="tables"),
        pytest.param("a." * 30_000 + "a = 1", "at most 32 parts", id="dotted key"),
        pytest.param("[" + '\'a\' . "\\"".' * 9000 + "a]", "at most 32 parts", id="quoted header"),
        pytest.param("# " * 200_000, "at most 250,000 bytes", id="long file"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(BadInput, match=message):
        read_settings(tmp_path / "plan.toml", Plan)
