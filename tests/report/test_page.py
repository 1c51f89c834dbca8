"""The page and its figures."""

import os
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hwres.report import figures
from hwres.report.page import Page, Tile, number

AWKWARD = r"<script>x</script> $\nope^$ & {{ 1 }} 温度"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def page():
    page = Page(AWKWARD, AWKWARD)
    page.tiles([Tile(AWKWARD, AWKWARD, AWKWARD)])
    for add in (page.heading, page.text, page.notice, page.code):
        add(AWKWARD)
    page.facts({AWKWARD: AWKWARD})
    page.table([AWKWARD], [[AWKWARD]] * 3, limit=1)
    with page.figure(AWKWARD, rows=2) as (top, bottom):
        figures.line(top, np.geomspace(1e-3, 1, 1_000_000), label=AWKWARD)
        figures.mark(top, [5, 50])
        figures.legend(top)
        top.set(title=AWKWARD, yscale="log")
        figures.heat_map(bottom, np.eye(5000, 4))
    return page


def test_users_text_stays_text_everywhere(page):
    parsed = Parsed(page.html())
    assert "script" not in parsed.tags
    # Titles 3, tile 3, blocks 4, facts 2, table 2, and the figure's caption, legend and title.
    assert parsed.texts.count(AWKWARD) == 17


def test_a_page_of_a_million_points_is_small_and_needs_no_other_file(page):
    html = page.html()
    links = Parsed(html).links
    assert links
    assert all(link.startswith(("#", "data:")) for link in links)
    assert "http" not in html.replace("http-equiv", "")
    assert len(html) < 100_000


def test_a_logarithmic_axis_has_readable_labels(page):
    assert {"0.001", "1"} <= set(Parsed(page.html()).texts)


def test_a_cut_table_says_how_much_is_missing(page):
    assert "2 more rows are not shown" in page.html()


def test_no_line_ends_inside_an_exponent():
    page, limits = Page("Rates"), "7.8e-06 <to> 1e-05"
    page.tiles([Tile("Silent", 7.8e-06, limits)])
    page.text(limits)
    page.notice(limits)
    page.facts({"Silent": limits})
    page.table(["Silent"], [[limits], [7.8e-06]], caption=limits)
    html = page.html()
    assert html.count('<span class="unbroken">7.8e-06</span>') == html.count("7.8e-06") == 8
    assert html.count('&lt;to&gt; <span class="unbroken">1e-05</span>') == 6


def test_a_browser_sees_the_same_text_and_the_figure(page, tmp_path, need_tool):
    page.write(tmp_path / "page.html")
    command = [
        need_tool("chromium", "chromium-browser", "google-chrome"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *("--dump-dom", (tmp_path / "page.html").as_uri()),
    ]
    shown = Parsed(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode())
    assert shown.texts.count(AWKWARD) == 17
    assert {"svg", "image", "table"} <= shown.tags


@settings(max_examples=30)
@given(steps=st.integers(3, 5000), place=st.floats(0, 1), sign=st.sampled_from([-1, 1]))
def test_decimation_keeps_a_spike_and_both_ends(steps, place, sign):
    values = np.random.default_rng(steps).uniform(-1, 1, steps)
    spike = round(place * (steps - 1))
    values[spike] = 9 * sign
    kept = figures.decimate(values, buckets=50)
    assert {0, spike, steps - 1} <= set(kept)
    assert len(kept) <= 102
    assert (np.diff(kept) > 0).all()


def test_decimation_keeps_a_gap():
    values = np.ones(100_000)
    values[40_000:41_000] = np.nan
    assert np.isnan(values[figures.decimate(values)]).any()


def test_a_heat_map_keeps_a_spike_of_one_step():
    states = np.ones((100_000, 3), dtype=np.int16)
    states[54_321, 1] = -32768
    with figures.styled(2) as figure:
        pixels = figures.heat_map(figure.subplots(), states).get_array()
    assert np.argwhere(pixels == -32768).tolist() == [[1, 543]]


def test_numbers_are_shown_as_people_write_them():
    values = [np.int64(1234567), np.float32(0.012345678), 12345.6, float("nan"), None, True]
    assert list(map(number, values)) == [
        "1,234,567",
        "0.01235",
        "12,346",
        "\N{EN DASH}",
        "\N{EN DASH}",
        "yes",
    ]
