"""Choosing between the simulators on PATH and fetched ones."""

import asyncio
import json
import sys

import pytest

from hwres.errors import BuildFailed, ToolchainNotFound
from hwres.toolchain import tools


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with a cold cache and an empty channel. `machine(name=output)` puts programs on PATH."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "channel" / "noarch").mkdir(parents=True)
    (tmp_path / "channel" / "noarch" / "repodata.json").write_text(json.dumps({"packages": {}}))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HWRES_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HWRES_CONDA_CHANNEL", (tmp_path / "channel").as_uri())

    def install(**programs):
        for name, output in programs.items():
            path = tmp_path / "bin" / name
            path.write_text(f"#!/bin/sh\necho {name} >> {tmp_path}/calls\necho '{output}'\n")
            path.chmod(0o755)

    return install


def test_a_recent_verilator_on_path_is_used_and_asked_its_version_once(machine, tmp_path):
    machine(verilator="Verilator 5.036 2025-04-27 rev v5.036", make="", **{"c++": ""})
    assert tools.verilator() == tools.verilator() == tools.Tool(tmp_path / "bin" / "verilator", "5.036")
    assert (tmp_path / "calls").read_text() == "verilator\n"


@pytest.mark.parametrize(
    "programs",
    [
        {"verilator": "Verilator 5.006 2023-01-22", "make": "", "c++": ""},
        {"verilator": "Verilator 5.050"},
        {},
    ],
    ids=["too old", "no compiler", "none"],
)
def test_otherwise_it_is_fetched_and_a_failure_to_is_one_line(machine, programs):
    machine(**programs)
    with pytest.raises(ToolchainNotFound, match=r"could not fetch Verilator 5\.052") as raised:
        tools.verilator()
    assert "\n" not in str(raised.value)


def test_fetching_reaches_the_channel_from_a_notebooks_event_loop(machine):
    async def cell():
        tools.icarus()

    with pytest.raises(ToolchainNotFound, match="No candidates were found for iverilog"):
        asyncio.run(cell())


def test_the_fetched_python_does_not_hide_ours():
    python = tools.verilator().companion("python3")
    assert python.prefix is None or python.run(["-c", "import sys; print(sys.prefix)"]).strip() == sys.prefix


def test_icarus_simulates_and_names_a_line_that_it_rejects(tmp_path):
    icarus = tools.icarus()
    (tmp_path / "good.v").write_text('module t; initial $display("%0d", 6 * 7); endmodule')
    icarus.run(["-o", "good", "good.v"], cwd=tmp_path)
    assert icarus.companion("vvp").run(["good"], cwd=tmp_path) == "42\n"
    (tmp_path / "bad.v").write_text("module t;\n  wire = ;\nendmodule")
    with pytest.raises(BuildFailed, match=r"bad\.v:2"):
        icarus.run(["bad.v"], cwd=tmp_path)


@pytest.mark.parametrize(
    "linker", ["/usr/lib/gcc/../arm-none-eabi/bin/ld", "/my tools/x86_64-linux-gnu-ld.bfd"]
)
def test_gnu_lds_cause_is_reported_with_its_failure(linker):
    log = (
        f"{linker}: warning: hwres.elf has a LOAD segment with RWX permissions\n"
        f"{linker}: region `ram' overflowed by 50272 bytes\n"
        "collect2: error: ld returned 1 exit status\n"
    )
    assert tools.first_errors(log).splitlines()[0] == "ld: region `ram' overflowed by 50272 bytes"
