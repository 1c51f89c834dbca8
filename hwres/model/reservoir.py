"""A reservoir in real numbers, before quantisation: drawn at random, then scaled by hyperparameters."""

from dataclasses import dataclass, replace

import numpy as np

from hwres.model.formats import Floats
from hwres.model.model import Model
from hwres.model.topology import radius


@dataclass(frozen=True)
class Hyper:
    """The hyperparameters. A scale is the largest weight, on signals whose range is [-0.5, 0.5]."""

    spectral_radius: float = 0.8
    input_scale: float = 1.0
    feedback_scale: float = 0.25
    bias_scale: float = 0.5
    leak: float = 1.0


@dataclass(frozen=True, eq=False)
class Reservoir:
    """Real weights on a model's pattern. `Wfeed` multiplies the feedback, measured or free."""

    Win: Floats
    W: Floats
    Wfeed: Floats
    bias: Floats
    leak: float = 1.0

    @classmethod
    def drawn(cls, model: Model, rng: np.random.Generator) -> "Reservoir":
        """Uniform weights in [-1, 1], with W brought to spectral radius 1."""
        W = rng.uniform(-1, 1, model.W.shape)
        return cls(
            W=W / radius(W, model.W_sources, model.W_starts),
            Win=rng.uniform(-1, 1, (model.neurons, model.features)),
            bias=rng.uniform(-1, 1, model.neurons),
            Wfeed=rng.uniform(-1, 1, (model.neurons, 0 if model.feedback == "none" else model.outputs)),
        )

    def scaled(self, hyper: Hyper) -> "Reservoir":
        return Reservoir(
            self.Win * hyper.input_scale,
            self.W * hyper.spectral_radius,
            self.Wfeed * hyper.feedback_scale,
            self.bias * hyper.bias_scale,
            hyper.leak,
        )

    def into(self, model: Model) -> Model:
        """`model` with these weights, quantised. Its readout is still to be fitted."""
        formats = model.formats
        # fxpmath costs by the call, so all the weights go through it at once.
        rest = np.column_stack([self.Win, self.Wfeed, self.bias])
        codes = formats.weights(np.concatenate([self.W, rest.ravel()]))
        dense = codes[self.W.size :].reshape(rest.shape)
        return replace(
            model,
            W=codes[: self.W.size],
            Win=dense[:, : model.inputs],
            Wback=dense[:, model.inputs : -1],
            bias=dense[:, -1],
            leak=formats.leak(self.leak),
        )
