"""The core's housekeeping: configuration, alarms, the watchdog and the injector."""

import random

import cocotb

from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Alarm, Config, Info, Injector, Link, Mode
from hwres.verify.units import ALARMS
from sim.bench import Handle, cycles, reset
from sim.ports import Ports, instances, unit

_ALARM_LATENCY = 4  # cycles, at most
_INJECTOR_LATENCY = 4  # cycles from a look-up to its effect, at most


@cocotb.test()
async def watchdog_bites_only_when_it_is_not_kicked(dut: Handle) -> None:
    ((watchdog, parameters),) = await instances(dut, "watchdog")
    period = 1 << parameters["BITS"]
    for cycle in range(4 * (period - 1) + 1):
        await watchdog.tick(kick=cycle % (period - 1) == 0)
        watchdog.expect("while it is kicked", bite=0)
    watchdog.drive(kick=0)
    for _ in range(2):
        waited = await watchdog.until("bite", 2 * period)
        assert period <= waited <= period + 2, f"it bit after {waited} cycles, not {period}"
        await cycles()
        watchdog.expect("a cycle after the bite", bite=0, err=0)


@cocotb.test()
async def config_holds_each_register_and_the_commit(dut: Handle) -> None:
    config = await unit(dut, "config")
    widths = {row: len(config.handle[f"{row.name.lower()}_o"]) for row in Config}
    values = dict.fromkeys(Config, 0)
    words = {row: random.getrandbits(32) for row in Config}
    # Each word and then its complement, so that every bit takes both values.
    for row in [*Config, *Config]:
        words[row] = ~words[row]
        await config.tick(row=row, data=words[row])
        await config.pulse("write")
        values[row] = words[row] % (1 << widths[row])
        for other, value in values.items():
            await config.tick(row=other, data=0)
            config.expect(f"after a write to {row.name}", data=value, **{other.name.lower(): value})
    await config.tick(row=len(Config))
    config.expect("in the row that has no register", data=0)

    for commit, uncommit, committed in ((0, 0, 0), (1, 0, 1), (0, 0, 1), (0, 1, 0), (1, 1, 0), (1, 0, 1)):
        await config.tick(commit=commit, uncommit=uncommit)
        await config.tick(commit=0, uncommit=0)
        config.expect(f"after commit_i {commit} and uncommit_i {uncommit}", committed=committed, err=0)
    await reset(config.inputs)
    config.expect("after a reset", committed=0, **{row.name.lower(): 0 for row in Config})


async def _info(alarms: Ports, *rows: int) -> list[int]:
    words = []
    for row in rows:
        await alarms.tick(info_row=row)
        words.append(alarms.info)
    return words


@cocotb.test()
async def alarms_stay_up_until_cleared(dut: Handle) -> None:
    alarms = await unit(dut, "alarms")
    alarms.expect("after a reset", alarms=Alarm.RESET)
    causes = {
        "uncorrectable": Alarm.UNCORRECTED,
        "memory": Alarm.MEMORY,
        "lanes": Alarm.LANE,
        "shared": Alarm.SHARED,
        "control": Alarm.CONTROL | Alarm.UNCORRECTED,
        "watchdog": Alarm.WATCHDOG | Alarm.RESET | Alarm.UNCORRECTED,
    }
    for cause, raised in causes.items():
        await alarms.tick(clear=1, **{cause: 1})  # an error in the cycle of a clear is kept
        alarms.drive(clear=0, info_row=Info.ALARMS, **{cause: 0})
        await cycles(_ALARM_LATENCY)
        alarms.expect(f"after {cause}_i", alarms=raised, info=raised)
    await alarms.pulse("clear")
    alarms.expect("after a clear", alarms=0)

    alarms.drive(**dict.fromkeys(causes, 1))
    await alarms.tick(rst=1)
    await alarms.tick(rst=0, **dict.fromkeys(causes, 0))
    await cycles(_ALARM_LATENCY)
    alarms.expect("after errors during a reset", alarms=Alarm.RESET)


@cocotb.test()
async def alarms_say_where_the_first_error_was(dut: Handle) -> None:
    alarms = await unit(dut, "alarms")
    where = (Info.ALARM_COLUMN, Info.ALARM_ROW, Info.ALARM_LANES)
    for column, row, lanes in ((0b101010, 0x155, 0b0101), (0b010101, 0x0AA, 0b1010)):
        await alarms.pulse("memory", column=column, row=row, lanes=lanes & 3, clear=1)
        await alarms.pulse("memory", column=~column, row=~row, lanes=lanes & ~3, clear=0)
        await alarms.tick(lanes=0)
        assert await _info(alarms, *where) == [column, row, lanes]

    # An error that reaches the alarms in the very cycle of a clear is the new first one.
    await alarms.pulse("memory", column=3, row=7)
    await alarms.pulse("clear", column=0, row=0)
    assert await _info(alarms, *where) == [3, 7, 0]


@cocotb.test()
async def alarms_serve_the_parameters_in_the_info_column(dut: Handle) -> None:
    alarms = await unit(dut, "alarms")
    for committed in (0, 1):
        alarms.drive(committed=committed)
        info = await _info(alarms, *range(len(Info)))
        assert [info[Info.MAGIC], info[Info.VERSION]] == [Link.MAGIC, Link.VERSION]
        assert info[Info.COMMITTED] == committed
        assert Hardware.reported(info) == ALARMS


def _xorshift16(noise: int) -> int:
    noise ^= noise << 7 & 0xFFFF
    noise ^= noise >> 9
    return noise ^ noise << 8 & 0xFFFF


async def _check_injector(injector: Ports, cell: int, mode: Mode, mask: int, noise: int) -> None:
    """Pass a word and its complement through the injector, as results for a cell with this entry."""
    drawn = random.getrandbits(16)
    for word in (drawn, drawn ^ 0xFFFF):
        results = {Mode.FORCE: mask, Mode.BYZANTINE: mask ^ noise}
        codes = {
            Mode.STUCK0: word & ~mask,
            Mode.STUCK1: word | mask,
            Mode.INTERMITTENT: word if noise & 3 else word ^ mask,
        }
        injector.drive(lookup=1, cell=cell, result=word, code=word)
        await cycles(_INJECTOR_LATENCY)
        injector.expect(f"in mode {mode.name}", result=results.get(mode, word), code=codes.get(mode, word))
    injector.drive(lookup=0)
    await cycles(_INJECTOR_LATENCY)
    injector.expect("with no look-up", result=word, code=word)


@cocotb.test()
async def injector_corrupts_words_by_its_table_only_while_armed(dut: Handle) -> None:
    injector = await unit(dut, "injector")
    noise = random.getrandbits(16) | 1
    # Each mode has two cells, with complementary masks.
    mask = random.getrandbits(16)
    entries = [(mode, each) for mode in Mode for each in (mask, mask ^ 0xFFFF)]
    for cell, (mode, mask) in enumerate(entries):
        await injector.pulse("table_write", row=cell, data=mode << 16 | mask)
    await injector.pulse("register_write", row=Injector.NOISE, data=noise)
    await injector.pulse("register_write", row=Injector.NO_SCRUB, data=1)

    for key in (0, *(Link.KEY ^ 1 << bit for bit in range(16))):
        await injector.pulse("register_write", row=Injector.KEY, data=key)
        await injector.pulse("step_done", busy=1)
        injector.drive(busy=0)
        injector.expect(f"with key {key:#x}", armed=0, scrub=1)
        await _check_injector(injector, len(entries) - 1, Mode.OFF, 0, noise)

    await injector.pulse("register_write", row=Injector.KEY, data=Link.KEY)
    injector.expect("with NO_SCRUB set", armed=1, scrub=0)
    await injector.pulse("register_write", row=Injector.NO_SCRUB, data=~1)
    injector.expect("with NO_SCRUB clear", armed=1, scrub=1)
    for cell, (mode, mask) in enumerate(entries):
        await _check_injector(injector, cell, mode, mask, noise)

    # The noise moves on once for each step.
    for _ in range(16):
        await injector.pulse("step_done", busy=1)
        noise = _xorshift16(noise)
        for cell, (mode, mask) in enumerate(entries):
            if mode in (Mode.INTERMITTENT, Mode.BYZANTINE):
                await _check_injector(injector, cell, mode, mask, noise)
    for written in (0x5555, 0xAAAA):
        await injector.pulse("register_write", row=Injector.NOISE, data=written, busy=0)
        await _check_injector(injector, len(entries) - 1, *entries[-1], written)
