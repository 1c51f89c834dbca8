"""The supervisor alone, between stand-ins for a front end, a core and the ROM of images."""

import random
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, cast

import cocotb

from hwres.compiler.script import Instruction, assembled, cycles_of, operand_bits, script_shape
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Alarm, Column, Repeat, Script, Supervisor, SupervisorStatus
from hwres.verify.units import SUPERVISED
from sim.bench import Handle, cycles, now, reset
from sim.flip_flops import set_register
from sim.ports import Ports
from sim.session import internal_names
from sim.upsets import StoredBitFault, find

_SIGNATURE = 0x5A3C_96E1
_PERIOD = 40
_STROBES = ("in_valid", "bus_read", "bus_write", "commit", "signature_clear", "bus_fold")
_PASSED_ON = (*_STROBES[:-1], "out_ready", "bus_column", "bus_row", "bus_data")


class CoreCycle(NamedTuple):
    """What the core is told in one cycle. `data` is None where it does not count."""

    strobes: tuple[str, ...]
    column: int
    row: int
    test: bool
    data: int | None


class LoneSupervisor(Ports):
    hardware: Hardware
    copies: bool

    async def play(self, *script: Instruction) -> None:
        """Start on this script, beside a core that is committed and a front end that is idle."""
        self.inside("u_script.mem").value = assembled(script, self.hardware).tolist()
        self.drive(**{name.removesuffix("_i"): 0 for name in vars(self.inputs) if name != "clk_i"})
        self.drive(idle=1, committed=1, signature=_SIGNATURE)
        await reset(self.inputs)

    async def serve(self, *first: Instruction, period: int = _PERIOD) -> None:
        """Play these once, and then serve between tests that do nothing."""
        await self.play(*first, Instruction(Script.SEEK, period), Instruction(Script.SERVE, len(first)))
        await self.until_served()

    async def until_served(self) -> None:
        for _ in range(200):
            if not self.hold:
                return
            await cycles()
        raise AssertionError("the supervisor never hands over")

    async def report_of(self, row: Supervisor) -> int:
        await self.apply(bus_row=row)
        return self.report

    def inside(self, name: str) -> Handle:
        with internal_names():
            return find(self.handle, name)


async def _each_supervisor(dut: Handle) -> AsyncIterator[LoneSupervisor]:
    for number, (hardware, copies) in enumerate(SUPERVISED):
        supervisor = await LoneSupervisor.open(dut, f"supervisor_{number}")
        supervisor.hardware = hardware
        supervisor.copies = copies
        yield supervisor


def _image(address: int, hardware: Hardware) -> int:
    return random.Random(address).getrandbits(8 * hardware.bus_bytes)


def _random_script(supervisor: LoneSupervisor) -> list[Instruction]:
    """Every action on the core with every repeat, each after a SEEK."""
    hardware = supervisor.hardware
    actions = [Script.WRITE, Script.SCRUB, Script.SUM, Script.CLEAR, Script.COMMIT]
    actions += [Script.COPY] * supervisor.copies
    choices = [(action, repeat) for action in actions for repeat in Repeat] + [(Script.FEED, Repeat.ONCE)] * 4
    script = []
    for action, repeat in random.sample(choices * 2, 2 * len(choices)):
        row = random.randrange(6) if repeat == Repeat.ALL else random.getrandbits(operand_bits(hardware))
        operand = random.getrandbits(operand_bits(hardware) if supervisor.copies else 16)
        acting = Instruction(action, operand, random.getrandbits(6), repeat, random.random() < 0.5)
        script += [Instruction(Script.SEEK, row), acting]
    return script


def _accesses(script: Sequence[Instruction], hardware: Hardware) -> list[CoreCycle]:
    accesses = []
    for seek, each in zip(script[::2], script[1::2], strict=True):
        first = seek.operand
        last = {Repeat.ONCE: first, Repeat.BANKS: first - first % hardware.lanes, Repeat.ALL: 0}[each.repeat]
        for row in range(first, last - 1, -1):
            told: dict[Script, list[tuple[tuple[str, ...], int | None]]] = {
                Script.WRITE: [(("bus_write",), each.operand)],
                Script.COPY: [(("bus_write",), _image(each.operand + row, hardware))],
                Script.SCRUB: [(("bus_read",), None)],
                Script.SUM: [(("bus_read",), None), (("bus_read", "bus_fold"), None)],
                Script.CLEAR: [(("signature_clear",), None)],
                Script.COMMIT: [(("commit",), None)],
                Script.FEED: [(("in_valid",), each.operand)] * 2,
            }
            for strobes, data in told[each.action]:
                accesses.append(CoreCycle(strobes, each.column, row & 0xFFFF, each.test, data))
    return accesses


def _front_end_noise(supervisor: LoneSupervisor) -> dict[str, int]:
    """Anything that leaves the supervisor armed."""
    noise = {name: random.getrandbits(len(supervisor.handle[f"{name}_o"])) for name in _PASSED_ON}
    noise["bus_write"] &= noise["bus_column"] != Column.SUPERVISOR
    supervisor.drive(bus_inject=1, **noise)
    return noise


@cocotb.test()
async def supervisor_plays_its_script_whatever_the_front_end_does(dut: Handle) -> None:
    async for supervisor in _each_supervisor(dut):
        hardware = supervisor.hardware
        script = _random_script(supervisor)
        # It fills the ROM, so the address counts through every carry.
        padding = script_shape(hardware)[0] - len(script) - 1
        ending = [Instruction(Script.SEEK, _PERIOD)] * padding + [Instruction(Script.SERVE)]
        await supervisor.play(*script, *ending)
        began = now()
        accesses = []
        while supervisor.active and now() - began < 2000:
            _front_end_noise(supervisor)
            # With no ROM, the bits above a word are the front end's.
            await supervisor.apply(bus_data=0)
            supervisor.expect("in a script", hold=1, out_ready=1, failed=0, valid=0)
            if strobes := tuple(name for name in _STROBES if getattr(supervisor, name)):
                data = supervisor.bus_data if strobes[0] in ("bus_write", "in_valid") else None
                place = supervisor.bus_column, supervisor.bus_row, bool(supervisor.test)
                accesses.append(CoreCycle(strobes, *place, data))
            address = supervisor.image_address
            await cycles()
            supervisor.drive(image=_image(address, hardware))
        for actual, expected in zip(accesses, _accesses(script, hardware), strict=True):
            assert actual == expected, f"expected {expected}, actual {actual}"
        assert now() - began == cycles_of([*script, *ending], hardware)


@cocotb.test()
async def supervisor_waits_while_the_core_is_busy(dut: Handle) -> None:
    async for supervisor in _each_supervisor(dut):
        await supervisor.play(Instruction(Script.COMMIT))
        for _ in range(8):
            await supervisor.tick(busy=1)
            supervisor.expect("while the core is busy", commit=0)
        await supervisor.tick(busy=0)
        supervisor.expect("once it is not", commit=1)


@cocotb.test()
async def supervisor_serves_for_a_period_and_until_the_front_end_is_idle(dut: Handle) -> None:
    async for supervisor in _each_supervisor(dut):
        unused = [Instruction(Script.CLEAR)] * random.randrange(150, 250)
        test = [Instruction(Script.COMMIT, test=True), Instruction(Script.SEEK, _PERIOD)]
        serve = Instruction(Script.SERVE, 2 + len(unused), test=True)
        await supervisor.play(test[1], serve, *unused, *test, serve)
        for tests in (1, 2, 3):
            await supervisor.until_served()
            supervisor.drive(idle=0)
            for cycle in range(_PERIOD + 8):
                noise = _front_end_noise(supervisor)
                await supervisor.apply()
                own = {"active": 0, "test": 0, "bus_fold": 0, "hold": cycle > _PERIOD, "tests": tests}
                supervisor.expect(f"in cycle {cycle} of a period", **noise, **own)
                await cycles()
            await supervisor.tick(idle=1)
            supervisor.expect("once the front end is idle", active=1)
            assert await supervisor.until("commit") == 2, "the test does not begin where SERVE says"


@cocotb.test()
async def supervisor_fails_on_a_wrong_answer_or_an_unknown_instruction(dut: Handle) -> None:
    halves = [_SIGNATURE & 0xFFFF, _SIGNATURE >> 16]
    cases = [(Instruction(cast(Script, action)), True) for action in range(16) if action not in set(Script)]
    for column, half in enumerate(halves):
        for wrong in (0, *(1 << bit for bit in range(16))):
            cases.append((Instruction(Script.EXPECT, half ^ wrong, column), bool(wrong)))
        cases += [(Instruction(Script.REFUSE, half ^ wrong, column), not wrong) for wrong in (0, 1)]
    async for supervisor in _each_supervisor(dut):
        for instruction, fails in cases:
            await supervisor.play(instruction, Instruction(Script.SEEK, _PERIOD), Instruction(Script.SERVE))
            await cycles(3)
            supervisor.expect(f"after {instruction}", failed=fails, reloads=0, core_rst=0)
            for core_rst in (1, 1, 0):
                await cycles()
                supervisor.expect(f"after {instruction}", reloads=fails, core_rst=fails and core_rst)


async def _fail(supervisor: LoneSupervisor) -> None:
    """Raise an alarm while the front end is served, and wait for the reload."""
    await supervisor.apply(alarms=Alarm.UNCORRECTED)
    supervisor.expect("in the cycle of an alarm", valid=0)
    await supervisor.tick()
    await supervisor.tick(alarms=0)
    await supervisor.until("core_rst", 4)
    await supervisor.until_served()


@cocotb.test()
async def supervisor_asks_for_reconfiguration_only_if_it_has_not_recovered(dut: Handle) -> None:
    healthy = SupervisorStatus.PRESENT | SupervisorStatus.ARMED | SupervisorStatus.VALID
    async for supervisor in _each_supervisor(dut):
        await supervisor.serve()
        await supervisor.tick(alarms=~Alarm.UNCORRECTED)
        await supervisor.tick(alarms=0)
        assert await supervisor.report_of(Supervisor.STATUS) == healthy
        for reloads, recovers in enumerate((True, False, False, True, False), 1):
            await _fail(supervisor)
            await cycles(2)
            assert await supervisor.report_of(Supervisor.STATUS) == healthy | SupervisorStatus.SUSPECT
            assert await supervisor.report_of(Supervisor.RELOADS) == reloads
            supervisor.expect(f"after {reloads} failures", reconfigure=reloads in (3, 4))
            if recovers:
                await cycles(_PERIOD + 12)
                assert await supervisor.report_of(Supervisor.STATUS) == healthy
                supervisor.expect("after a test has passed", reconfigure=0)


@cocotb.test()
async def supervisor_lets_the_front_end_finish_unless_the_model_is_lost(dut: Handle) -> None:
    async for supervisor in _each_supervisor(dut):
        await supervisor.serve()
        await supervisor.tick(idle=0, alarms=Alarm.UNCORRECTED)
        await supervisor.tick(alarms=0)
        await cycles(8)
        supervisor.expect("while the front end is at work", failed=1, hold=1, active=0, reloads=0)
        await supervisor.tick(committed=0)
        supervisor.expect("once the model is lost", core_rst=1, reloads=1)

        await supervisor.serve()
        await supervisor.tick(committed=0)
        supervisor.expect("when only the model is lost", failed=1)


@cocotb.test()
async def supervisor_counts_whole_predictions_off_the_washout(dut: Handle) -> None:
    async for supervisor in _each_supervisor(dut):
        for washout in (0, 3, 258):
            await supervisor.serve(Instruction(Script.SETTLE, washout), period=2000)
            await supervisor.tick(idle=0, out_valid=1, out_ready=1, out_last=washout > 0)
            await cycles(max(washout - 2, 0) or 1)
            for lacking in ("out_valid", "out_ready", "out_last") if washout else ():
                await supervisor.tick(idle=1, **{lacking: 0})
                supervisor.expect(f"one step before the end of a washout of {washout}", valid=0)
                supervisor.drive(**{lacking: 1})
            await supervisor.tick(idle=0, out_last=1)
            await cycles(2)
            supervisor.expect("before the front end is idle", valid=0)
            await supervisor.tick(idle=1)
            supervisor.expect(f"after a washout of {washout}", valid=1)
        for bit in range(16):
            await supervisor.serve(Instruction(Script.SETTLE, 1 << bit))
            await cycles(2)
            supervisor.expect(f"before a washout of {1 << bit}", valid=0)


@cocotb.test()
async def supervisor_is_suspended_by_a_write_and_starts_afresh_when_armed(dut: Handle) -> None:
    suspending = [{"suspend": 1}, {"bus_write": 1, "bus_data": 1}]
    suspending.append({"bus_write": 1, "bus_column": Column.SUPERVISOR, "bus_data": ~1})
    arming = [{"arm": 1}, *[{"bus_write": 1, "bus_column": Column.SUPERVISOR, "bus_data": 1}] * 2]

    async def strobe(**inputs: int) -> None:
        await supervisor.tick(**inputs)
        await supervisor.apply(**dict.fromkeys(inputs, 0))

    async for supervisor in _each_supervisor(dut):
        await supervisor.serve()
        await strobe(bus_column=Column.SUPERVISOR, bus_data=1)
        supervisor.expect("with no write", core_rst=0)
        await strobe(restart=1)
        supervisor.expect("after a restart", core_rst=1, reloads=0)
        for reloads, (suspend, arm) in enumerate(zip(suspending, arming, strict=True), 1):
            await cycles(2)
            await supervisor.until_served()
            await _fail(supervisor)
            await strobe(**suspend)
            await strobe(restart=1, alarms=Alarm.UNCORRECTED, committed=0)
            for _ in range(_PERIOD + 8):
                supervisor.expect(f"after {suspend}", armed=0, hold=0, active=0, core_rst=0, failed=0)
                await cycles()
            assert await supervisor.report_of(Supervisor.STATUS) == SupervisorStatus.PRESENT
            supervisor.drive(committed=1)
            await strobe(**arm)
            supervisor.expect(f"after {arm}", armed=1, core_rst=1, reloads=reloads, reconfigure=0)
        await cycles(2)
        await strobe(suspend=1)
        await cycles()
        supervisor.expect("when it is suspended in a test", hold=0, active=0)


@cocotb.test()
async def supervisor_times_out_unless_a_test_waits_for_something_outside(dut: Handle) -> None:
    async def times_out() -> bool:
        limit = 1 << operand_bits(supervisor.hardware)
        await set_register(supervisor.inside("u_watchdog.u_count"), limit - 2)
        await cycles(2)
        return bool(supervisor.timeout)

    async for supervisor in _each_supervisor(dut):
        await supervisor.serve()
        assert await times_out(), "while the front end is served"
        supervisor.drive(idle=0)
        await supervisor.until("hold", _PERIOD + 2)
        for busy, out_valid in ((0, 0), (1, 0), (1, 1)):
            await supervisor.tick(busy=busy, out_valid=out_valid)
            assert await times_out() == (busy and not out_valid), f"with busy {busy}, out_valid {out_valid}"
        await supervisor.tick(idle=1)
        assert await times_out(), "while a test waits for the core"
        await supervisor.tick(busy=0)
        assert not await times_out(), "when an instruction ends"
        await supervisor.pulse("suspend")
        await cycles(4)
        assert not await times_out(), "while it is suspended"


@cocotb.test()
async def supervisor_reports_an_upset_in_its_script_and_counts_corrections(dut: Handle) -> None:
    counted = Alarm.MEMORY | Alarm.LANE | Alarm.SHARED | Alarm.CONTROL
    async for supervisor in _each_supervisor(dut):
        corrects = supervisor.hardware.protection == "correct"
        await supervisor.serve()
        serve = supervisor.inside("u_script.mem")[1]
        for bit, uncorrectable in ((1, not corrects), (2, True)):
            await StoredBitFault(serve, [len(serve) - bit]).begin()
            await cycles(3)
            supervisor.expect(f"with {bit} wrong bits", script_err=1, script_err_uncorrectable=uncorrectable)
        await supervisor.pulse("suspend")
        await cycles(3)
        supervisor.expect("while it is suspended", script_err=0)
        await supervisor.pulse("arm")
        for _ in range(4):
            await cycles()
            supervisor.expect("for a word that was read before the start", script_err=0)

        for alarm in set(Alarm) - {Alarm.UNCORRECTED}:
            others = Instruction(Script.WRITE, 0, Column.STATE), Instruction(Script.SCRUB, 0, Column.INFO)
            clear = Instruction(Script.WRITE, 0, Column.INFO)
            await supervisor.play(*others, clear, clear, Instruction(Script.SERVE))
            supervisor.drive(alarms=alarm)
            await supervisor.until_served()
            expected = 2 * (corrects and alarm in counted)
            assert await supervisor.report_of(Supervisor.CORRECTED) == expected, f"with {alarm!r}"
