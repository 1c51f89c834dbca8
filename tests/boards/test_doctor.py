"""`hwres doctor`, with a device on a pseudo-terminal."""

import pytest

from hwres.device.transports.software import SoftwareDevice
from hwres.protocol.hardware import Hardware
from tests.device.benches import served


def test_it_lists_what_is_missing_and_fetches_nothing(cli, tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "file").write_bytes(bytes(1234))
    monkeypatch.setenv("HWRES_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cli("doctor", "--json")
    found = {tool["name"]: tool["found"] for tool in done.json["tools"]}
    assert (done.code, found["verilator"], found["openFPGALoader"]) == (0, None, None)
    assert done.json["cache"]["bytes"] == 1234
    assert "missing: apt install openfpgaloader" in cli("doctor").stdout


def test_it_says_what_answers_on_the_port_named(cli):
    with served(SoftwareDevice(Hardware(bits=12, lanes=8, protection="none"))) as port:
        done = cli("doctor", port)
    assert done.code == 0
    assert "12-bit words, 8 lanes" in done.stdout
    assert "no model is committed" in done.stdout


def test_a_port_that_does_not_open_is_an_error_after_the_report(cli, tmp_path):
    done = cli("doctor", "--device", tmp_path / "nothing", "--json")
    assert done.code == 2
    assert "nothing" in done.json["error"]
    assert done.json["tools"]


@pytest.mark.parametrize(
    ("program", "version", "reason"),
    [
        ("verilator", "5.006", "is too old: it is version 5.006, and hwres needs 5.036"),
        ("verilator", "5.050", "needs make and c++ on PATH"),
        ("iverilog", "11.0", "is too old: it is version 11.0, and hwres needs 12.0"),
    ],
)
def test_a_simulator_that_hwres_cannot_use_is_not_listed_as_found(
    cli, tmp_path, monkeypatch, program, version, reason
):
    (tmp_path / program).write_text(f"#!/bin/sh\necho version {version}\n")
    (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("HWRES_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    (tool,) = (tool for tool in cli("doctor", "--json").json["tools"] if tool["name"] == program)
    assert (tool["found"], tool["unusable"]) == (None, f"{tmp_path / program} {reason}")
    assert reason in cli("doctor").stdout
