import pytest

from hwres.errors import BadInput
from hwres.faults.spec import Fault, parse


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ("flip:state:17:14@500", Fault("flip", "state", 500, 17, bits=range(14, 15))),
        ("stuck0:w:17.2:3-5@500-600", Fault("stuck0", "w", 500, 17, 2, bits=range(3, 6), end=600)),
        ("byzantine:neuron:3@0", Fault("byzantine", "neuron", 0, 3)),
        ("open:wout:4.1@2", Fault("open", "wout", 2, 4, 1)),
        ("flip:u_x.g[0].sum_q:7@5+0", Fault("flip", "u_x.g[0].sum_q", 5, bits=range(7, 8), cycle=0)),
        ("flip:u_x.mem:8-9:1@5+12", Fault("flip", "u_x.mem", 5, 8, words=2, bits=range(1, 2), cycle=12)),
    ],
)
def test_a_spec_reads_and_writes_as_the_same_fault(spec, fault):
    assert parse(spec) == fault
    assert str(fault) == spec


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "write KIND"),
        ("flip:state:17:14", "write KIND"),
        ("flip:state:17:14@-1", "write KIND"),
        ("flop:state:17:14@5", "no kind 'flop'"),
        ("flip:stat:17:14@5", "no site 'stat'"),
        ("flip:state:17@5", "flip:state:INDEX:BIT"),
        ("flip:neuron:17:1@5", "flip:state:INDEX:BIT"),
        ("crash:state:17@5", "crash:neuron:INDEX"),
        ("open:state:17@5", "w, win"),
        ("flip:state:x:1@5", "not an index"),
        ("flip:state:1:x@5", "BIT must be"),
        ("flip:state:1:1@5-9", "no end"),
        ("stuck1:state:1:1@5-5", "end after"),
        ("crash:neuron:1@5+3", "clock cycle"),
    ],
)
def test_a_bad_spec_says_why(spec, cause):
    with pytest.raises(BadInput, match=cause):
        parse(spec)


def test_an_mbu_across_registers_is_one_fault_with_a_part_for_each():
    spec = "flip:u_leak.a_q:3+u_leak.g_voted.b_q:3-4@20+5"
    fault = parse(spec)
    assert str(fault) == spec
    assert fault.parts == (parse("flip:u_leak.a_q:3@20+5"), parse("flip:u_leak.g_voted.b_q:3-4@20+5"))


@pytest.mark.parametrize(
    "spec", ["stuck0:a_q:1+b_q:1@5", "flip:a_q:1+state:2:1@5", "flip:a_q:1+a_q:2@5", "flip:a_q:1+@5"]
)
def test_only_flips_of_different_registers_can_be_joined(spec):
    with pytest.raises(BadInput):
        parse(spec)
