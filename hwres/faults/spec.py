"""Faults, and their one-line form `KIND:SITE[:INDEX][:BIT]@STEP`."""

import re
from dataclasses import dataclass, replace

from hwres.errors import BadInput
from hwres.faults.kinds import BIT_KINDS, KINDS, NEURON_KINDS, WEIGHT_KINDS

WEIGHT_SITES = ("w", "win", "wback", "bias", "wout")
BIT_SITES = ("state", *WEIGHT_SITES, "tanh", "lane")
CONFIG = "config"  # the site of an FPGA's configuration bits
_MODEL_SITES = ("neuron", "state", *WEIGHT_SITES, "tanh")

_NUMBER = r"(\d{1,18})"
_WHEN = re.compile(rf"{_NUMBER}(?:\+{_NUMBER})?(?:-{_NUMBER})?")
_RANGE = re.compile(rf"{_NUMBER}(?:-{_NUMBER})?")
_INDEX = re.compile(rf"{_NUMBER}(?:\.{_NUMBER})?")
_ADDRESS = re.compile(r"\.".join([_NUMBER] * 4))


@dataclass(frozen=True)
class Fault:
    """One fault. `str(fault)` is its spec."""

    kind: str
    site: str  # `neuron`, CONFIG, one of BIT_SITES, or the hierarchical name of a register or memory
    step: int
    index: int | None = None  # neuron, table entry, lane or memory word
    term: int = 0  # which of that neuron's weights; for `wout`, which output
    words: int = 1  # adjacent words of an RTL memory, from `index` on
    bits: range = range(0)
    cycle: int | None = None  # clock cycles after the step begins
    end: int | None = None  # the step at which it has gone
    deviation: float = 0.1  # of the factor that `noise` multiplies a weight by
    also: tuple["Fault", ...] = ()  # the flips that the same MBU makes in other registers
    address: tuple[int, ...] = ()  # of a configuration bit: its tile's x and y, and its row and column

    @property
    def parts(self) -> tuple["Fault", ...]:
        """A fault for each site that this one upsets. They all begin in the same cycle."""
        return (replace(self, also=()), *self.also) if self.also else (self,)

    @property
    def mask(self) -> int:
        """A 1 for each of its bits."""
        return ((1 << len(self.bits)) - 1) << self.bits.start

    @property
    def in_model(self) -> bool:
        """Whether its site is a part of the model, such as a weight, and not a part of the RTL."""
        return self.site in _MODEL_SITES

    @property
    def in_rtl(self) -> bool:
        """Whether only a simulation of the RTL can reach it."""
        return self.cycle is not None or not self.in_model

    def __str__(self) -> str:
        places = "+".join(part._place() for part in self.parts)
        cycle = "" if self.cycle is None else f"+{self.cycle}"
        end = "" if self.end is None else f"-{self.end}"
        return f"{self.kind}:{places}@{self.step}{cycle}{end}"

    def _place(self) -> str:
        fields = [self.site]
        if self.index is not None:
            term = f".{self.term}" if self.term or self.site == "w" else ""
            fields.append(_span(range(self.index, self.index + self.words)) + term)
        if self.address:
            fields.append(".".join(map(str, self.address)))
        if self.bits:
            fields.append(_span(self.bits))
        return ":".join(fields)


def parse(spec: str, *, in_campaign: bool = False) -> Fault:
    """The fault that `spec` names. Whether a model or device has that site is checked when it is injected.

    A campaign also has the kind `set`, and finds the sites of the RTL whatever their names.
    """
    try:
        kind, _, rest = spec.strip().partition(":")
        if in_campaign and kind.lower() == "set":
            return replace(_parse(f"stuck1:{rest}"), kind="set")
        fault = _parse(spec.strip())
        if not in_campaign:
            _check_names(fault)
        return fault
    except ValueError as error:
        raise BadInput(f"fault {spec!r}: {error}") from None


def _parse(spec: str) -> Fault:
    what, _, when = spec.rpartition("@")
    if "+" in what:
        return _parse_joined(what, when)
    timing = _WHEN.fullmatch(when)
    if ":" not in what or not timing:
        raise ValueError("write KIND:SITE[:INDEX][:BIT]@STEP, such as flip:state:17:14@500")
    step = int(timing[1])
    cycle = None if timing[2] is None else int(timing[2])
    end = None if timing[3] is None else int(timing[3])
    kind, site, *numbers = what.split(":")
    kind = kind.lower()
    if site.lower() == CONFIG:
        found = _ADDRESS.fullmatch(":".join(numbers))
        if kind != "flip" or not found or cycle is not None or end is not None:
            raise ValueError("write flip:config:X.Y.ROW.COLUMN@STEP")
        return Fault(kind, CONFIG, step, address=tuple(map(int, found.groups())))
    if site.lower() in ("neuron", *BIT_SITES):
        site = site.lower()
    _check_pairing(kind, site, len(numbers))
    if end is not None and kind == "flip":
        raise ValueError("a flip has no end")
    if end is not None and end <= step:
        raise ValueError("it must end after it begins")
    if cycle is not None and kind not in BIT_KINDS:
        raise ValueError(f"only {', '.join(BIT_KINDS)} can begin at a clock cycle")

    bits = _range(numbers.pop(), "BIT") if kind in BIT_KINDS else range(0)
    index = None
    term = 0
    words = 1
    if numbers and site in ("neuron", *BIT_SITES):
        found = _INDEX.fullmatch(numbers[0])
        if not found or (found[2] and site not in ("w", "win", "wback", "wout")):
            raise ValueError(f"{numbers[0]!r} is not an index of {site}")
        index = int(found[1])
        term = int(found[2] or 0)
    elif numbers:
        span = _range(numbers[0], "INDEX")
        index = span.start
        words = len(span)
    return Fault(kind, site, step, index, term, words, bits, cycle, end)


def _parse_joined(what: str, when: str) -> Fault:
    kind, _, places = what.partition(":")
    parts = [_parse(f"{kind}:{place}@{when}") for place in places.split("+")]
    if any(part.kind != "flip" or part.index is not None or part.address for part in parts):
        raise ValueError(
            "only flips of RTL registers can be joined, as in flip:REGISTER:BIT+REGISTER:BIT@STEP"
        )
    if len({part.site for part in parts}) < len(parts):
        raise ValueError("it names one register twice")
    return replace(parts[0], also=tuple(parts[1:]))


def _check_pairing(kind: str, site: str, numbers: int) -> None:
    if kind not in KINDS:
        raise ValueError(f"no kind {kind!r}; the kinds are {', '.join(KINDS)}")
    if kind in NEURON_KINDS and (site, numbers) != ("neuron", 1):
        raise ValueError(f"write {kind}:neuron:INDEX@STEP")
    if kind in WEIGHT_KINDS and (site not in WEIGHT_SITES or numbers != 1):
        raise ValueError(f"write {kind}:SITE:INDEX@STEP, with a SITE from {', '.join(WEIGHT_SITES)}")
    if kind in BIT_KINDS and (site == "neuron" or (site in BIT_SITES and numbers != 2)):
        raise ValueError(f"write {kind}:{'state' if site == 'neuron' else site}:INDEX:BIT@STEP")
    if kind in BIT_KINDS and numbers not in (1, 2):
        raise ValueError(f"write {kind}:REGISTER:BIT@STEP or {kind}:MEMORY:INDEX:BIT@STEP")


def _check_names(fault: Fault) -> None:
    for part in fault.parts:
        if part.bits and part.site not in BIT_SITES and not part.site.endswith(("_q", "mem")):
            raise ValueError(
                f"no site {part.site!r}; the sites are {', '.join(BIT_SITES)}, "
                "and RTL names that end in _q or mem"
            )


def _range(text: str, name: str) -> range:
    found = _RANGE.fullmatch(text)
    if not found:
        raise ValueError(f"{name} must be a number or a range such as 3-5, not {text!r}")
    low, high = sorted((int(found[1]), int(found[2] or found[1])))
    return range(low, high + 1)


def _span(numbers: range) -> str:
    return str(numbers.start) if len(numbers) == 1 else f"{numbers.start}-{numbers[-1]}"
