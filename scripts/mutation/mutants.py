"""The mutation rules, a seeded sample of mutants, and sources that hold them all behind a selector."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scripts.mutation.expressions import Expression

SELECTOR_PACKAGE = "hwres_mutation"
SELECTOR = "chosen"
NO_MUTANT = 0
_FROM_EACH_FILE = 2  # mutants, at least

_WRONG_OPERATORS = {
    "Add": "-",
    "Subtract": "+",
    "BinaryAnd": "|",
    "BinaryOr": "^",
    "BinaryXor": "|",
    "LogicalAnd": "||",
    "LogicalOr": "&&",
    "Equality": ">=",
    "Inequality": "<",
    "LessThan": "<=",
    "LessThanEqual": "<",
    "GreaterThan": ">=",
    "GreaterThanEqual": ">",
    "LogicalShiftLeft": ">>",
    "LogicalShiftRight": "<<",
}


@dataclass(frozen=True, eq=False)
class Mutant:
    """One expression replaced, in every instance of its module."""

    number: int
    expression: Expression
    change: str  # in words
    replacement: str  # in Verilog, with the same width and signedness

    @property
    def module(self) -> str:
        return self.expression.span.path.stem

    @property
    def original(self) -> str:
        return " ".join(self.expression.span.text.split())


def sample(expressions: Iterable[Expression], count: int, seed: int) -> list[Mutant]:
    """Mutants of different expressions: a few from each file, and the rest drawn evenly from all."""
    rng = random.Random(seed)
    candidates = sorted(expressions, key=lambda expression: expression.span)
    rng.shuffle(candidates)
    first, rest = [], []
    for expression in candidates:
        if changes := list(_changes(expression, rng)):
            from_this_file = sum(taken.span.path == expression.span.path for taken, _ in first)
            (first if from_this_file < _FROM_EACH_FILE else rest).append((expression, rng.choice(changes)))
    chosen = sorted([*first, *rest][:count], key=lambda pair: pair[0].span)
    return [Mutant(number, expression, *change) for number, (expression, change) in enumerate(chosen, 1)]


def _changes(expression: Expression, rng: random.Random) -> Iterator[tuple[str, str]]:
    """Each change that a rule makes to this expression, in words and in Verilog."""
    text = expression.span.text
    if expression.enum_members:
        scope, separator, name = text.rpartition("::")
        if name in expression.enum_members:
            other = rng.choice([member for member in expression.enum_members if member != name])
            yield f"replaced by {other}", f"{scope}{separator}{other}"
        return
    if expression.constant:
        # A signed 1 takes two bits, which would widen a constant of one bit, and so shift a concatenation.
        inverted = f"$bits({text})'(({text}) ^ 2'sd1)" if expression.signed else f"({text}) ^ 1'b1"
        yield "lowest bit inverted", inverted
        return

    level = rng.randrange(2)
    if expression.width == 1:
        yield f"stuck at {level}", f"1'b{level}"
    elif expression.is_value:
        bit = rng.randrange(expression.width)
        stuck = f"{text} | (1'b1 << {bit})" if level else f"{text} & ~(1'b1 << {bit})"
        yield f"bit {bit} stuck at {level}", f"${'signed' if expression.signed else 'unsigned'}({stuck})"

    if expression.operation:
        left_span, operator, right_span = expression.operation
        left = f"({left_span.text})"
        right = f"({right_span.text})"
        if wrong := _WRONG_OPERATORS.get(operator):
            yield f"operator replaced by {wrong}", f"{left} {wrong} {right}"
        if operator == "Add" and not expression.signed and expression.width > 1:
            bit = rng.randrange(1, expression.width)
            low = f"{bit}'d{(1 << bit) - 1}"
            yield (
                f"no carry into bit {bit}",
                f"({left} + {right}) - ((({left} & {low}) + ({right} & {low})) & ~{low})",
            )


def name_ports_in_full(source: Path) -> None:
    """Rewrite `.rst_i` as `.rst_i(rst_i)`, so that every connection is an expression."""
    source.write_text(re.sub(r"(?<=[\s(])\.(\w+)(?=\s*[,)])", r".\1(\1)", source.read_text()))


def with_mutants(source: Path, mutants: Sequence[Mutant]) -> str:
    """The text of a source, in which each mutant takes effect while the selector holds its number."""
    # At one offset, inner expressions close first and outer ones open first.
    insertions = []
    for mutant in mutants:
        span = mutant.expression.span
        if span.path == source:
            opening = f"({SELECTOR_PACKAGE}::{SELECTOR} == {mutant.number} ? ({mutant.replacement}) : ("
            insertions.append((span.start, span.start - span.end + 2**32, opening))
            insertions.append((span.end, span.end - span.start, "))"))
    text = source.read_bytes()
    for offset, _, insertion in sorted(insertions, reverse=True):
        text = text[:offset] + insertion.encode() + text[offset:]
    return text.decode()
