"""When the entry scripts install, and how benchmarks are judged."""

import shutil
import subprocess

import pytest

from scripts.timing import Comparison, side_by_side


@pytest.fixture
def clone(tmp_path, pytestconfig):
    """A checkout whose .venv has a stand-in for Python, which logs its arguments and echoes stdin."""
    root = tmp_path / "my clone"
    shutil.copytree(pytestconfig.rootpath / "scripts", root / "scripts")
    (root / "pyproject.toml").write_text("one")
    python = root / ".venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\necho "$*" >> "{root}/calls"\ncat\ntest "$3" != install -o ! -e offline\n')
    python.chmod(0o755)
    return root


def hwres(clone, *arguments):
    command = [clone / "scripts" / "hwres", *arguments]
    return subprocess.run(command, input="rows", capture_output=True, text=True, cwd=clone.parent)


def test_it_installs_only_when_pyproject_has_changed_and_leaves_stdin_and_stdout_alone(clone):
    installs = []
    for contents in ("one", "one", "two"):
        (clone / "pyproject.toml").write_text(contents)
        assert hwres(clone, "run", "-").stdout == "rows"
        installs.append((clone / "calls").read_text().count("pip install"))
    assert installs == [1, 1, 2]


def test_a_failed_install_stops_the_command_and_is_tried_again(clone):
    (clone / "offline").touch()
    failed = hwres(clone, "demo")
    assert (failed.returncode, failed.stdout) == (2, "")
    (clone / "offline").unlink()
    assert hwres(clone, "demo").returncode == 0
    assert (clone / "calls").read_text().count("pip install") == 2


def test_a_comparison_is_judged_against_its_target():
    assert Comparison("a", 1.0, "b", 3.0, at_least=2.5).cells()[4:6] == ["3x the speed", "at least 2.5x: met"]
    assert not Comparison("a", 1.0, "b", 2.0, at_least=2.5).met
    assert Comparison("a", 21.0, "b", 1.0, at_most=20).cells()[5] == "at most 20x: **missed**"


def test_rivals_take_turns_after_an_untimed_round():
    order = []
    times = side_by_side(lambda: order.append("a"), lambda: order.append("b"), rounds=2)
    assert (order, len(times)) == (["a", "b"] * 3, 2)
