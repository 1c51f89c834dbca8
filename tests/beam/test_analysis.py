"""Cross-sections from logs that the tests write, the Weibull fit, and the command round them."""

import html
import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy import stats

from hwres.beam import weibull
from hwres.beam.analysis import analyse
from hwres.beam.runs import BeamRun
from hwres.errors import BadInput
from hwres.records.beam import Entry, Setup, open_log, read_log
from tests.beam.trials import LETS, covered, curve


def at(seconds):
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def write(path, middle=(), begins=0, model="a", loading=0):
    """100 s of recording, with a scan every 10. `middle` has (seconds, kind, fields)."""
    scans = [(time, "scan", {"seconds": 10 * bool(time)}) for time in range(0, 101, 10)]
    with open_log(path) as log:
        log.add(Entry("start", at(begins - loading), setup=Setup(model, {"protection": "detect"}, 1000)))
        for time, kind, fields in sorted([*middle, *scans], key=lambda line: line[0]):
            log.add(Entry(kind, at(begins + time), **fields))
    return path


def upset(time, read=1):
    return time, "memory", {"address": "tanh:1", "expected": 0, "read": read}


def test_dead_time_takes_fluence_only_from_what_it_hides(tmp_path):
    middle = [(time, "error", {}) for time in range(1, 11)] + [upset(35), upset(45, 3), (71, "hang", {})]
    middle += [
        (45, "dead", {"seconds": 15, "detail": "repair"}),
        (75, "dead", {"seconds": 5, "detail": "hang"}),
    ]
    found = analyse([BeamRun("1", write(tmp_path / "a", middle), 1e6)])
    sections = found.runs[0].cross_sections
    assert found.runs[0].dead_share == pytest.approx(0.2)
    assert tuple(vars(sections["error"].sigma).values()) == pytest.approx(
        (10 / 8e5, 4.795 / 8e5, 18.39 / 8e5), rel=1e-3
    )
    assert sections["hang"].sigma.value == pytest.approx(1 / 9.5e5)
    assert sections["memory"].sigma.value == pytest.approx(2 / 1e6 / 1000)
    assert found.multi_bit_words == 1


def test_no_events_give_an_upper_limit(tmp_path):
    sigma = analyse([BeamRun("1", write(tmp_path / "a"), 1e7)]).runs[0].cross_sections["hang"].sigma
    assert (sigma.value, sigma.low, sigma.high) == (0, 0, pytest.approx(-math.log(0.025) / 1e7))


def test_the_fluence_error_widens_the_limits_in_quadrature(tmp_path):
    path = write(tmp_path / "a", [(5, "error", {})] * 10)
    sigma = analyse([BeamRun("1", path, 1e3)], 0.5).runs[0].cross_sections["error"].sigma
    assert sigma.high == pytest.approx((10 + math.hypot(8.39, 5)) / 1e3, rel=1e-3)


def test_runs_cut_from_one_log_keep_upsets_found_after_the_beam_went_off(tmp_path):
    path = write(tmp_path / "a", [(15, "error", {}), (28, "error", {}), upset(29), upset(55)])
    found = analyse([BeamRun("1", path, 1e6, 5, at(12), at(25)), BeamRun("2", path, 3e6, 5, at(42), at(65))])
    counts = [[run.cross_sections[name].events for name in ("error", "memory")] for run in found.runs]
    assert counts == [[1, 1], [0, 1]]
    assert [point.cross_sections["error"].sigma.value for point in found.points] == [pytest.approx(1 / 4e6)]


def test_the_time_between_a_kill_and_a_restart_is_dead(tmp_path):
    path = write(write(tmp_path / "a"), begins=150)
    run = analyse([BeamRun("1", path, 1e6, None, at(50), at(250))]).runs[0]
    assert run.dead_share == pytest.approx(0.25)
    assert run.cross_sections["memory"].fluence == pytest.approx(7.5e5)
    with pytest.raises(BadInput, match="2 recordings"):
        analyse([BeamRun("1", path, 1e6)])


def test_runs_that_cannot_be_told_apart_or_compared_are_refused(tmp_path):
    path, other = write(tmp_path / "a"), write(tmp_path / "b", model="b")
    for runs, cause in [
        ([BeamRun("1", path, 1e6), BeamRun("2", path, 1e6)], "overlap"),
        (
            [BeamRun("1", path, 1e6, 1, at(0), at(22)), BeamRun("2", path, 1e6, 2, at(28), at(50))],
            "no scan between",
        ),
        ([BeamRun("1", path, 1e6), BeamRun("2", other, 1e6)], "different designs or models"),
        ([BeamRun("1", path, 1e6, 1, at(3600), at(3700))], "UTC"),
    ]:
        with pytest.raises(BadInput, match=cause):
            analyse(runs)


def test_a_recorder_stopped_as_it_became_ready_has_watched_nothing(tmp_path):
    with open_log(tmp_path / "a") as log:
        log.add(Entry("start", at(0), setup=Setup("a", {}, 1000)))
        log.add(Entry("scan", at(1), seconds=0))
        log.add(Entry("stop", at(1.001)))
    with pytest.raises(BadInput, match="recorded nothing"):
        analyse([BeamRun("1", tmp_path / "a", 1e6)])


def test_a_run_that_lacks_its_let_is_named(tmp_path):
    runs = [BeamRun("7", write(tmp_path / "a"), 1e6, 5), BeamRun("8", write(tmp_path / "b"), 1e6)]
    assert analyse(runs).notes[-1] == "Runs with no LET or energy are in no curve: 8."


def test_the_weibull_fit_finds_the_curve_behind_counts_with_a_zero_among_them():
    counts = np.random.default_rng(0).poisson(curve(LETS) * 1e11)
    assert counts[0] == 0
    fit = weibull.fit(LETS, counts, [1e11] * 8)
    for found, true in zip(
        (fit.saturation, fit.onset, fit.width, fit.shape), (1e-8, 1.8, 14, 1.6), strict=True
    ):
        assert found.low < true < found.high < 1.5 * true
    best, true = (stats.poisson.logpmf(counts, sigma * 1e11).sum() for sigma in (fit.at(LETS), curve(LETS)))
    assert best >= true
    assert fit.deviance == pytest.approx(2 * (stats.poisson.logpmf(counts, counts).sum() - best))


@pytest.mark.parametrize("errors", [{"own": 0.1}, {"shared": 0.1}])
def test_the_weibull_limits_cover_the_truth_when_the_fluence_has_an_error(errors):
    # With a true coverage of 95%, fewer than 34 of 40 has a chance of 0.3%.
    assert min(covered(40, stated=0.1, **errors).values()) >= 34


def test_points_that_scatter_more_than_their_errors_explain_widen_the_limits():
    counts = curve(LETS) * 1e12
    smooth, rough = (
        weibull.fit(LETS, np.round(counts * (1 + error * (-1) ** np.arange(8))), [1e12] * 8).saturation
        for error in (0, 0.1)
    )
    assert rough.high - rough.low > 4 * (smooth.high - smooth.low)
    assert rough.low < 1e-8 < rough.high


def test_with_many_events_the_saturation_is_as_uncertain_as_the_fluence():
    fit = weibull.fit(LETS, np.round(curve(LETS) * 1e14), [1e14] * 8, 0.1)
    assert (fit.saturation.low, fit.saturation.high) == pytest.approx((0.9e-8, 1.1e-8), rel=0.01, abs=0)


def test_a_run_with_no_times_is_the_run_from_the_logs_first_line_to_its_last(tmp_path):
    middle = [(5, "error", {}), upset(35), (71, "hang", {}), (102, "stop", {})]
    path = write(tmp_path / "a", middle, loading=48)
    first, *_, last = (entry.time for entry in read_log(path))
    untimed = analyse([BeamRun("1", path, 1.5e6)])
    assert untimed == analyse([BeamRun("1", path, 1.5e6, start=first, end=last)])
    assert untimed.runs[0].cross_sections["memory"].fluence == pytest.approx(1e6)


def sheet_of(folder, heading, rows):
    """A run sheet, and a log for each row. A row is its number of upsets, then its cells."""
    lines = [f"log,{heading}"]
    for number, (upsets, *cells) in enumerate(rows):
        write(folder / f"{number}.jsonl", [upset(5)] * upsets)
        lines.append(",".join(map(str, [f"{number}.jsonl", *cells])))
    (folder / "runs.csv").write_text("\n".join(lines))
    return folder / "runs.csv"


def test_a_tilt_raises_an_ions_let_and_lowers_its_fluence_but_not_a_protons(cli, tmp_path):
    rows = [(10, 1e6, 20, ""), (10, 2e6, 10, 60), (10, 2e6, "", 60), (10, 2e6, "", 0)]
    points = cli("beam", "analyse", sheet_of(tmp_path, "fluence,let,Angle", rows), "--json").json["points"]
    found = {point["name"]: (point["let"], point["cross_sections"]["memory"]["fluence"]) for point in points}
    assert found == {"1": (20, 1e6), "2": pytest.approx((20, 1e6)), "3": (None, 2e6), "4": (None, 2e6)}
    alone = cli("beam", "analyse", tmp_path / "1.jsonl", "--fluence=2e6", "--let=10", "--angle=60", "--json")
    assert alone.json["points"][0]["let"] == pytest.approx(20)


def test_energies_are_kept_apart_and_fitted(cli, tmp_path):
    energies = [10, 30, 30, 60, 100, 200]
    rows = [(round(200 * curve(energy / 3) / 1e-8), 2e7, energy) for energy in energies]
    sheet = sheet_of(tmp_path, "fluence,energy", rows)
    found = cli(
        "beam", "analyse", sheet, "--fluence-error", 0.2, "--report", tmp_path / "p.html", "--json"
    ).json
    assert [point["name"] for point in found["points"]] == ["1", "2, 3", "4", "5", "6"]
    assert found["weibull"] == {}
    fit = found["weibull_energy"]["memory"]
    assert fit["width"]["value"] == pytest.approx(3 * 14, rel=0.05)
    assert fit["saturation"]["high"] > 1.2 * fit["saturation"]["value"]
    assert "against energy" in (tmp_path / "p.html").read_text()


def test_a_saturation_that_the_data_never_reach_has_no_upper_limit():
    assert weibull.fit([2, 4, 6, 8, 10], [4, 16, 36, 64, 100], [1e6] * 5).saturation.high == math.inf


def test_a_run_sheet_gives_a_fit_and_a_page(cli, tmp_path):
    lines = ["Run,Log,LET,Fluence"]
    for let, count in zip(LETS, np.round(curve(LETS) * 1000 * 2e7).astype(int), strict=True):
        write(tmp_path / f"{let}.jsonl", [upset(5)] * count)
        lines.append(f"<b>{let},{let}.jsonl,{let},2e7")
    (tmp_path / "runs.csv").write_text("\n".join(lines))
    done = cli("beam", "analyse", tmp_path / "runs.csv", "--report", tmp_path / "page.html", "--json")
    assert list(done.json["weibull"]) == ["memory"]
    assert done.json["weibull"]["memory"]["saturation"]["value"] == pytest.approx(1e-8, rel=0.02, abs=0)
    page = (tmp_path / "page.html").read_text()
    assert "configuration memory" in page
    assert '&lt; <span class="unbroken">1.84e-07</span>' in page  # 3.69 hangs in 2e7
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("log,let\na,3", "fluence"),
        ("log,fluence\na,-5", "fluence of run 1"),
        ("log,fluence\nmissing,1e6", "missing"),
        ("log,fluence\nruns.csv,1e6", "not from an hwres beam log"),
        ("log,fluence,start,end\na,1e6,noon,dusk", "cannot read 'noon'"),
        ("log,fluence,start\na,1e6,2026-03-01T00:00:10Z", "both a start and an end"),
        ("log,fluence,Effective LET\na,1e6,3", "Effective LET"),
        ("log,fluence,Tilt\na,1e6,30", "just 'angle'"),
        ("log,fluence,Beam energy\na,1e6,30", "just 'energy'"),
        ("log,fluence,let,angle\na,1e6,3,90", "no effective LET"),
        ("log,fluence,energy\na,1e6,-3", "energy of run 1"),
    ],
)
def test_a_bad_run_sheet_is_refused_with_its_cause(cli, tmp_path, sheet, cause):
    write(tmp_path / "a")
    (tmp_path / "runs.csv").write_text(sheet + "\n")
    done = cli("beam", "analyse", tmp_path / "runs.csv")
    assert done.code == 2
    assert cause in done.stderr


def test_the_page_has_the_conditions_of_the_test_and_voltages_are_kept_apart(cli, tmp_path):
    def analysed(voltages):
        ions = {2: "N", 8: "Ar", 20: "Kr", 50: "Xe"}
        rows = [
            (let, 1e6, let, "<i>Lab", ions[let], "UP5K", "0042", each) for let in ions for each in voltages
        ]
        folder = tmp_path / str(len(voltages))
        sheet = sheet_of(folder, "fluence,let,Facility,Ion,Part,Lot,Voltage", rows)
        return cli("beam", "analyse", sheet, "--report", tmp_path / "page.html", "--json").json

    found = analysed(["1.2"])
    conditions = {
        "facility": "<i>Lab",
        "ion": "N, Ar, Kr, Xe",
        "part": "UP5K",
        "lot": "0042",
        "voltage": "1.2",
    }
    assert found["conditions"] == conditions | {"date": f"{at(0):%Y-%m-%d}"}
    assert "memory" in found["weibull"]
    page = (tmp_path / "page.html").read_text()
    assert all(html.escape(text) in page for text in found["conditions"].values())

    found = analysed(["1.14", "1.26"])
    assert (len(found["points"]), found["weibull"]) == (8, {})
    assert "several voltages" in found["notes"][-1]
