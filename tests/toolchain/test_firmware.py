"""Building the firmware."""

import struct

import pytest

from hwres.device.transports.qemu import firmware_hardware, firmware_image
from hwres.errors import BuildFailed, ToolchainNotFound
from hwres.toolchain import firmware


@pytest.mark.parametrize("bits", [12, 16, 18])
def test_the_image_fits_the_chip_and_begins_with_its_vector_table(bits):
    image = firmware_image(firmware_hardware(bits))
    stack, *handlers = struct.unpack_from("<4I", image.binary.read_bytes())
    assert 0x2000_0000 < stack <= 0x2002_0000
    assert stack % 8 == 0
    assert all(0x0800_0010 < at < 0x0800_0000 + image.flash_bytes and at % 2 for at in handlers)
    assert 5 * 4096 * 4 < image.ram_bytes <= 128 * 1024


@pytest.mark.parametrize("baud", [1200, 3_000_000, 6_000_000])
def test_a_baud_rate_that_the_clock_cannot_give_is_refused(baud):
    with pytest.raises(BuildFailed, match="baud rate must be within 1%"):
        firmware_image(firmware_hardware(), baud)


def test_memories_larger_than_the_chips_are_refused():
    with pytest.raises(BuildFailed, match=r"region .ram.*overflowed by \d+ bytes"):
        firmware.stm32f405(firmware_hardware().parameters | {"WORDS": 8192}, 115_200)


def test_the_portable_sources_compile_without_a_warning(need_tool):
    need_tool("cc")
    assert firmware.host_port(firmware_hardware().parameters, ["-Werror"]).is_file()


def test_missing_compilers_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(firmware, "installed", lambda _: False)
    with pytest.raises(ToolchainNotFound, match="arm-none-eabi-gcc on PATH, or else Zig"):
        firmware_image(firmware_hardware())
    with pytest.raises(ToolchainNotFound, match="cc is not on PATH"):
        firmware.host_port(firmware_hardware().parameters)
