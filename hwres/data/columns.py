"""What a model remembers of how its data was read, and finding the same columns in other data."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import msgspec

from hwres.data.header import Header
from hwres.errors import BadInput


class Trained(Protocol):
    """The part of a model that says what data it takes."""

    @property
    def columns(self) -> Mapping[str, Any] | None: ...
    @property
    def inputs(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    @property
    def feedback(self) -> str: ...
    @property
    def horizon(self) -> int: ...


@dataclass(frozen=True)
class Columns:
    """`header` lists all columns of the training file. `named` is false if the user never named them."""

    inputs: tuple[str, ...]
    target: tuple[str, ...]
    horizon: int = 1
    missing: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    named: bool = True

    def to_dict(self) -> dict[str, Any]:
        """The form that `Model.columns` holds."""
        return {
            key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Columns":
        """The inverse of `to_dict`."""
        try:
            columns = msgspec.convert(stored, cls)
        except msgspec.ValidationError as error:
            raise BadInput(f"the model's record of its columns is damaged: {error}") from None
        return columns

    @classmethod
    def unnamed(cls, inputs: int = 1, outputs: int = 1, horizon: int = 1) -> "Columns":
        """The columns of a model that was trained on arrays."""
        return cls(_numbered("input", inputs), _numbered("target", outputs), horizon, named=False)

    @classmethod
    def of(cls, model: Trained) -> "Columns":
        """The columns of any model, trained on a file or on arrays."""
        if model.columns is not None:
            return cls.from_dict(model.columns)
        fed_back = model.outputs if model.feedback == "measured" else 0
        return cls.unnamed(model.inputs - fed_back, model.outputs, model.horizon)

    def locate(self, header: Header, numeric: Sequence[int]) -> tuple[list[int], list[int]]:
        """Where other data has the inputs and the target (no indices if it has none).

        Names decide where both sides have them, and else positions. `numeric` leaves out the time.
        """
        if header.named:
            found = [header.find(name) for name in self.inputs]
            if self.named or None not in found:
                return self._by_name(header)
        if len(header.names) == len(self.header):
            inputs, target = ([self.header.index(x) for x in names] for names in (self.inputs, self.target))
            if set(inputs) <= set(numeric):
                return inputs, target
        if header.flaw and self.named:
            raise BadInput(header.flaw)
        order = list(dict.fromkeys(self.inputs + self.target))
        if len(numeric) not in (len(self.inputs), len(order)):
            raise BadInput(
                f"{header.source} has {len(numeric)} numeric columns, and no names to choose by; the model "
                f"takes {', '.join(self.inputs)}, in that order, and then the target if that is another"
            )
        inputs = list(numeric[: len(self.inputs)])
        if len(numeric) == len(order):
            return inputs, [numeric[order.index(name)] for name in self.target]
        # A model trained on arrays, given just a series of its own shape, is taken to predict that series.
        own_past = not self.header and len(self.inputs) == len(self.target) and self.horizon > 0
        return inputs, inputs if own_past else []

    def _by_name(self, header: Header) -> tuple[list[int], list[int]]:
        def index(name: str) -> int | None:
            # A column whose name was absent or shared is remembered by its number.
            numbered = len(header.names) == len(self.header) and name in header.names
            return header.names.index(name) if numbered else header.find(name)

        inputs, target = ([index(name) for name in names] for names in (self.inputs, self.target))
        if None in inputs:
            raise BadInput(
                f"{header.source} has no column {self.inputs[inputs.index(None)]!r}, which the model takes "
                f"as input; it has {', '.join(map(repr, header.names[:30]))}"
            )
        return [i for i in inputs if i is not None], [] if None in target else [i or 0 for i in target]


def _numbered(word: str, count: int) -> tuple[str, ...]:
    return (word,) if count == 1 else tuple(f"{word} {number}" for number in range(1, count + 1))
