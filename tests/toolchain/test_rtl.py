"""Which files of a folder are the design."""

import shutil

import pytest

from hwres.errors import BadInput
from hwres.toolchain.rtl import Rtl


@pytest.fixture
def flat_copy(tmp_path):
    shipped = Rtl.find()
    for file in (*shipped.sources, *shipped.headers):
        shutil.copy(file, tmp_path)
    return tmp_path


def test_a_flat_copy_is_the_same_design_with_its_package_first(flat_copy):
    found = Rtl.find(flat_copy)
    assert found.sources[0].name == "hwres_pkg.sv"
    assert found.build == Rtl.find().build


def test_a_copy_that_speaks_protocol_1_is_refused(flat_copy):
    (flat_copy / "hwres_protocol.svh").write_text("`define HWRES_LINK_VERSION 1\n")
    with pytest.raises(BadInput, match="speaks protocol 1"):
        Rtl.find(flat_copy)
