"""A reservoir in real numbers, before quantisation: drawn at random, then scaled by hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hwres.arrays import Flags, Floats, Wide
from hwres.model.formats import nearest, quantise
from hwres.model.model import Model
from hwres.training.topology import radius

# Where the format of Win, W, Wback and the bias ends, at every width.
LARGEST_WEIGHT = 4


@dataclass(frozen=True)
class Hyperparameters:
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

    def scaled(self, hyper: Hyperparameters) -> "Reservoir":
        return Reservoir(
            self.Win * hyper.input_scale,
            self.W * hyper.spectral_radius,
            self.Wfeed * hyper.feedback_scale,
            self.bias * hyper.bias_scale,
            hyper.leak,
        )

    def into(self, model: Model) -> Model:
        """`model` with these weights, quantised. Its readout is still to be fitted."""
        return self._quantised(model, model.alive, quantise)

    def trial(self, model: Model, alive: Flags | None = None) -> Model:
        """The same as `into`, quickly enough for a search, and with only the `alive` neurons."""
        return self._quantised(model, model.alive if alive is None else alive, nearest)

    def _quantised(self, model: Model, alive: Flags, to_codes: Callable[[Floats, int, int], Wide]) -> Model:
        formats = model.formats
        dense = np.column_stack([self.Win, self.Wfeed, self.bias])
        codes = to_codes(np.concatenate([self.W, dense.ravel()]), model.bits, formats.weight_frac)
        W, rest = np.split(codes.astype(np.int32), [self.W.size])
        rest = rest.reshape(dense.shape)
        # A leak of 0 would freeze every neuron.
        leak = max(1, int(to_codes(np.array([self.leak]), model.bits, formats.leak_frac)[0]))
        Win = rest[:, : model.inputs]
        Wback = rest[:, model.inputs : -1]
        bias = rest[:, -1]
        return replace(model, W=W, Win=Win, Wback=Wback, bias=bias, leak=leak, alive=alive)
