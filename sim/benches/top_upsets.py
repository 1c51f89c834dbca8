"""What protection adds to `hwres_top` outside the core: SEUs there are reported, and nothing else is."""

import random
import re

import cocotb
from cocotb.task import bridge

from hwres.device.device import Device
from hwres.protocol import framing
from hwres.protocol.signature import HISTORY_MASK, signatures
from hwres.protocol.table import Alarm, Column, Op, Status
from hwres.verify.lockstep import random_case, run_exactly
from sim.bench import RESET_CYCLES, Handle, cycles, reset
from sim.benches.faults import MEMORY_ALARMS
from sim.flip_flops import Check, flip_flops
from sim.pins import connect
from sim.session import count_states, internal_names, seeded_rng, tested_hardware
from sim.upsets import StoredBitFault, find

_ALARM_LATENCY = 8  # cycles from an error to its alarm, at most
# The flip-flops of hwres's own modules, except those beside a RAM. Changed RTL may add others with no reset.
_HAS_RESET = re.compile(
    r"\b(a|b|c|parity|line|bad|checked|samples|product|folded|total|sum|check|expected|high|low|more|carry)_q$"
)
_IN_MULTIPLIER = re.compile(r"product_q$|u_[ab]\.folded_q$")


@cocotb.test()
async def a_flip_of_any_protected_register_raises_the_control_alarm(dut: Handle) -> None:
    await connect(dut)
    expected = Alarm.RESET | Alarm.CONTROL
    if tested_hardware().protection == "detect":
        expected |= Alarm.UNCORRECTED
    for flip_flop in flip_flops(dut):
        if flip_flop.check != Check.REGISTER:
            continue
        await reset(dut)
        await cycles(2)
        assert Alarm(int(dut.alarms_o.value)) == Alarm.RESET, "a reset left an alarm up"
        # A high count of escapes resets the node. RESET then reports that, and the other alarms are cleared.
        bit = 0 if flip_flop.name.startswith("u_escapes.") else random.randrange(len(flip_flop.handle))
        await StoredBitFault(flip_flop.handle, [bit]).begin()
        await cycles(_ALARM_LATENCY)
        actual = Alarm(int(dut.alarms_o.value))
        # At `detect` the flip takes effect. It may raise other alarms too, or be of RESET's own bit.
        if Alarm.UNCORRECTED in expected and flip_flop.name.endswith("u_raised.a_q"):
            actual |= Alarm.RESET & 1 << bit
        holds = expected in actual if Alarm.UNCORRECTED in expected else actual == expected
        assert holds, (
            f"after an SEU in bit {bit} of {flip_flop.name}: expected {expected!r}, actual {actual!r}"
        )


@cocotb.test()
async def an_upset_in_the_request_buffer_is_reported_or_corrected(dut: Handle) -> None:
    pins, driver = await connect(dut)
    protection = tested_hardware().protection
    with internal_names():
        payload = find(dut, "u_node.u_deframe.u_buffer.mem")[framing.HEADER.size]
    value = 0x55
    request = framing.request(Op.WRITE, 0, Column.STATE, 0, 0, 1, bytes([value]))
    # One wrong bit, and with ECC also two.
    for bits in ([1], [1, 2]) if protection == "correct" else ([1],):
        await bridge(driver.clear_alarms)()
        await pins.send(request[:-1])
        await StoredBitFault(payload, bits).begin()
        await pins.send(request[-1:])
        await pins.receive(64)

        corrected = protection == "correct" and len(bits) == 1
        health = await bridge(driver.health)()
        assert health.alarms == MEMORY_ALARMS["correct" if corrected else "detect"]
        assert health.place
        assert health.place[0] == Column.INFO, "the buffer is reported as column INFO"
        (stored,) = await bridge(driver.read)(Column.STATE, 0, 1)
        assert stored == (value if corrected else value ^ sum(1 << bit for bit in bits))


async def _after_reset(dut: Handle, edges: int) -> dict[str, int]:
    """The flip-flops after a reset from a random state."""
    for flip_flop in flip_flops(dut):
        # The node's reset comes from a register, which is set as it would be after the first edge.
        is_reset = flip_flop.name.startswith("u_node_reset.")
        flip_flop.handle.value = 1 if is_reset else random.getrandbits(len(flip_flop.handle))
    dut.rst_i.value = 1
    await cycles(edges)
    return {flip_flop.name: int(flip_flop.handle.value) for flip_flop in flip_flops(dut)}


@cocotb.test()
async def a_reset_gives_the_same_registers_from_any_state(dut: Handle) -> None:
    """The watchdog's reset lasts one cycle. Only the multipliers need two."""
    await connect(dut)
    expected = await _after_reset(dut, 4 * RESET_CYCLES)
    for edges in [1] * 16 + [RESET_CYCLES] * 2:
        actual = await _after_reset(dut, edges)
        wrong = [name for name in actual if _HAS_RESET.search(name) and actual[name] != expected[name]]
        wrong = [name for name in wrong if edges == RESET_CYCLES or not _IN_MULTIPLIER.search(name)]
        assert not wrong, f"{edges} cycles of reset do not reach {', '.join(wrong)}"


@cocotb.test()
async def an_upset_in_the_queue_is_corrected_or_fails_the_crc(dut: Handle) -> None:
    pins, driver = await connect(dut)
    await bridge(driver.clear_alarms)()
    with internal_names():
        queue = find(dut, "u_queue.u_bytes.mem")
    # The second request waits in the queue while the long reply to the first goes out.
    await pins.send(framing.request(Op.READ, 1, Column.INFO, 0, 32, 2))
    await pins.send(framing.request(Op.READ, 2, Column.INFO, 0, 0, 2))
    await StoredBitFault(queue[3], [0]).begin()
    await pins.receive(1024)
    reply = framing.unframe((await pins.receive(1024)).strip(framing.END)) or b""
    _, _, status, alarms = framing.TRAILER.unpack(reply)
    corrects = tested_hardware().protection == "correct"
    assert (status, alarms) == ((Status.OK, Alarm.CONTROL) if corrects else (Status.BAD_FRAME, 0))


@cocotb.test()
async def a_healthy_device_runs_blocks_and_raises_no_alarm(dut: Handle) -> None:
    """Neither a long reply nor a long rest may wake the watchdog."""
    pins, _ = await connect(dut)
    hardware = tested_hardware()
    case = random_case(seeded_rng(), hardware, 3, neurons=4)
    model = case.image.model

    def host() -> None:
        device = Device(pins)
        count_states(run_exactly(device, case))
        device.set_state(case.state, 0)
        (block,) = device.driver.run(0, case.codes, model.outputs)
        expected = signatures(case.expected, model.alive, model.bits)
        assert block.outputs.tolist() == case.expected[:, model.neurons :].tolist()
        assert block.signature == expected[-1]
        assert (
            device.driver.history(0, len(expected)).signatures.tolist() == (expected & HISTORY_MASK).tolist()
        )
        assert not device.driver.damaged

    await bridge(host)()
    # Bytes of 0 need no escape, and each takes 10 bits.
    count = hardware.longest_silence // (10 * pins.divisor)
    await pins.send(framing.request(Op.READ, 0, Column.FAULTS, 0, count, 1))
    assert len(await pins.receive(2 * count)) > count, "the reply was cut short"
    await cycles(hardware.longest_silence)
    assert (int(dut.alarms_o.value), int(dut.idle_o.value), int(dut.busy_o.value)) == (0, 1, 0)
