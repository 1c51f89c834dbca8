"""The frame round every command: help, errors, exit codes and JSON."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hwres.cli import COMMANDS, output
from hwres.errors import BadInput, CheckFailed


@pytest.fixture
def probe(monkeypatch):
    """`probe(action)` adds the command `hwres probe`, which calls `action(as_json)`."""

    def add(action):
        def command(count: int = 1, as_json: output.JsonOption = False):
            action(as_json)

        monkeypatch.setitem(COMMANDS, "probe", "A command for tests.")
        monkeypatch.setitem(sys.modules, "hwres.cli.probe", SimpleNamespace(command=command))

    return add


def test_help_lists_the_commands_without_importing_any_of_them():
    code = "import sys; from hwres.cli import main; main(['--help']); print(*sys.modules)"
    *lines, modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert set(COMMANDS) <= {line.split()[0] for line in lines if line}
    assert not {"numpy", "rich", *(f"hwres.cli.{name}" for name in COMMANDS)} & set(modules.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(cli, name):
    finished = cli(name, "--help")
    assert finished.code == 0
    assert finished.stdout.startswith(f"Usage: hwres {name}")


def test_the_version_is_the_installed_one(cli):
    assert cli("--version").stdout == f"hwres {version('hwres')}\n"


@pytest.mark.parametrize("words", [["--json", "--version"], ["--version", "--json"]])
def test_the_version_takes_json(cli, words):
    assert cli(*words).json == {"version": version("hwres")}


def test_a_misspelt_command_gets_a_suggestion(cli, probe):
    probe(print)
    finished = cli("prboe")
    assert (finished.code, finished.stderr) == (2, "hwres: no command 'prboe'; did you mean 'probe'?\n")
    assert cli("fleet", "rnu").stderr == "hwres: no command 'rnu'; did you mean 'run'?\n"


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (BadInput("no such column"), 2, "no such column"),
        (CheckFailed("3 states differ"), 1, "3 states differ"),
        (FileNotFoundError(2, "No such file", "a.csv"), 2, "a.csv: No such file"),
        (MemoryError(), 2, "out of memory."),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_a_failure_is_one_line_an_exit_code_and_with_json_one_object(cli, probe, error, code, message):
    def fail(_):
        raise error

    probe(fail)
    text, as_json = cli("probe"), cli("probe", "--json")
    assert (text.code, text.stdout, text.stderr) == (code, "", f"hwres: {message}\n")
    assert (as_json.code, as_json.json) == (code, {"error": message, "exit_code": code})


def test_a_bad_option_is_reported_like_any_bad_input(cli, probe):
    probe(print)
    finished = cli("--json", "probe", "--count", "many")
    assert finished.code == 2
    assert "--count" in finished.json["error"]
    assert finished.stderr.count("\n") == 1


def test_a_failure_after_the_result_leaves_only_the_result_on_stdout(cli, probe):
    def emit_then_fail(as_json):
        output.emit(as_json, {"failed": 1}, "")
        raise CheckFailed("1 test failed")

    probe(emit_then_fail)
    finished = cli("probe", "--json")
    assert (finished.code, finished.json) == (1, {"failed": 1})


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "hwres", "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_under_stdout_is_one_line():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "hwres", "--version"], stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (2, b"hwres: [Errno 28] No space left on device\n")


def test_json_is_strict_whatever_the_result_holds(capsys):
    @dataclass
    class Event:
        neurons: frozenset

    data = {"a": np.array([1.5, np.nan]), "b": np.int64(3), "c": Path("x"), "d": [Event(frozenset({2, 1}))]}
    output.emit(True, data, "")
    expected = {"a": [1.5, None], "b": 3, "c": "x", "d": [{"neurons": [1, 2]}]}
    assert json.loads(capsys.readouterr().out) == expected


def test_a_table_lines_up():
    assert output.table(["", "NRMSE"], [("healthy", 0.123456), ("lost", 12)]).splitlines() == [
        "          NRMSE",
        "healthy  0.1235",
        "lost         12",
    ]


def test_progress_shows_on_a_terminal_and_never_on_stdout():
    code = (
        "from hwres.cli.output import progress\n"
        "with progress('[/odd].csv', 2) as advance: advance(2); print('result')"
    )
    terminal, stderr = os.openpty()
    env = {**os.environ, "TERM": "xterm"}
    assert subprocess.check_output([sys.executable, "-c", code], stderr=stderr, env=env) == b"result\n"
    os.close(stderr)
    assert b"[/odd].csv" in os.read(terminal, 4096)
    os.close(terminal)
