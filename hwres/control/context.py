"""Everything the controller knows about one stream, as a value that can be kept, saved and gone back to."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hwres.arrays import Codes, Floats
from hwres.compiler.placement import Placement
from hwres.model import golden
from hwres.model.model import Model

REMEMBERED = 512  # rows of recent input, to warm a pruned model up


@dataclass(frozen=True, eq=False)
class Context:
    """A stream, up to `position`. Setting `Controller.context` to an earlier one rewinds it."""

    model: Model
    placement: Placement
    position: int  # the next row
    state: Codes  # the last verified state
    recent: Codes  # the last rows' input codes, then their output codes
    smoothing: Floats  # the encoder's history
    targets: Floats  # the last rows of `y`, which measured feedback has yet to use
    intact: bool = True  # false once a fault has gone unrepaired, which leaves every later state off course
    tolerant: bool = False  # the chip keeps correcting a lasting fault, so such alarms are ignored

    @classmethod
    def start(cls, model: Model) -> Self:
        return cls(
            model=model,
            placement=Placement.initial(model),
            position=0,
            state=np.zeros(model.neurons + model.outputs, np.int32),
            recent=np.zeros((0, model.inputs + model.outputs), np.int32),
            smoothing=model.encoder().history,
            targets=np.full((max(model.horizon, 1), model.outputs), np.nan),
        )

    def advanced(self, codes: Codes, trace: Codes) -> Self:
        """After accepting these rows."""
        if not len(codes):
            return self
        rows = np.concatenate([codes[-REMEMBERED:], trace[-REMEMBERED:, self.model.neurons :]], axis=1)
        recent = np.concatenate([self.recent, rows])[-REMEMBERED:]
        return replace(self, position=self.position + len(codes), state=trace[-1].copy(), recent=recent)

    def pruned(self, neurons: list[int]) -> Self:
        """Without those neurons, W_out refitted, in the state that the new model reaches on recent input."""
        model = self.model.pruned(neurons)
        codes, outputs = np.hsplit(self.recent, [model.inputs])
        # Any state on the attractor is forgotten as fast as zero is, and starts nearer.
        state = self.state if self.position > len(codes) else np.zeros_like(self.state)
        if len(codes):
            # Forcing keeps a free-running model in phase with what it has already output.
            state = golden.forced(model, codes, state, outputs)[-1]
        return replace(self, model=model, state=state)
