"""Optional packages."""

import json
import shlex
import sys

import pytest

from hwres.errors import ToolchainNotFound
from hwres.extras import require


def test_an_installed_module_is_returned():
    assert require("json", "boards") is json


def test_a_missing_module_names_its_extra_and_installs_from_the_checkout(pytestconfig):
    with pytest.raises(ToolchainNotFound, match="no_such_module is not installed") as raised:
        require("no_such_module", "boards")
    command = shlex.split(str(raised.value).split("extra: ")[1])
    assert command == [sys.executable, "-m", "pip", "install", "-e", f"{pytestconfig.rootpath}[boards]"]
