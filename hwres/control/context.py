"""Everything the controller knows about one stream, as a value that can be kept, saved and gone back to."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hwres.arrays import Codes, Floats
from hwres.compiler.placement import Placement
from hwres.control.history import History
from hwres.model import golden
from hwres.model.model import Model


@dataclass(frozen=True, eq=False)
class Context:
    """A stream, up to `position`. Setting `Controller.context` to an earlier one rewinds it.

    A checkpoint stores every field. A new one needs a default, and a type that msgspec can convert.
    """

    model: Model
    placement: Placement
    position: int  # the next row
    state: Codes  # the device's state, which is verified as long as the stream is `intact`
    history: History
    smoothing: Floats  # the encoder's history
    targets: Floats  # the last rows of `y`, which measured feedback has yet to use
    intact: bool = True  # false once a row has been accepted that was wrong, or that nothing checked
    tolerant: bool = False  # the chip keeps correcting a permanent fault, so such alarms are ignored
    fault_free_state: Codes | None = None  # the golden model's state, while the stream is not intact
    original_nrmse: float = math.nan  # the validation error of the model that the stream began with

    @classmethod
    def start(cls, model: Model) -> Self:
        return cls(
            model=model,
            placement=Placement.initial(model),
            position=0,
            state=np.zeros(model.neurons + model.outputs, np.int32),
            history=History.of(model),
            smoothing=model.encoder().history,
            targets=np.full((max(model.horizon, 1), model.outputs), np.nan),
            original_nrmse=model.validation_nrmse,
        )

    @property
    def recent(self) -> Codes:
        """The last rows' input codes, then their output codes."""
        return self.history.rows()

    def advanced(self, codes: Codes, trace: Codes) -> Self:
        """The context after these rows, which equal the golden model's."""
        if not len(codes):
            return self
        return self.advanced_to(trace[-1], codes, trace[:, self.model.neurons :])

    def advanced_to(self, state: Codes, codes: Codes, outputs: Codes) -> Self:
        """As `advanced`, given only the last row of the trace and the outputs."""
        if not len(codes):
            return self
        history = self.history.extended(codes, outputs)
        # `replace` would take a tenth of the host's time for a live row.
        after = object.__new__(type(self))
        vars(after).update(
            vars(self), position=self.position + len(codes), state=state.copy(), history=history
        )
        return after

    def advanced_unverified(self, codes: Codes, trace: Codes) -> Self:
        """The context after rows that may be wrong. The golden model runs beside them, for `restored`."""
        start = self.state if self.intact else self.fault_free_state
        if start is None or not len(codes):
            return self.advanced(codes, trace)
        fault_free = golden.run(self.model, codes, start)
        return replace(
            self.advanced(codes, fault_free),
            state=trace[-1].copy(),
            intact=False,
            fault_free_state=fault_free[-1].copy(),
        )

    def restored(self) -> Self:
        """The stream back on its fault-free trajectory. A checkpoint of format 1 did not record that."""
        if self.fault_free_state is None:
            return self
        return replace(self, state=self.fault_free_state, intact=True, fault_free_state=None)

    def pruned(self, neurons: list[int]) -> Self:
        """Without those neurons, W_out refitted, in the state that the new model reaches on recent input."""
        model = self.model.pruned(neurons)
        codes, outputs = np.hsplit(self.recent, [model.inputs])
        # If the history does not reach back to the zero state, the current state is the nearer start.
        state = self.state if self.position > len(codes) else np.zeros_like(self.state)
        if len(codes):
            # Teacher forcing keeps a free-running model in phase with what it has already output.
            state = golden.forced(model, codes, state, outputs)[-1].copy()
        fault_free_state = None if self.fault_free_state is None else state
        return replace(self, model=model, state=state, fault_free_state=fault_free_state)
