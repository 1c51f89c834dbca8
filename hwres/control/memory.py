"""Gets a context into a device, and mends its model memory on the way."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from hwres.compiler.image import Image, compile_model
from hwres.control.context import Context
from hwres.device.device import Device
from hwres.device.mirror import Place
from hwres.errors import DeviceFailed
from hwres.protocol.table import Alarm, Column, Config
from hwres.records.events import Event

_ATTEMPTS = 12
_STRIKES, _STRIKE_STEPS = 3, 1024  # upsets of one word within so many steps make it intermittent
_WHOLE_COLUMN = 8  # stuck words in one lane, which are then taken for a fault in its read port
_NAMED = 8  # words that one event lists


class SharedFault(DeviceFailed):
    """A lasting fault in a part that has no spare."""


class Installer:
    """Loads and commits models. A COMMIT that fails is how corrupted weights come to light."""

    def __init__(self, device: Device, log: Callable[[Event], None], image: Image) -> None:
        self._device, self._sink, self._image = device, log, image
        self._strikes: Counter[Place] = Counter()
        self._counted_from = 0
        self.mended = 0  # events logged so far

    def image(self, context: Context) -> Image:
        held, hardware = self._image, self._device.hardware
        if (
            held.model is not context.model
            or held.placement != context.placement
            or held.hardware != hardware
        ):
            self._image = compile_model(context.model, hardware, context.placement)
        return self._image

    def install(self, context: Context) -> Context:
        """Leave the device ready to run the context's next row. Faulty words may change its placement."""
        device = self._device
        if not device.known:
            device.driver.clear_alarms()  # so that a reset from here on is seen
        for _ in range(_ATTEMPTS):
            if device.load(self.image(context)):
                device.set_state(context.state, context.position, other=0)
                device.driver.clear_alarms()
                return context
            if not self.noticed_reset(context, device.driver.health().alarms):
                context = self._mend(context)
        raise SharedFault("model memory does not hold what is written to it")

    def noticed_reset(self, context: Context, alarms: Alarm) -> bool:
        """If the device has been reset, log it and see that the next load writes everything."""
        if Alarm.RESET not in alarms:
            return False
        hung = Alarm.WATCHDOG in alarms
        detail = "the watchdog reset the device" if hung else ""
        self._log(Event(context.position, "hang" if hung else "reset", [], "reload", detail))
        self._device.forget()
        self._device.driver.clear_alarms()
        return True

    def without_lanes(self, context: Context, lanes: frozenset[int]) -> Context:
        hardware = self._device.hardware
        if lanes >= set(context.placement.lanes(hardware)):
            raise SharedFault("every lane fails")
        context = replace(context, placement=context.placement.without_lanes(lanes, context.model, hardware))
        cycles = self.image(context).cycles
        detail = f"lane {', '.join(map(str, sorted(lanes)))} is out of use; a step now takes {cycles} cycles"
        self._log(Event(context.position, "lane", [], "relayout", detail))
        return context

    def _mend(self, context: Context) -> Context:
        device, image = self._device, self.image(context)
        wrong = device.corrupted()
        mask = Column.CONFIG, Config.LANE_MASK
        # No model runs on no lanes. This was a reset, whose alarm happened to be cleared unread.
        blank = wrong.get(mask) == image.memory[mask] and len(wrong) > 1
        if not wrong or (blank and self.noticed_reset(context, Alarm.RESET)):
            return context
        stuck = (
            {} if device.load(image) else {at: bits for at, bits in device.corrupted().items() if at in wrong}
        )
        if self.noticed_reset(context, device.driver.health().alarms):
            return context
        columns = Counter(column for column, _ in stuck)
        lanes = {column - Column.TERMS for column, count in columns.items() if count > _WHOLE_COLUMN}
        if lanes and min(lanes) >= 0:
            return self.without_lanes(context, frozenset(lanes))

        if abs(context.position - self._counted_from) > _STRIKE_STEPS:
            self._strikes, self._counted_from = Counter(), context.position
        self._strikes.update(wrong.keys() - stuck.keys())
        flaky = [
            at
            for at in wrong
            if at not in stuck and at[0] >= Column.PROGRAM and self._strikes[at] >= _STRIKES
        ]
        self._report(
            context, [at for at in wrong if at not in stuck and at not in flaky], "weight", "rewrite"
        )
        entries = [at for at in stuck if at[0] < Column.PROGRAM]
        for at in entries:
            correctable = image.hardware.protection == "correct" and stuck[at].bit_count() == 1
            if at[0] == Column.CONFIG or not correctable:
                raise SharedFault(f"{image.describe(*at)[0]} has a stuck bit")
        words = [at for at in stuck if at[0] >= Column.PROGRAM]
        placement = replace(
            context.placement,
            bad_words=context.placement.bad_words | {row for _, row in (*words, *flaky)},
            bad_entries=context.placement.bad_entries | {row for _, row in entries},
        )
        self._report(context, entries, "stuck-bit", "tolerate")
        self._report(context, words, "stuck-bit", "move")
        self._report(context, flaky, "intermittent", "move")
        return replace(context, placement=placement, tolerant=context.tolerant or bool(entries))

    def _report(self, context: Context, places: list[Place], diagnosis: str, action: str) -> None:
        if places:
            names, neurons = zip(*(self._image.describe(*at) for at in places[:_NAMED]), strict=True)
            detail = ", ".join(dict.fromkeys(names)) + (
                f" and {len(places) - _NAMED} more words" if len(places) > _NAMED else ""
            )
            self._log(Event(context.position, diagnosis, sorted(set(neurons) - {None}), action, detail))

    def _log(self, event: Event) -> None:
        self.mended += 1
        self._sink(event)
