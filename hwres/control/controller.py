"""The closed loop as users call it: rows in the data's own units in, checked predictions out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hwres import checks
from hwres.arrays import Codes, Flags, Floats
from hwres.control.context import Context
from hwres.control.loop import Loop, OnSymptom, Policy
from hwres.control.memory import SharedFault
from hwres.control.reconnect import OnHang
from hwres.device.device import Device
from hwres.errors import BadInput, DeviceFailed, DoesNotFit
from hwres.model.model import Model
from hwres.protocol.transport import NoAnswer, NotCommitted, PortLost
from hwres.records.events import Event

_FAILURES: dict[type, str] = {
    SharedFault: "shared",
    PortLost: "link",
    NoAnswer: "hang",
    NotCommitted: "reset",
}


@dataclass(frozen=True)
class Result:
    """The rows of one call. Those after a failure have no prediction and are not valid."""

    predictions: Floats  # the device's, in the data's own units, shaped as `model.predict` gives them
    valid: Flags
    checked: Flags  # verified by the golden model
    clipped: Flags  # an input lay beyond the model's range
    events: list[Event]
    model: Model  # as repaired so far
    steps: int  # rows that were answered
    failure: str | None = None  # why the device was given up
    states: Codes | None = None  # if asked for; 0 in rows whose states were not streamed

    @property
    def pruned(self) -> list[int]:
        return self.model.pruned_neurons


class Controller:
    """Runs a model on a device, and learns of faults only from what the device sends.

    recovery  `auto` takes the cheapest repair, `prune` prunes every faulty neuron, `none` only watches
    check     `all` verifies every state; `audit` streams outputs, and states once in `audit_every` steps
    detector  `golden`, or RAFT-ESN's `minus-one` for comparison
    on_hang   a shell command or a function that reconfigures or power-cycles the device
    patience  seconds to wait for a port to come back
    on_event  called with each event as it happens
    on_symptom  called before a repair, with the context, the input codes and the symptom of the failed step

    Successive calls of `run` and `step` continue one stream. Several controllers may share a device.
    """

    def __init__(
        self,
        device: Device,
        model: Model,
        *,
        recovery: str = "auto",
        check: str = "all",
        audit_every: int = 64,
        detector: str = "golden",
        on_hang: OnHang = None,
        patience: float = 10.0,
        on_event: Callable[[Event], None] | None = None,
        on_symptom: OnSymptom = None,
    ) -> None:
        self.device = device
        self._on_event = on_event
        self._events: list[Event] = []
        self._encoder = model.encoder()
        policy = Policy(recovery, check, audit_every, detector, on_hang, patience)
        self._loop = Loop(device, model, policy, self._log)
        self._loop.on_symptom = on_symptom

    @property
    def context(self) -> Context:
        """Where the stream stands. Keep it, and set it again to rewind or to swap streams."""
        return self._loop.context

    @context.setter
    def context(self, context: Context) -> None:
        self._loop.context = context

    @property
    def model(self) -> Model:
        return self.context.model

    def run(
        self,
        u: ArrayLike,
        y: ArrayLike | None = None,
        *,
        measured: ArrayLike | None = None,
        states: bool = False,
    ) -> Result:
        """Run the next rows. Measured feedback needs their targets `y`, or `measured`: those, delayed."""
        start, model = self.context, self.model
        if self._encoder.model is not model:
            self._encoder = model.encoder()
        encoder, known = self._encoder, start.targets
        encoder.history = start.smoothing
        if model.feedback == "measured" and measured is None:
            if y is None:
                raise BadInput("this model feeds the measured target back, so it needs y as well as u")
            known = np.concatenate([known, checks.table("y", y, model.outputs, gaps=True)])
            measured = known[: -len(start.targets)]
        codes, clipped = encoder.push(u, measured)

        outputs = np.zeros((len(codes), model.outputs), np.int32)
        kept = np.zeros((len(codes), model.neurons), np.int32) if states else None
        valid, checked = np.zeros(len(codes), np.bool_), np.zeros(len(codes), np.bool_)
        self._events, done, failure = [], 0, None
        try:
            while done < len(codes):
                attempt = self._loop.advance(codes[done:])
                rows = slice(done, done + len(attempt.trace))
                outputs[rows], checked[rows] = attempt.trace[:, model.neurons :], attempt.checked
                valid[rows][: attempt.valid] = True
                if kept is not None:
                    kept[rows] = attempt.trace[:, : model.neurons]
                done = rows.stop
        except (DeviceFailed, DoesNotFit) as error:
            failure = str(error)
            self._log(
                Event(self.context.position, _FAILURES.get(type(error), "capacity"), [], "fail", failure)
            )
            self.device.forget()
            # Only rows that were answered belong to the stream, so that it can be taken up from here.
            encoder.history = start.smoothing
            if done:
                encoder.push(checks.table("u", model.by_name(u), model.features, gaps=False)[:done])
        if encoder.history is not start.smoothing or known is not start.targets:
            targets = known[: done + len(start.targets)][-len(start.targets) :]
            self._loop.carry(replace(self.context, smoothing=encoder.history, targets=targets))

        predictions = model.decode(outputs)
        predictions[done:] = np.nan
        predictions = predictions[:, 0] if model.flat else predictions
        return Result(predictions, valid, checked, clipped, self._events, self.model, done, failure, kept)

    def step(self, row: ArrayLike, measured: ArrayLike | None = None) -> Result:
        """Run one live row. `measured` is the newest known target, for measured feedback.

        A row of a DataFrame is read by its names, as the whole would be.
        """
        named = self.model.by_name(row.to_frame().T if hasattr(row, "to_frame") else row)
        fed = [math.nan] * self.model.outputs if measured is None else measured
        return self.run(np.asarray(named).reshape(1, -1), measured=np.asarray(fed).reshape(1, -1))

    def _log(self, event: Event) -> None:
        self._events.append(event)
        if self._on_event:
            self._on_event(event)
