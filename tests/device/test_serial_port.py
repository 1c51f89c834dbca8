"""Ports as users have them: at unknown rates, behind servers on this computer, and replugged."""

import os
import select
import socket
import termios
import threading
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import pytest
import serial
import serial.rfc2217

import hwres
from hwres.device.transports import serial_port
from hwres.device.transports.serial_port import SerialPort
from hwres.device.transports.software import SoftwareDevice
from hwres.protocol.driver import Driver
from hwres.protocol.hardware import Hardware
from hwres.protocol.transport import PortLost
from hwres.training.synthetic import random_model
from tests.device.benches import served

MODEL = random_model(0)
U = np.random.default_rng(0).uniform(-0.5, 0.5, (3000, 1))


class Board(SoftwareDevice):
    """Hears nothing while `deaf()` is true."""

    def __init__(self, hardware=None):
        self.deaf = lambda: False
        self.resets = 0
        super().__init__(hardware or Hardware())

    def write(self, data):
        if not self.deaf():
            super().write(data)

    def reset(self):
        self.resets += 1
        super().reset()


@contextmanager
def port_server(scheme, path):
    """The URL of a loopback server that shares the serial port at `path`, one client at a time."""
    stop = threading.Event()

    def relay(client, port):
        if scheme == "rfc2217":
            # A pseudo-terminal has no modem lines, so the settings go to a port that has.
            telnet = serial.rfc2217.PortManager(
                serial.serial_for_url("loop://"), SimpleNamespace(write=client.sendall)
            )
        while not stop.is_set():
            ready = select.select([client, port], [], [], 0.05)[0]
            if client in ready:
                if not (data := client.recv(1 << 16)):
                    return
                port.write(b"".join(telnet.filter(data)) if scheme == "rfc2217" else data)
            if port in ready:
                data = port.read(1 << 16)
                client.sendall(b"".join(telnet.escape(data)) if scheme == "rfc2217" else data)

    def serve():
        while not stop.is_set():
            if select.select([listener], [], [], 0.05)[0]:
                with listener.accept()[0] as client, serial.Serial(path, timeout=0) as port:
                    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    with suppress(ConnectionError):
                        relay(client, port)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            stop.set()
            thread.join()


@pytest.mark.filterwarnings("ignore:set(Daemon|Name):DeprecationWarning")
@pytest.mark.parametrize("scheme", ["socket", "rfc2217"])
def test_a_run_goes_through_a_port_server_and_a_hung_board_is_reset_through_it(scheme):
    with served(board := Board()) as path, port_server(scheme, path) as url, hwres.connect(url) as device:
        controller = hwres.Controller(device, MODEL)
        first = controller.run(U[:1500])
        device.driver.transport.reopen()
        device.driver.transport.configure(1_000_000, silence=0.4)
        resets = board.resets
        board.deaf = lambda: board.resets == resets
        second = controller.run(U[1500:])
    assert first.events == []
    assert (second.events[0].diagnosis, second.events[0].action) == ("hang", "reset")
    assert np.array_equal(np.concatenate([first.predictions, second.predictions]), MODEL.predict(U))


def speed_of(path):
    descriptor = os.open(path, os.O_RDWR | os.O_NOCTTY)
    try:
        return termios.tcgetattr(descriptor)[4]
    finally:
        os.close(descriptor)


def test_the_rate_is_found_among_the_usual_ones_unless_one_is_given():
    with served(board := Board()) as path:
        board.deaf = lambda: speed_of(path) != termios.B115200
        with hwres.connect(path) as device:
            assert device.hardware.bits == 16
        with pytest.raises(hwres.BadInput, match=r"no hwres device answers on \S+ at 230400 baud"):
            hwres.connect(path, baud=230_400)


def test_a_boards_own_rate_is_used(cli, tmp_path):
    record = tmp_path / "mine.toml"
    record.write_text('name = "mine"\nfamily = "stm32"\nbaud = 230400\npins = { tx = "PC6", rx = "PC7" }')
    assert cli("train", "henon", "-o", tmp_path / "m.npz", "--neurons", 10).code == 0
    with served(board := Board(Hardware(depth=256, words=4096, buffer=2048))) as path:
        board.deaf = lambda: speed_of(path) != termios.B230400
        options = "--device", path, "--board", record, "--protection", "none"
        done = cli("run", tmp_path / "m.npz", "henon", *options)
    assert done.code == 0, done.stderr


def test_a_serial_port_is_asked_for_low_latency_each_time_it_opens(monkeypatch):
    asked = []
    monkeypatch.setattr(serial.Serial, "set_low_latency_mode", lambda _, wanted: asked.append(wanted))
    with served(Board()) as path, closing(SerialPort(path)) as port:
        port.reopen()
    assert asked == [True, True]


@pytest.fixture
def plugged(monkeypatch):
    """The USB ports that the system lists: {path: (serial number, location)}."""
    ports = {}

    def listed():
        return [
            SimpleNamespace(device=path, vid=0x403, pid=0x6010, serial_number=number, location=location)
            for path, (number, location) in ports.items()
        ]

    monkeypatch.setattr(serial_port.list_ports, "comports", listed)
    return ports


def test_on_hang_finds_the_port_closed_and_the_board_is_found_under_its_new_name(plugged):
    with served(old := Board()) as before, served(Board()) as after:
        plugged[before] = "ib1", "1-2:1.1"

        def power_cycle():
            serial.Serial(before, exclusive=True).close()  # fails while hwres has it open
            plugged[before] = "other", "1-4:1.1"
            plugged[after] = "ib1", "1-2:1.1"

        with hwres.connect(before) as device:
            device.driver.transport.configure(1_000_000, silence=0.3)
            controller = hwres.Controller(device, MODEL, on_hang=power_cycle)
            controller.run(U[:10])
            old.deaf = lambda: True
            result = controller.run(U[10:20])
    assert "on-hang" in [event.action for event in result.events]
    assert np.array_equal(result.predictions, MODEL.predict(U[:20])[10:])


@pytest.mark.parametrize(
    ("number", "back", "found"),
    [
        ("ib1", ("ib1", "1-7:1.1"), True),
        (None, (None, "1-2:1.1"), True),
        (None, (None, "1-7:1.1"), False),
        ("ib1", ("ib2", "1-2:1.1"), False),
        ("ib1", ("ib1", "1-2:1.0"), False),
        ("ib1", ("ib1", "1-3:1.1"), False),
    ],
    ids=["moved", "unnumbered", "unnumbered and moved", "another board", "its other port", "its twin"],
)
def test_only_the_same_bridge_is_taken_for_the_lost_one(plugged, number, back, found):
    with served(Board()) as before, served(Board(Hardware(bits=12))) as after:
        plugged.update({before: (number, "1-2:1.1"), "twin": (number, "1-3:1.1")})
        with closing(SerialPort(before)) as port:
            plugged.clear()
            plugged[after] = back
            if found:
                port.reopen()
                assert Driver(port).hardware.bits == 12
            else:
                with pytest.raises(PortLost, match="USB bridge"):
                    port.reopen()
