"""A campaign's totals and ranking, against the same figures computed from its rows."""

import html
import re
import shlex
from pathlib import Path

import pytest

from hwres.campaign.options import KINDS
from hwres.campaign.summary import summarise
from tests.campaign.conftest import results


def test_each_kind_has_a_total_of_its_own_and_no_total_pools_them(campaign, tmp_path):
    found = campaign("--faults", 440, "--kinds", "all", "--json").json
    rows = results(tmp_path / "out")
    assert tuple(found["kinds"]) == KINDS
    assert set(found["weighted"].values()) == {None}
    for kind, total in found["kinds"].items():
        rates = rows[rows["kind"] == kind].groupby("stratum")["silent"].mean()
        bits = {name: stratum["bits"] for name, stratum in total["strata"].items()}
        wanted = sum(rates[name] * bits[name] for name in bits) / sum(bits.values())
        assert total["weighted"]["silent"]["value"] == pytest.approx(wanted)
        assert total["left_out"] == []
    assert sum(total["silent"] for total in found["kinds"].values()) == rows["silent"].sum()
    text = campaign("--faults", 440, "--kinds", "all").stdout
    assert re.findall(r"^(\w+): weighted", text, re.MULTILINE) == list(KINDS)


def test_a_total_says_which_bits_the_engine_left_out(campaign):
    whole = campaign("--faults", 2, "--json", out="whole").json["strata"]
    options = ("--faults", 64, "--engine", "model")
    part = campaign(*options, "--json").json
    unreached = whole["memory"]["bits"] - part["strata"]["memory"]["bits"]
    assert unreached > 0
    for text in (campaign(*options).stdout, Path(part["report"]).read_text()):
        assert f"{whole['flip-flop']['bits']:,} flip-flop bits that the model engine cannot reach" in text
        assert f"{unreached:,} memory bits that the model engine cannot reach" in text


def test_registers_are_ranked_by_their_share_of_the_whole(campaign, tmp_path):
    found = campaign("--faults", 1000, "--json").json
    rows = results(tmp_path / "out")
    weights = {name: stratum["bits"] / stratum["faults"] for name, stratum in found["strata"].items()}
    silent = rows[rows["silent"]]
    wanted = silent["stratum"].map(weights).groupby(silent["register"]).sum()
    wanted /= wanted.sum()
    summary = summarise(tmp_path / "out")
    shares = summary.shares("silent", lambda category: category.register)
    assert {name: share.value for name, share in shares.items() if share.value} == pytest.approx(dict(wanted))
    assert all(share.low <= share.value <= share.high for share in shares.values())

    table = Path(found["report"]).read_text().split("Share of silent failures")[1].split("</table>")[0]
    cells = [re.findall(r"<td[^>]*>(.*?)</td>", line) for line in table.split("<tr>")[1:]]
    shown = [float(row[-1].split("%")[0]) / 100 for row in cells if not row[-1].startswith("&lt;")]
    assert shown == pytest.approx(sorted(wanted, reverse=True)[: len(shown)], rel=0.005)
    assert len(shown) > 10
    (memory,) = (size for size in summary.sizes if size.stratum == "memory")
    assert cells[0][1] == f"{memory.registers[wanted.idxmax()]:,}"


@pytest.mark.parametrize("name", ["-out", "--json", "a 'b' $c"])
def test_the_reports_commands_run_whatever_the_names(cli, model_file, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("-m.npz").write_bytes(model_file.read_bytes())
    options = ("--steps", 36, "--window", 6, "--protection", "none", "--faults", 16)
    assert cli("campaign", "./-m.npz", "henon", f"--out={name}", *options).code == 0
    page = (tmp_path / name / "report.html").read_text()
    replays, again = (html.unescape(text) for text in re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL))
    for command in (replays.splitlines()[0].replace(".fst", ".vcd"), again):
        assert cli(*shlex.split(command)[1:]).code == 0
