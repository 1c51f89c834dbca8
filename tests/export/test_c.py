"""Exported C is compiled and run."""

import ctypes
import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import hwres
from hwres.data.tasks import task
from hwres.export.bundle import write
from hwres.export.c import c_files
from hwres.training.synthetic import random_model

STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
MODELS = {
    "12-bit": lambda: random_model(1, bits=12, inputs=2, circulant=False),
    "saturating": lambda: random_model(2, outputs=3, feedback="free", extreme=True, circulant=False),
    "18-bit": lambda: random_model(3, bits=18, outputs=2, feedback="measured", extreme=True),
    "pruned": lambda: replace(random_model(4, feedback="free").pruned([0, 7, 19]), smooth=1.5),
}


@pytest.fixture
def cc(need_tool, tmp_path):
    return lambda *words: subprocess.run([need_tool("cc"), *STRICT, *words], cwd=tmp_path, check=True)


def ran(program):
    done = subprocess.run([program], capture_output=True)
    return done.returncode, done.stdout


@pytest.mark.parametrize("kind", MODELS)
def test_exported_c_passes_its_own_vectors_under_the_sanitizers(kind, cc, tmp_path):
    write(c_files(MODELS[kind]()), tmp_path)
    cc(*SANITIZED, "reservoir.c", "reservoir_test.c", "-o", "test")
    assert ran(tmp_path / "test") == (0, b"PASS: 64 steps\n")


def test_the_vectors_catch_other_weights(cc, tmp_path):
    model = random_model(1)
    write(
        c_files(model) | {"reservoir.c": c_files(replace(model, bias=model.bias + 1))["reservoir.c"]},
        tmp_path,
    )
    cc("reservoir.c", "reservoir_test.c", "-o", "test")
    assert ran(tmp_path / "test")[0] == 1


def test_a_trained_model_predicts_in_its_own_units_to_the_bit_with_no_library(cc, tmp_path):
    u, y = (1000 + 37 * np.ravel(series) for series in task("narma10", 1500))
    model = hwres.train(u[:700], y[:700], feedback="measured", smooth=1.0)
    # Values half-way between two words, and far out of range.
    scaling = model.input_scaling
    u[900:1000] = scaling.centre + (np.arange(-50, 50) + 0.5) * scaling.span / 32768
    u[1100], y[1200] = 1e30, np.nan
    write(c_files(model, "plant"), tmp_path)
    cc("-ffreestanding", "-nostdlib", "-shared", "-fPIC", "-Wl,--no-undefined", "plant.c", "-o", "plant.so")
    library, state, out = ctypes.CDLL(tmp_path / "plant.so"), (ctypes.c_double * 1000)(), ctypes.c_double()
    library.plant_reset(state)
    predictions = []
    for value, measured in zip(u, [np.nan, *y], strict=False):
        library.plant_predict(
            state, *map(ctypes.byref, (ctypes.c_double(value), ctypes.c_double(measured), out))
        )
        predictions.append(out.value)
    assert predictions == model.predict(u, y).tolist()


def test_two_models_share_a_program_and_column_names_stay_text(cc, tmp_path):
    names = ['a"; }; #include <x> /* ??/', "*/ {{ 1 }} \\\n%s µΩ1"]
    write(c_files(replace(random_model(1, inputs=2), input_names=tuple(names)), "one"), tmp_path)
    write(c_files(random_model(2, bits=12), "two"), tmp_path)
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "one.h"\n#include "two.h"\n'
        "int main(void) {\n"
        '  printf("%s|%s|%s", one_input_names[0], one_input_names[1], two_output_names[0]); }\n'
    )
    cc("one.c", "two.c", "main.c", "-o", "both")
    assert ran(tmp_path / "both") == (0, "|".join([*names, "y0"]).encode())
    assert [each["name"] for each in json.loads((tmp_path / "one.json").read_text())["inputs"]] == names
