"""Writing files without losing any."""

import os
import stat

import pytest

from hwres.errors import BadInput
from hwres.files import atomic_path, atomic_write, check_output, check_output_dir


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.npz"
    path.write_text("old")

    def interrupted():
        with atomic_write(path) as file:
            file.write("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_text_is_utf8_and_missing_folders_are_made(tmp_path):
    path = tmp_path / "new" / "out.csv"
    with atomic_write(path) as file:
        file.write("é\r\n")
        assert not path.exists()
    assert path.read_bytes() == b"\xc3\xa9\r\n"


def test_a_link_is_written_through_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_write(link, "wb") as file:
        file.write(b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with atomic_write(pipe) as file:
        file.write("row")
    assert os.read(reader, 10) == b"row"
    assert pipe.is_fifo()
    os.close(reader)


def test_the_scratch_path_has_the_suffix_that_writers_look_at(tmp_path):
    with atomic_path(tmp_path / "a.npz") as scratch:
        assert scratch.suffix == ".npz"
        scratch.write_text("x")
    assert (tmp_path / "a.npz").read_text() == "x"


def test_an_input_is_refused_as_output_under_any_name(tmp_path):
    data = tmp_path / "data.csv"
    data.touch()
    (tmp_path / "alias.csv").symlink_to(data)
    with pytest.raises(BadInput, match="also an input"):
        check_output(tmp_path / "alias.csv", ["henon", None, data])


def test_a_folder_is_no_file_and_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="is a folder"):
        check_output(tmp_path)
    with pytest.raises(BadInput, match="is not a folder"):
        check_output(tmp_path / "file" / "deep" / "out")
    with pytest.raises(BadInput, match="is not a folder"):
        check_output_dir(tmp_path / "file")
