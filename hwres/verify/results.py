"""What a verification found, the choice of tests by name, and JUnit XML."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hwres.errors import BadInput
from hwres.files import PathLike, atomic_write
from hwres.toolchain.cocotb import BenchOutcome

# Is called as `advance(tests finished, total=tests in all)`.
Progress = Callable[..., None]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class Report:
    """Each outcome's `module` is the name of its suite."""

    outcomes: Sequence[BenchOutcome]
    states_checked: int
    waves: Sequence[Path] = ()

    def having(self, status: str) -> list[BenchOutcome]:
        return [outcome for outcome in self.outcomes if outcome.status == status]


def full_name(outcome: BenchOutcome) -> str:
    return f"{outcome.module}.{outcome.name}"


def chosen(names: Sequence[str], keywords: str) -> set[str]:
    """The names that contain `keywords`: parts of names, joined by `and`, `or` and `not`, as for pytest."""

    def holds(term: str, name: str) -> bool:
        return not holds(term[4:], name) if term.startswith("not ") else term in name

    options = [option.split(" and ") for option in " ".join(keywords.lower().split()).split(" or ")]
    found = {name for name in names if any(all(holds(term, name) for term in terms) for terms in options)}
    if not found:
        suites = ", ".join(dict.fromkeys(name.partition(".")[0] for name in names))
        raise BadInput(f"no test matches {keywords!r}; their names begin with {suites}")
    return found


def write_junit(path: PathLike, report: Report, repeat: Callable[[BenchOutcome], str]) -> None:
    """`repeat` gives the command that runs a failed test again."""
    root = Element("testsuites", name="hwres verify")
    for name, members in groupby(report.outcomes, lambda outcome: outcome.module):
        part = Report(list(members), 0)
        suite = SubElement(
            root,
            "testsuite",
            name=name,
            tests=str(len(part.outcomes)),
            failures=str(len(part.having("failed"))),
            skipped=str(len(part.having("skipped"))),
            errors="0",
            time=f"{sum(outcome.seconds for outcome in part.outcomes):.3f}",
        )
        for outcome in part.outcomes:
            case = SubElement(
                suite, "testcase", classname=name, name=outcome.name, time=f"{outcome.seconds:.3f}"
            )
            if outcome.status == "skipped":
                SubElement(case, "skipped", message=outcome.message)
            elif outcome.status == "failed":
                failure = SubElement(case, "failure", message=outcome.message)
                failure.text = f"{outcome.details}\nRepeat it with: {repeat(outcome)}".lstrip()
    indent(root)
    with atomic_write(path) as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n')
        file.write(_NOT_XML.sub("?", tostring(root, encoding="unicode")) + "\n")
