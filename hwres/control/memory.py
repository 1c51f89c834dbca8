"""Gets a context into a device, and repairs its model memory on the way."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from hwres.compiler.image import Image, compile_model
from hwres.control.context import Context
from hwres.control.evidence import stands_out
from hwres.control.reconfiguration import Reconfigurer
from hwres.device.device import Device
from hwres.device.mirror import Place
from hwres.errors import DeviceFailed
from hwres.model.model import Model
from hwres.protocol.table import Alarm, Column, Config
from hwres.records.events import Event

_LOADS = 24  # that may fail in a row
_LOADS_BEFORE_RECONFIGURING = 3
_REWRITES = 3  # that a wrong bit must outlast to be called stuck
_UPSETS = 3  # of one word, which make it intermittent
_UPSET_STEPS = 1024  # within which they must come
_MANY_WORDS = 8  # more faulty words than this in one column are a fault in the way to it
_NAMED = 8  # words that one event lists


class SharedFault(DeviceFailed):
    """A lasting fault in a part that has no spare."""


class Installer:
    """Loads and commits models. A COMMIT that fails is how corrupted weights come to light.

    With a `reconfigurer`, a word or a lane is retired only if it fails again after a reconfiguration.
    """

    def __init__(
        self,
        device: Device,
        log: Callable[[Event], None],
        image: Image,
        reconfigurer: Reconfigurer | None = None,
    ) -> None:
        self._device = device
        self._sink = log
        self._image = image
        self._reconfigurer = reconfigurer
        self._stuck_before: set[Place] = set()  # the last reconfiguration of this install
        self._flaky_before: set[Place | int] = set()  # words and lanes, since the counts below began
        self._upsets: Counter[Place] = Counter()
        self._misreads: Counter[int] = Counter()  # by column
        self._counted_from = 0  # the step at which both counts began
        self.repairs = 0  # events logged so far

    def image(self, context: Context) -> Image:
        held, hardware = self._image, self._device.hardware
        if (
            held.model is not context.model
            or held.placement != context.placement
            or held.hardware != hardware
        ):
            self._image = compile_model(context.model, hardware, context.placement)
        return self._image

    def change_readout(self, context: Context, model: Model) -> bool:
        """Commit another W_out for the context that the device holds. False if that needs an `install`."""
        self._image = self.image(context).with_readout(model)
        return self._device.load(self._image)

    def install(self, context: Context) -> Context:
        """Leave the device ready to run the context's next row. Faulty words may change its placement."""
        device = self._device
        reconfigurer = self._reconfigurer
        self._stuck_before.clear()
        for failures in range(_LOADS):
            if failures == _LOADS_BEFORE_RECONFIGURING and reconfigurer and reconfigurer.untried:
                reconfigurer.reconfigure(context.position, "the model does not load")
            if not device.known:
                device.driver.clear_alarms()  # so that a reset from here on is seen
            if device.load(self.image(context)):
                device.set_state(context.state, context.position, other=0)
                device.driver.clear_alarms()
                return context
            if not self.noticed_reset(context, device.driver.health().alarms):
                context = self._repair(context)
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

    def _repair(self, context: Context) -> Context:
        """Find out why a COMMIT failed, and do what that calls for."""
        device, image = self._device, self.image(context)
        if abs(context.position - self._counted_from) > _UPSET_STEPS:
            self._counted_from = context.position
            self._upsets.clear()
            self._misreads.clear()
            self._flaky_before.clear()
        wrong = device.corrupted()
        mask = Column.CONFIG, Config.LANE_MASK
        # No model runs on no lanes. This was a reset, whose alarm happened to be cleared unread.
        blank = wrong.get(mask) == image.memory[mask] and len(wrong) > 1
        if not wrong or (blank and self.noticed_reset(context, Alarm.RESET)):
            return context
        wrong = self._without_misreads(image, wrong)
        stuck = self._stuck(image, wrong)
        if self.noticed_reset(context, device.driver.health().alarms):
            return context
        lanes = self._faulty_read_ports(stuck)
        upset = [at for at in wrong if at not in stuck]
        flaky = [] if lanes else self._repeated(upset)
        if self._reconfigured(context, set(stuck), {*flaky, *lanes}):
            return context
        if lanes:
            return self.without_lanes(context, lanes)
        if sum(column == Column.PROGRAM for column, _ in stuck) > _MANY_WORDS:
            raise SharedFault("the way to the program memory has a stuck bit")

        self._report(context, [at for at in upset if at not in flaky], "weight", "rewrite")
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

    def _reconfigured(self, context: Context, stuck: set[Place], flaky: set[Place | int]) -> bool:
        """Reconfigure, unless all these suspects have already outlasted that."""
        if self._reconfigurer is None or (stuck <= self._stuck_before and flaky <= self._flaky_before):
            return False
        self._stuck_before |= stuck
        self._flaky_before |= flaky
        return self._reconfigurer.reconfigure(context.position, "model memory does not hold what is written")

    def _without_misreads(self, image: Image, wrong: dict[Place, int]) -> dict[Place, int]:
        """Read the first few wrong words again. One that is right now was damaged on its way out."""
        read = self._device.driver.read
        misread = [at for at in list(wrong)[: 2 * _MANY_WORDS] if read(*at, 1)[0] == image.memory[at]]
        if len(misread) > _MANY_WORDS:  # a read that went astray says nothing of the words or their port
            return self._device.corrupted()
        self._misreads.update(column for column, _ in misread)
        return {at: bits for at, bits in wrong.items() if at not in misread}

    def _faulty_read_ports(self, stuck: dict[Place, int]) -> frozenset[int]:
        """The lanes whose terms have too many stuck words or misreads for the words to be at fault."""
        errors = Counter(column for column, _ in stuck) + self._misreads
        faulty = {column for column, count in errors.items() if count > _MANY_WORDS}
        elsewhere = sum(count for column, count in errors.items() if column not in faulty)
        if min(faulty, default=0) < Column.TERMS or elsewhere > _MANY_WORDS // 2:
            return frozenset()
        self._misreads.clear()
        return frozenset(column - Column.TERMS for column in faulty)

    def _stuck(self, image: Image, wrong: dict[Place, int]) -> dict[Place, int]:
        """The bits that stay wrong while rewrites cure nothing more. Upsets seldom pick one bit twice.

        A rewrite that leaves many other words wrong is no evidence, since the way to the memory is at fault.
        """
        in_vain = 0
        for _ in range(_LOADS):
            if not wrong or self._device.load(image):
                break
            still = self._device.corrupted()
            left = {at: bits for at in wrong if (bits := wrong[at] & still.get(at, 0))}
            in_vain = in_vain + 1 if left == wrong and len(still) - len(left) <= _MANY_WORDS else 0
            if in_vain == _REWRITES:
                return left
            wrong = left
        return {}

    def _repeated(self, upset: list[Place]) -> list[Place]:
        """Note these upsets, and give the program words that have had far more of late than the others."""
        counts = self._upsets
        counts.update(upset)
        if len(upset) > _MANY_WORDS:  # a write that went astray says nothing of any one word
            return []
        peers = int(self._image.used.sum()) - 1
        repeated = [at for at in upset if at[0] >= Column.PROGRAM and counts[at] >= _UPSETS]
        return [at for at in repeated if stands_out(counts[at], counts.total() - counts[at], peers)]

    def _report(self, context: Context, places: list[Place], diagnosis: str, action: str) -> None:
        if places:
            names, neurons = zip(*(self._image.describe(*at) for at in places[:_NAMED]), strict=True)
            detail = ", ".join(dict.fromkeys(names)) + (
                f" and {len(places) - _NAMED} more words" if len(places) > _NAMED else ""
            )
            self._log(Event(context.position, diagnosis, sorted(set(neurons) - {None}), action, detail))

    def _log(self, event: Event) -> None:
        self.repairs += 1
        self._sink(event)
