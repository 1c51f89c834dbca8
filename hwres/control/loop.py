"""Advances a context by one block, and responds to whatever went wrong in it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from hwres import checks
from hwres.arrays import Codes
from hwres.control.cells import review
from hwres.control.checking import CHECKS, Attempt, check_signatures, check_states, watch
from hwres.control.context import Context
from hwres.control.detection import DETECTORS, Symptom
from hwres.control.memory import Installer, SharedFault
from hwres.control.reconfiguration import OnHang, Reconfigurer
from hwres.control.reconnect import revive
from hwres.control.recovery import RECOVERIES, Recovery
from hwres.device.device import LOST_BLOCKS, Device
from hwres.errors import BadInput, DeviceFailed, DoesNotFit
from hwres.model.free_running import free_running
from hwres.model.model import Model
from hwres.protocol.transport import NoAnswer, NotCommitted, PortLost
from hwres.records.events import Event

OnSymptom = Callable[[Context, Codes, Symptom], None] | None

_FIRST_BLOCK = 16  # rows after a fault, since those that follow another are run in vain
_GROWTH = 4  # of the next block after a good one
_LARGEST_BLOCK = 1 << 16  # rows; the link runs empty between two blocks
_CLOSE_WATCH = 128  # rows whose states are streamed after a symptom that points nowhere
_RETRIES = 32  # repairs at one row that change nothing, before the device is given up
_RESTARTS = 8  # hangs and resets at one row, likewise
_LINK_EVENTS = 1000  # rows between reports of a bad link
_COST_REPLIES = ("link", "hang", "reset")  # diagnoses that explain the damaged exchanges before them


@dataclass(frozen=True)
class Policy:
    """How to check and repair; `Controller` describes the fields."""

    recovery: str
    check: str
    audit_every: int
    detector: str
    on_hang: OnHang
    patience: float

    def __post_init__(self) -> None:
        checks.choice("recovery", self.recovery, RECOVERIES)
        checks.choice("check", self.check, CHECKS)
        checks.choice("detector", self.detector, DETECTORS)
        checks.whole("audit_every", self.audit_every, 1, 10**9)
        if self.check == "audit" and (self.recovery == "none" or self.detector != "golden"):
            raise BadInput("an audit needs the golden detector, and a recovery to act on what it finds")


class Loop:
    """One stream on one device. `advance` raises DeviceFailed or DoesNotFit once that is past repair."""

    def __init__(self, device: Device, model: Model, policy: Policy, log: Callable[[Event], None]) -> None:
        self.context = Context.start(model)
        self._device = device
        self._policy = policy
        self._sink = log
        self._reconfigurer = Reconfigurer(device, self._record, policy.on_hang, policy.patience)
        self._log = self._reconfigurer.log
        watching = policy.recovery == "none"
        self._installer = Installer(
            device, self._log, device.prepare(_largest(model)), None if watching else self._reconfigurer
        )
        self._recovery = Recovery(device, self._installer, self._reconfigurer, policy.recovery == "auto")
        self._block = _FIRST_BLOCK
        self._watched = range(0)  # the rows whose states are streamed, whatever the policy
        self._retries = self._restarts = self._losses = 0  # at the current row
        self._symptom: tuple[Context, Symptom] | None = None  # still to be acted on
        self._rewind = False  # the device has this context's model, and needs only its state
        self._damaged = device.driver.damaged  # exchanges that events have accounted for
        self._link_reported = -_LINK_EVENTS
        self._suspects: set[int] = set()
        self.on_symptom: OnSymptom = None

    def advance(self, codes: Codes, keep_states: bool = False) -> Attempt:
        """Get at least one of these rows through, with whatever repairs that takes."""
        reconfigurer = self._reconfigurer
        try:
            try:
                return self._advance(codes, keep_states)
            except (DeviceFailed, DoesNotFit) as error:
                if self._policy.recovery == "none" or not reconfigurer.untried:
                    raise
                reconfigurer.reconfigure(self.context.position, str(error))
            self._symptom = None
            return self._advance(codes, keep_states)
        except (DeviceFailed, DoesNotFit):
            reconfigurer.gave_up()
            raise

    def _advance(self, codes: Codes, keep_states: bool) -> Attempt:
        self._retries = self._restarts = self._losses = 0
        while True:
            try:
                if self._symptom:
                    seen_at, symptom = self._symptom
                    self._symptom = None
                    if seen_at is self.context:
                        self._repair(codes[0], symptom)
                attempt = self._attempt(codes, keep_states)
                if len(attempt.outputs):
                    return attempt
            except NotCommitted:
                self._restarts += 1
                if self._policy.recovery == "none" or self._restarts > _RESTARTS:
                    raise
                self._symptom = self.context, Symptom(wrong=True)
            except NoAnswer as error:
                self._revive(error)

    def carry(self, context: Context) -> None:
        """Change the context in a way that needs nothing of the device."""
        if self._device.holder is self.context:
            self._device.holder = context
        if self._symptom and self._symptom[0] is self.context:
            self._symptom = context, self._symptom[1]
        self.context = context

    def restart(self, context: Context) -> None:
        """Change the context in a way that needs only a new state on the device."""
        self._symptom = None
        self.carry(context)
        self._rewind = True

    def change_readout(self, context: Context) -> None:
        """Change the context in a way that needs at most a new W_out on the device."""
        if context.model is self.context.model:
            self.carry(context)
            return
        if self._device.holder is self.context and not self._rewind:
            # If the device does not answer, the next attempt finds that out too.
            with suppress(NoAnswer):
                if self._installer.change_readout(self.context, context.model):
                    self._device.holder = context
        self.context = context

    def _attempt(self, codes: Codes, keep_states: bool) -> Attempt:
        device = self._device
        policy = self._policy
        if self.context.review_at == self.context.position:
            self.context = review(self.context, self._log)
        if device.holder is not self.context:
            self.context = self._installer.install(self.context)
        elif self._rewind:
            device.set_state(self.context.state, self.context.position)
        before = self.context
        rows = min(self._block, before.review_at - before.position) if before.review_at else self._block
        attempt = self._check(before, codes[:rows], keep_states)
        self.context = device.holder = attempt.context
        self._rewind = not attempt.in_step
        if len(attempt.outputs) and self._reconfigurer.resumed():
            self._watched = range(0)
        self._block = min(_GROWTH * self._block, _LARGEST_BLOCK) if attempt.in_step else _FIRST_BLOCK
        if attempt.symptom and policy.recovery == "none":
            self._note(before, attempt.symptom)
        elif attempt.symptom:
            self._symptom = self.context, attempt.symptom
            if self.on_symptom:
                self.on_symptom(self.context, codes[len(attempt.outputs)], attempt.symptom)
        elif not len(attempt.outputs):
            self._losses += 1
            if self._losses % LOST_BLOCKS == 0:
                raise NoAnswer("no step gets through")
        if attempt.in_step:  # Until then, what looks like a bad link may be a hang.
            self._report_link()
        return attempt

    def _check(self, context: Context, codes: Codes, keep_states: bool) -> Attempt:
        device = self._device
        policy = self._policy
        if policy.recovery == "none":
            return watch(device, context, codes, policy.detector)
        if policy.check == "states" or policy.detector != "golden":
            return check_states(device, context, codes, policy.detector)
        if context.position in self._watched and not self._reconfigurer.pending:
            return check_states(device, context, codes[: self._watched.stop - context.position], "golden")
        longest = policy.audit_every if policy.check == "audit" else len(codes)
        attempt = check_signatures(device, context, codes, longest, keep_states)
        if attempt.symptom and attempt.symptom.read is None and not attempt.symptom.alarms:
            self._watch_closely(attempt.context.position)
        return attempt

    def _watch_closely(self, position: int) -> None:
        """Stream states for a while, so that an intermittent fault shows where it is.

        If signatures fail again as soon as that is over, the fault may be in their own logic. Each such
        spell is twice as long as the last, so that the stream goes on with few interruptions.
        """
        again = self._watched and 0 <= position - self._watched.stop < _FIRST_BLOCK
        self._watched = range(position, position + (2 * len(self._watched) if again else _CLOSE_WATCH))

    def _repair(self, code: Codes, symptom: Symptom) -> None:
        context = self.context
        self._device.holder = None
        reconfigurer = self._reconfigurer
        blames_neurons = self._policy.detector == "minus-one" and symptom.neurons
        signatures_keep_failing = (
            self._watched.start == context.position and len(self._watched) > _CLOSE_WATCH
        )
        if reconfigurer.untried and (blames_neurons or signatures_keep_failing):
            reconfigurer.reconfigure(
                context.position, "a neuron is -1" if blames_neurons else "signatures keep failing"
            )
        elif blames_neurons:
            cells = {context.placement.cells[neuron]: "dead" for neuron in symptom.neurons}
            self.context = self._recovery.prune(context, cells)
        else:
            self.context = self._recovery.repair(context, code, symptom, self._retries)
        if self.context.placement == context.placement:
            self._retries += 1
        if self._retries > _RETRIES:
            raise SharedFault("the step keeps failing, and no repair helps")

    def _revive(self, error: NoAnswer) -> None:
        policy = self._policy
        device = self._device
        self._restarts += 1
        if policy.recovery == "none" or self._restarts > _RESTARTS:
            raise error
        can_reconfigure = self._reconfigurer.possible
        # Silence may be a stalled link. It is waited out, unless there is something better to do.
        patience = 0 if can_reconfigure and not isinstance(error, PortLost) else policy.patience
        revived = None if can_reconfigure and self._restarts > 1 else revive(device, error, patience)
        if revived:
            diagnosis, action = revived
            self._log(Event(self.context.position, diagnosis, [], action, str(error)))
        else:
            self._reconfigurer.after_hang(self.context.position, error)
        device.forget()

    def _record(self, event: Event) -> None:
        if event.diagnosis in _COST_REPLIES or event.action == "reconfigure":
            self._damaged = self._device.driver.damaged
        self._sink(event)

    def _note(self, before: Context, symptom: Symptom) -> None:
        """With no recovery, say what went wrong when it is news."""
        fresh = sorted(set(symptom.neurons) - self._suspects)
        if fresh or before.intact:
            self._suspects.update(fresh)
            self._log(
                Event(before.position + symptom.row, "mismatch" if symptom.wrong else "alarm", fresh, "none")
            )

    def _report_link(self) -> None:
        damaged = self._device.driver.damaged
        position = self.context.position
        if damaged > self._damaged and position >= self._link_reported + _LINK_EVENTS:
            self._log(Event(position, "link", [], "resend", f"damaged exchanges: {damaged - self._damaged}"))
            self._link_reported = position


def _largest(model: Model) -> Model:
    """The form of a model that needs the most room on a device."""
    return free_running(model) if model.task == "generate" else model
