"""Every reader of JSON refuses a file that nests deeper than Python can follow, and names it."""

import numpy as np
import pytest

from hwres.training.synthetic import random_model

DEEP = '{"format": 1, "x": ' + "[" * 200_000 + "]" * 200_000 + "}\n"


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("plan.json", "fleet run ."),
        ("build.json", "flash . --dry-run"),
        ("campaign.json", "replay . 0"),
        ("events.jsonl", "forecast events.jsonl"),
        ("forecaster.json", "forecast table.csv --load forecaster.json"),
        ("beam.jsonl", "beam analyse beam.jsonl --fluence 1e6"),
        ("deep.npz", "export deep.npz -o c"),
        ("checkpoint.npz", "run m.npz henon --device model --state ."),
    ],
)
def test_deeply_nested_json_is_refused(cli, tmp_path, monkeypatch, file, command):
    monkeypatch.chdir(tmp_path)
    random_model(0).save("m.npz")
    if file.endswith(".npz"):
        np.savez(file, header=np.array(DEEP.encode()), facts=np.array(DEEP))
    else:
        (tmp_path / file).write_text(DEEP)
    done = cli(*command.split())
    assert done.code == 2
    assert file in done.stderr
