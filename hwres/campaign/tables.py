"""A campaign's rates and commands as text, for the terminal, the page and the manual alike."""

import os

import numpy as np

from hwres.campaign.summary import Summary
from hwres.files import PathLike
from hwres.records.statistics import Estimate


def percent(share: float) -> str:
    """A share to three figures, or to more where three would round up to 100%."""
    digits = next((digits for digits in range(3, 9) if float(f"{100 * share:.{digits}g}") < 100), 3)
    return np.format_float_positional(100 * share, digits, fractional=False, trim="-") + "%"


def with_limits(estimate: Estimate | None) -> str:
    """A rate with its 95% limits. Where nothing was seen, there is only an upper limit."""
    if estimate is None:
        return "\N{EN DASH}"
    if not estimate.value:
        return f"< {percent(estimate.high)}"
    low, high = (percent(limit).removesuffix("%") for limit in (estimate.low, estimate.high))
    return f"{percent(estimate.value)} ({low}\N{EN DASH}{high})"


def as_argument(path: PathLike) -> str:
    """A path in a form that no command takes for an option."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def omissions(summary: Summary) -> list[str]:
    """Sentences that say what each kind's total leaves out. Kinds that leave out the same share one."""
    kinds_by_gaps: dict[str, list[str]] = {}
    for kind, part in summary.kinds.items():
        if gaps := part.left_out():
            kinds_by_gaps.setdefault(", and ".join(gaps), []).append(kind)
    sentences = [
        f"Left out of the total for {', '.join(kinds)}: {gaps}." for gaps, kinds in kinds_by_gaps.items()
    ]
    if (done := summary.total["faults"]) < summary.manifest.faults:
        sentences.append(
            f"The campaign is unfinished: it has run {done:,} of {summary.manifest.faults:,} faults."
        )
    return sentences
