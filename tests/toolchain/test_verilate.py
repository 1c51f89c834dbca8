"""Compiling with the real Verilator, from a folder whose name would trip make."""

import ctypes
import os
import subprocess
import sys
import uuid

import pytest

from hwres.errors import BuildFailed
from hwres.toolchain.cache import cache_dir
from hwres.toolchain.tools import verilator
from hwres.toolchain.verilate import executable, shared_library

VERILOG = """`include "offset.vh"
module scale #(parameter int FACTOR = 1) (input logic [31:0] a, output logic [31:0] y);
  assign y = a * FACTOR + `OFFSET;
endmodule
"""
SHIM = """#include <cstdio>
#include "Vtop.h"
extern "C" int scale(int a) {
  VerilatedContext context;
  Vtop top{&context};
  top.a = a;
  top.eval();
  return top.y;
}
#ifdef WITH_MAIN
int main() { std::printf("%d", scale(10)); }
#endif
"""


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my design")
    # The comment is new on every run, so that the user's cache cannot answer for the compiler.
    (folder / "scale.sv").write_text(f"// {uuid.uuid4()}\n{VERILOG}")
    (folder / "shim.cpp").write_text(SHIM)
    (folder / "offset.vh").write_text("`define OFFSET 1")
    return folder


def build(make, folder, **options):
    sources = [folder / "scale.sv", folder / "shim.cpp"]
    return make("scale", sources, parameters={"FACTOR": 3}, include_dirs=[folder], **options)


def test_libraries_follow_their_includes_share_a_runtime_and_load_side_by_side(design):
    first = ctypes.CDLL(build(shared_library, design))
    runtimes = {path: path.stat().st_mtime_ns for path in cache_dir().glob("verilator-runtime-*/*.o")}
    (design / "offset.vh").write_text("`define OFFSET 2")
    second = ctypes.CDLL(build(shared_library, design))
    (design / "offset.vh").write_text("`define OFFSET 1")
    assert (first.scale(10), second.scale(10)) == (31, 32)
    assert runtimes
    assert runtimes == {path: path.stat().st_mtime_ns for path in runtimes}


def test_a_cache_hit_starts_no_process_and_does_not_import_rattler(design):
    library = build(shared_library, design)
    code = f"""
import sys
from pathlib import Path
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("started a process"))
from hwres.toolchain.tools import verilator
from hwres.toolchain.verilate import shared_library
folder = Path({str(design)!r})
sources = [folder / "scale.sv", folder / "shim.cpp"]
print(shared_library("scale", sources, parameters={{"FACTOR": 3}}, include_dirs=[folder]))
print("rattler" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{library}\nFalse\n"


def test_a_verilator_that_the_user_put_on_path_builds_a_library_that_loads(design, monkeypatch):
    monkeypatch.setenv("PATH", f"{verilator().path.parent}{os.pathsep}{os.environ['PATH']}")
    assert verilator().prefix is None
    assert ctypes.CDLL(build(shared_library, design)).scale(10) == 31


def test_a_source_with_a_main_becomes_a_program(design):
    assert subprocess.check_output([build(executable, design, defines=["WITH_MAIN"])]) == b"31"


def test_an_error_names_the_users_own_file_and_line(tmp_path):
    source = tmp_path / "my rtl" / "bad.sv"
    source.parent.mkdir()
    source.write_text("module bad;\n  assign = ;\nendmodule\n")
    with pytest.raises(BuildFailed) as raised:
        shared_library("bad", [source], parameters={})
    assert f"{source}:2" in str(raised.value).splitlines()[0]
