"""`hwres rate` on campaigns whose counts are known."""

import shutil
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import pandas as pd
import pytest
from markupsafe import Markup
from scipy import stats

from hwres.records.results import SCHEMA, Folder, StratumSize, to_table

RELEASED = Path(__file__).parents[1] / "fixtures" / "format1" / "campaign"
RATES = {"flip-flop": 1e-6, "memory": 2e-7, "configuration": 1e-7}
# For each stratum: its bits, the faults tried, and how many were silent and how many detected failures.
COUNTS = {
    "flip-flop": (2_000, 100, 1, 10),
    "memory": (50_000, 200, 0, 60),
    "configuration": (300_000, 400, 4, 100),
}


def given(rates):
    return "--per-bit-day", ",".join(f"{name}={rate}" for name, rate in rates.items())


@pytest.fixture
def campaign(tmp_path):
    """Writes the folder of a campaign on these strata."""

    def write(name, *strata, board=None, **settings):
        rows, sizes = [], []
        for stratum in strata:
            bits, faults, silent, detected = COUNTS[stratum]
            kind = "config" if stratum == "configuration" else "flip"
            sizes.append(StratumSize(kind, stratum, bits, bits))
            for number in range(faults):
                failed = number < silent + detected
                row = dict.fromkeys(("alarm", "wrong", "escaped", "corrected", "latent"), False)
                row |= {"spec": "", "site": "", "kind": kind, "stratum": stratum, "silent": number < silent}
                rows.append(row | {"id": len(rows), "outcome": "corrupt" if failed else "masked"})
        template = Folder(RELEASED).manifest()
        settings = template.settings | {"protection": "detect", "sites": ["*"]} | settings
        if "configuration" in strata:
            settings |= {"bitstream": "", "assume": ["0-and"]}
        folder = Folder(tmp_path / name)
        (folder.path / "results").mkdir(parents=True)
        design_bits = {stratum: COUNTS[stratum][0] for stratum in strata}
        changed = {"faults": len(rows), "sizes": sizes, "design_bits": design_bits, "board": board}
        folder.write_manifest(replace(template, settings=settings, command="", **changed))
        folder.write_part(0, to_table({name: [row.get(name) for row in rows] for name in SCHEMA.names}))
        return folder.path

    return write


def test_the_rates_are_those_worked_by_hand(cli, campaign):
    """Flip-flops have 0.002 upsets a day, memory 0.01 and configuration 0.03."""
    folders = campaign("bits", "flip-flop", "memory"), campaign("upsets", "configuration")
    found = cli("rate", *folders, *given(RATES), "--days", 1000, "--json").json
    assert found["silent_per_day"]["value"] == pytest.approx(0.002 * 0.01 + 0.01 * 0 + 0.03 * 0.01)
    assert found["detected_per_day"]["value"] == pytest.approx(0.002 * 0.1 + 0.01 * 0.3 + 0.03 * 0.25)
    assert found["silent_in_mission"]["value"] == pytest.approx(0.32)
    for limit in ("low", "high"):
        wanted = sum(
            bits * RATES[name] * getattr(stats.binomtest(silent, faults).proportion_ci(1 - 0.05 / 3), limit)
            for name, (bits, faults, silent, _) in COUNTS.items()
        )
        assert found["silent_per_day"][limit] == pytest.approx(wanted)


def subsets(items):
    return [subset for size in range(1, len(items) + 1) for subset in combinations(items, size)]


def test_no_total_omits_a_kind_of_bit_that_the_design_has(cli, campaign):
    folders = {
        "asic": campaign("asic", "flip-flop", "memory"),
        "board": campaign("board", "flip-flop", "memory", board="icebreaker"),
        "upsets": campaign("upsets", "configuration"),
    }
    tried = [("asic",), ("board",), ("upsets",), ("asic", "upsets"), ("board", "upsets")]
    rates = [{name: RATES[name] for name in names} for names in subsets(RATES)] + [
        RATES | {"configuration": 0}
    ]
    for names, each in product(tried, rates):
        found = cli("rate", *(folders[name] for name in names), *given(each), "--json").json
        stored = names != ("upsets",) and {"flip-flop", "memory"} <= each.keys()
        configuration = "upsets" in names if each.get("configuration") else names == ("asic",)
        assert (found["silent_per_day"] is not None) == (stored and configuration), (names, each)
        assert bool(found["designs"][0]["missing"]) != (stored and configuration)


def test_a_campaign_on_some_sites_gives_no_total(cli, campaign):
    done = cli("rate", campaign("some", "flip-flop", "memory", sites=["u_core"]), *given(RATES))
    assert "no total" in done.stdout
    assert "tried only some sites" in done.stdout


def test_protection_levels_stand_side_by_side_with_their_cost(cli, campaign, tmp_path):
    folders = [
        campaign(f"<b>{level}", "flip-flop", "memory", protection=level) for level in ("none", "detect")
    ]
    done = cli(
        "rate", *folders, *given(RATES | {"configuration": 0}), "--report", tmp_path / "rate.html", "--json"
    )
    assert done.json["silent_per_day"] is None
    assert [each["design"] for each in done.json["designs"]] == ["none", "detect"]
    assert done.json["designs"][0]["cost"] == {"flip-flop bits": 2_000, "memory bits": 50_000}
    assert done.json["designs"][0]["silent_per_day"]["value"] == pytest.approx(2e-5)
    assert "<b>none" not in (tmp_path / "rate.html").read_text()


@pytest.mark.parametrize(
    ("limit", "code", "verdict"),
    [
        (1e-3, 0, "At most 0.001 undetected a day is met"),
        (1e-4, 1, "a larger campaign would narrow"),
        (1e-5, 1, "the rate is 2e-05"),
    ],
)
def test_a_requirement_is_met_only_by_the_upper_limit(cli, campaign, tmp_path, limit, code, verdict):
    options = *given(RATES | {"configuration": 0}), "--max-silent", limit, "--report", tmp_path / "rate.html"
    done = cli("rate", campaign("asic", "flip-flop", "memory"), *options)
    assert done.code == code
    assert verdict in done.stdout
    assert verdict in Markup((tmp_path / "rate.html").read_text()).striptags()


def test_a_design_with_no_total_meets_no_requirement(cli, campaign):
    done = cli("rate", campaign("asic", "flip-flop", "memory"), *given(RATES), "--max-detected", 1e6)
    assert (done.code, "it has no total" in done.stderr) == (1, True)


def test_campaigns_that_cannot_be_added_are_refused(cli, campaign):
    bits = campaign("bits", "flip-flop", "memory")
    unfinished = campaign("unfinished", "configuration")
    shutil.rmtree(unfinished / "results")
    for other, cause in {
        bits: "both try flip-flop",
        campaign("larger", "configuration", words=4096): "differ in their words",
        unfinished: "is unfinished",
        bits.parent: "not a campaign's folder",
    }.items():
        done = cli("rate", bits, other, *given(RATES))
        assert (done.code, cause in done.stderr) == (2, True), done.stderr


def test_a_released_campaign_gives_the_rates_of_its_rows(cli):
    rows = pd.read_parquet(RELEASED / "results").query("kind == 'flip'")
    failed = rows["outcome"].isin(["corrupt", "hang"]).groupby(rows["stratum"]).mean()
    bits = Folder(RELEASED).manifest().bits
    sources = cli("rate", RELEASED, *given(RATES), "--json").json["designs"][0]["sources"]
    found = {
        each["source"]: sum(each["per_day"][event]["value"] for event in ("silent", "detected"))
        for each in sources
    }
    assert found == pytest.approx({name: bits[name] * RATES[name] * share for name, share in failed.items()})


def test_one_curve_covers_configuration_memory_only_on_a_board(cli, campaign, tmp_path):
    (tmp_path / "fit.json").write_text('{"saturation": 1e-8, "onset": 4, "width": 1e-6, "shape": 1}')
    (tmp_path / "let.csv").write_text("let,flux\n4,25\n100,0.04\n")
    options = "--weibull", tmp_path / "fit.json", "--spectrum", tmp_path / "let.csv", "--json"
    per_bit_day = 1e-8 * 25 / 2
    asic = cli("rate", campaign("asic", "flip-flop", "memory"), *options).json
    assert asic["silent_per_day"]["value"] == pytest.approx(20 * per_bit_day, rel=1e-4)
    board = campaign("board", "flip-flop", "memory", board="icebreaker")
    assert cli("rate", board, *options).json["silent_per_day"] is None
    both = cli("rate", board, campaign("upsets", "configuration"), *options).json
    assert both["silent_per_day"]["value"] == pytest.approx((20 + 3_000) * per_bit_day, rel=1e-4)


def test_a_standalone_total_needs_one_period_and_says_which_design_each_campaign_tried(cli, campaign):
    timing = {"bus": None, "test_cycles": 1, "slot": 1, "settled": 0, "striking": 1, "cycles": 1}
    bits = campaign("bits", "flip-flop", "memory", period=900, **timing)
    upsets = campaign("upsets", "configuration", period=900, **timing)
    [design] = cli("rate", bits, upsets, *given(RATES), "--json").json["designs"]
    assert any("tried in the exported design" in note for note in design["notes"])
    slower = campaign("slower", "configuration", period=9000, **timing)
    assert "differ in their period" in cli("rate", bits, slower, *given(RATES)).stderr
