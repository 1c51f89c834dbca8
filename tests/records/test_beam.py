"""The beam log survives a kill, and refuses what is not its own."""

from datetime import UTC, datetime

import pytest

from hwres.errors import BadInput
from hwres.records.beam import Entry, Setup, open_log, read_log

NOW = datetime(2026, 3, 1, 12, 0, 0, 250, UTC)
START = Entry("start", NOW, setup=Setup("digest", {"bits": 16, "injector": True, "protection": "none"}, 9))
UPSET = Entry("memory", NOW, address="tanh:3", expected=0, read=4)


def write(path, *entries):
    with open_log(path) as log:
        for entry in entries:
            log.add(entry)
    return path.read_bytes()


def test_a_log_cut_at_any_byte_keeps_its_whole_lines_and_can_be_continued(tmp_path):
    path = tmp_path / "log"
    whole = write(path, START, UPSET)
    for size in range(0, len(whole), 3):
        path.write_bytes(whole[:size])
        kept = [START, UPSET][: whole[: size + 1].count(b"\n")]
        assert list(read_log(path)) == kept
        assert write(path, START).startswith(whole[:size])
        assert list(read_log(path)) == [*kept, START]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"format": 2, "kind": "stop"}', "newer hwres"),
        (b'{"format": 1, "step": 3, "diagnosis": "dead"}', "kind"),
        (b'{"format": 1, "kind": "scan", "time": "2026-03-01T12:00:00Z"}', "needs seconds"),
        (b'{"format": 1, "ki', "line 2"),
        (b"\xff\x00", "line 2"),
    ],
)
def test_a_bad_line_in_the_middle_is_refused(tmp_path, line, cause):
    path = tmp_path / "log"
    path.write_bytes(write(path, START, UPSET).replace(b"\n", b"\n" + line + b"\n", 1))
    with pytest.raises(BadInput, match=cause):
        list(read_log(path))


def test_two_recorders_cannot_share_a_log(tmp_path):
    with open_log(tmp_path / "log"), pytest.raises(BadInput, match="another recorder"):
        write(tmp_path / "log", START)
