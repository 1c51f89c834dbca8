"""Lets commands share a set of options, as the fields of a dataclass.

@with_groups
def command(data: DataArgument, options: TrainOptions, design: DesignOptions) -> None: ...
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer a dataclass's fields in place of each parameter of that type."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    groups: dict[str, Any] = {entry.name: entry.annotation for entry in own if is_dataclass(entry.annotation)}

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for entry in own
        for parameter in (
            inspect.signature(entry.annotation, eval_str=True).parameters.values()
            if entry.name in groups
            else [entry]
        )
    ]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered
