"""The core's housekeeping: configuration, alarms, the watchdog and the injector."""

import random

import cocotb

from hwres.protocol.table import Alarm, Config, Info, Injector, Link, Mode
from sim.bench import Handle, cycles
from sim.ports import Ports, unit


@cocotb.test()
async def watchdog_bites_only_when_it_is_not_kicked(dut: Handle) -> None:
    watchdog = await unit(dut, "watchdog")
    for cycle in range(101):
        await watchdog.tick(kick=cycle % 25 == 0)
        assert not watchdog.bite
    watchdog.drive(kick=0)
    assert 32 <= await watchdog.until("bite") <= 34
    await cycles(2)
    assert (watchdog.bite, watchdog.err) == (0, 0)


@cocotb.test()
async def config_holds_each_register_and_the_commit(dut: Handle) -> None:
    config = await unit(dut, "config")
    widths = {row: len(config.handle[f"{row.name.lower()}_o"]) for row in Config}
    values = {row: random.getrandbits(width) | 1 for row, width in widths.items()}
    for row, value in values.items():
        await config.tick(row=row, data=value | -1 << widths[row])
        await config.pulse("write")
    for row, value in values.items():
        await config.tick(row=row, data=0)
        assert (config.data, getattr(config, row.name.lower())) == (value, value), row.name
    for commit, uncommit, committed in ((0, 0, 0), (1, 0, 1), (0, 0, 1), (0, 1, 0), (1, 1, 0)):
        await config.tick(commit=commit, uncommit=uncommit)
        await config.tick(commit=0, uncommit=0)
        assert (config.committed, config.err) == (committed, 0)


async def _info(alarms: Ports, *rows: Info) -> list[int]:
    words = []
    for row in rows:
        await alarms.tick(info_row=row)
        words.append(alarms.info)
    return words


@cocotb.test()
async def alarms_stay_up_until_cleared_and_say_where(dut: Handle) -> None:
    alarms = await unit(dut, "alarms")
    assert alarms.alarms == Alarm.RESET
    for cause, raised in {
        "uncorrectable": Alarm.UNCORRECTED,
        "memory": Alarm.MEMORY,
        "lanes": Alarm.LANE,
        "shared": Alarm.SHARED,
        "control": Alarm.CONTROL | Alarm.UNCORRECTED,
        "watchdog": Alarm.WATCHDOG | Alarm.RESET | Alarm.UNCORRECTED,
    }.items():
        await alarms.tick(clear=1, **{cause: 1})  # an error in the cycle of a clear is kept
        alarms.drive(clear=0, **{cause: 0})
        await cycles(4)
        assert [alarms.alarms, *await _info(alarms, Info.ALARMS)] == [raised, raised], cause
    await alarms.pulse("clear")
    assert alarms.alarms == 0
    await alarms.pulse("memory", column=4, row=300, lanes=2)
    await alarms.pulse("memory", column=5, row=7, lanes=8)
    assert await _info(alarms, Info.ALARM_COLUMN, Info.ALARM_ROW, Info.ALARM_LANES) == [4, 300, 10]
    assert await _info(alarms, Info.MAGIC, Info.VERSION, Info.BITS) == [Link.MAGIC, Link.VERSION, 16]


@cocotb.test()
async def injector_spoils_words_by_its_table_only_while_armed(dut: Handle) -> None:
    injector, mask, result, code, noise = await unit(dut, "injector"), 0x0FF0, 0x1234, 0x3C3C, 0xACE4
    spoilt = {
        Mode.OFF: (result, code),
        Mode.STUCK0: (result, code & ~mask),
        Mode.STUCK1: (result, code | mask),
        Mode.INTERMITTENT: (result, code ^ mask),
        Mode.FORCE: (mask, code),
        Mode.BYZANTINE: (mask ^ noise, code),
    }

    async def seen(cell: int) -> tuple[int, int]:
        injector.drive(lookup=1, cell=cell, result=result, code=code)
        await cycles(4)
        return injector.result, injector.code

    for mode in Mode:
        await injector.pulse("table_write", row=mode, data=mode << 16 | mask)
    await injector.pulse("register_write", row=Injector.NOISE, data=noise)
    for key in (0, *(Link.KEY ^ 1 << bit for bit in range(16))):
        await injector.pulse("register_write", row=Injector.KEY, data=key)
        assert (await seen(Mode.FORCE), injector.armed) == ((result, code), 0), f"key {key:#x}"
    await injector.pulse("register_write", row=Injector.KEY, data=Link.KEY)
    for mode, words in spoilt.items():
        assert await seen(mode) == words, mode.name
    for _ in range(8):
        await injector.pulse("step_done", busy=1)
        noise ^= noise << 7 & 0xFFFF
        noise ^= noise >> 9
        noise ^= noise << 8 & 0xFFFF
        assert await seen(Mode.BYZANTINE) == (mask ^ noise, code)
        assert await seen(Mode.INTERMITTENT) == (result, code if noise & 3 else code ^ mask)
