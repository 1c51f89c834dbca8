"""What a wheel holds and declares, and that it works away from the checkout."""

import ast
import os
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import hwres
from hwres import errors


@pytest.fixture(scope="module")
def installed_wheel(pytestconfig, tmp_path_factory, need_module):
    """The unpacked wheel, which `build` makes from the source distribution."""
    need_module("hatchling")
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, pytestconfig.rootpath]
    subprocess.run(command, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files_under(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {path.relative_to(folder) for path in paths}


def test_the_wheel_holds_the_package_and_the_hardware_sources(installed_wheel, pytestconfig):
    root = pytestconfig.rootpath
    assert files_under(root / "hwres") <= files_under(installed_wheel / "hwres")
    for name in ("rtl", "sim", "firmware"):
        assert files_under(installed_wheel / "hwres" / "_sources" / name) == files_under(root / name)
    assert {path.name.split("-")[0] for path in installed_wheel.iterdir()} == {"hwres"}


def test_the_wheel_finds_its_own_rtl(installed_wheel, tmp_path):
    code = "from hwres.toolchain.sources import source_dir; print(source_dir('rtl'))"
    env = {**os.environ, "PYTHONPATH": str(installed_wheel)}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True)
    assert printed.strip() == str(installed_wheel / "hwres" / "_sources" / "rtl")


def test_every_package_that_the_source_imports_is_declared_with_bounds(pytestconfig):
    root = pytestconfig.rootpath
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    requirements = [Requirement(line) for group in groups for line in group]
    for requirement in requirements:
        operators = {bound.operator for bound in requirement.specifier}
        assert requirement.name == "hwres" or operators >= {">=", "<"}, requirement

    imported = set()
    for path in [*(root / "hwres").rglob("*.py"), *(root / "sim").rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    declared = {canonicalize_name(requirement.name) for requirement in requirements}
    providers = packages_distributions()
    undeclared = [
        module
        for module in sorted(imported & providers.keys())
        if not declared & set(map(canonicalize_name, providers[module]))
    ]
    assert undeclared == []


def test_every_error_that_users_can_meet_is_a_name_of_the_package():
    classes = {name: value for name, value in vars(errors).items() if isinstance(value, type)}
    assert "BadInput" in classes
    assert {name: getattr(hwres, name) for name in classes} == classes
