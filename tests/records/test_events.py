import pytest

from hwres.errors import BadInput
from hwres.records.events import Event, as_lines, read_events

EVENTS = [Event(5, "dead", [3], "prune", 'a "quoted"\nline'), Event(9, "link", [], "resend")]


def test_a_log_reads_back_whole_even_if_its_last_line_was_cut_short(tmp_path):
    text = as_lines(EVENTS)
    for cut in range(text.index(b"\n") + 1, len(text) - 1):
        (tmp_path / "events.jsonl").write_bytes(text[:cut])
        assert list(read_events(tmp_path)) == EVENTS[:1]
    (tmp_path / "events.jsonl").write_bytes(text)
    assert list(read_events(tmp_path)) == EVENTS


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format": 2}\n', "newer"), ("step,action", "line 1"), ("[]\n", "line 1")]
)
def test_a_newer_or_foreign_log_is_refused(tmp_path, text, cause):
    (tmp_path / "log").write_text(text)
    with pytest.raises(BadInput, match=cause):
        list(read_events(tmp_path / "log"))
