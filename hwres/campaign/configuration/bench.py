"""The job that a configuration upset interrupts, at the chip's pins, and the verdict on what comes back.

The chip's receive queue holds all of a window's requests. So the host sends them at once, as a real one
does, and its side of the line is the same whatever the fault.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hwres.arrays import Codes, Octets
from hwres.campaign.reruns import only_row
from hwres.campaign.verdicts import UNKNOWN, Observation, Observations
from hwres.campaign.workload import Workload
from hwres.device.device import Device
from hwres.device.transports.bitstream import BoardBitstream, DecodedBitstream
from hwres.errors import BadInput, CheckFailed
from hwres.model import golden
from hwres.netlist.circuit import Circuit
from hwres.netlist.ice40.chip import Chip
from hwres.netlist.ice40.fabric import Assumption, Fabric
from hwres.protocol import framing, uart
from hwres.protocol.codes import signed
from hwres.protocol.driver import SIGNATURE_ROWS
from hwres.protocol.table import Column, Link, Op, Status

LED_ALARM = 1 << 8  # beside the bits of the alarm byte

_GRACE_BYTES = 4  # the time by which a reply may be late, and still be seen in the first try


class Exchange(NamedTuple):
    request: bytes
    last_step: int
    expected: Codes


class DecodedReply(NamedTuple):
    exchange: Exchange
    outputs: Codes
    signature: int
    alarms: int


class PinBench:
    """The upset comes just before the requests for the first `window` steps after the washout.

    A trace has a number for each cycle. Its bit 0 is TX, and its bit 1 is the alarm LED's pin.
    """

    def __init__(self, workload: Workload, bitstream: BoardBitstream, tolerance: float) -> None:
        self.workload = workload
        self.bitstream = bitstream
        self.step = workload.fault_steps.start
        self._tolerance = tolerance
        self._word_bytes = workload.hardware.word_bytes(Column.STATE)
        model = workload.model
        state = np.zeros(model.neurons + model.outputs, np.int32)
        if self.step:
            _, state = golden.outputs(model, workload.codes[: self.step])
        self._exchanges = self._planned(state)
        sent = b"".join(each.request for each in self._exchanges)
        if len(sent) >= Link.QUEUE:
            raise BadInput(
                f"the requests for a window of {workload.window:,} steps take {len(sent):,} bytes, "
                f"and the chip's queue holds {Link.QUEUE - 1:,}; give a smaller --window"
            )
        self._sent = uart.line_levels(sent, bitstream.bit_cycles)

        transport = DecodedBitstream(bitstream)
        self._prepare(transport, state)
        self.fabric = transport.sound
        self._loaded = transport.chip
        self.sound_trace = self._fault_free()

    @property
    def cycles(self) -> int:
        """How long every fault is simulated."""
        return len(self.sound_trace)

    @property
    def patient_cycles(self) -> int:
        """How long one is simulated that has shown no sign but silence: until the watchdog has bitten."""
        return self.cycles + self.workload.hardware.longest_silence

    def stimulus(self, cycles: int) -> Octets:
        return np.append(self._sent, np.ones(cycles, np.uint8))[:cycles]

    def loaded(self, circuit: Circuit) -> Circuit:
        """A circuit of this chip, which starts where the upset comes."""
        return self._loaded.with_state(circuit)

    def decoded_afresh(self, bit: int, assumption: Assumption) -> Circuit:
        configuration = self.bitstream.configuration.flipped(bit)
        return self.loaded(Fabric(configuration, self.bitstream.pinout, assumption).circuit())

    def observations(self, faults: int) -> Observations:
        return Observations(faults, self.workload)

    def observe(self, trace: Octets, seen: Observations, number: int) -> bool:
        """Fill in row `number`. Returns whether the host would go on waiting."""
        row = seen.seen[number]
        row[:] = seen.errors[number] = 0
        row[Observation.LATENT] = True
        row[Observation.LOST] = self.workload.window
        row[Observation.ALARM_CYCLES] = UNKNOWN
        frames = self._frames(trace)
        unanswered = {place & 0xFF: each for place, each in reversed([*enumerate(self._exchanges)])}
        for raw in frames:
            if not self._accept(raw, unanswered, seen, number):
                row[Observation.REJECTED] = True
        row[Observation.HANG] = len(frames) < len(self._exchanges)
        lit = np.flatnonzero(trace >> 1 != self._dark)
        if len(lit):
            if not row[Observation.ALARMS]:
                row[Observation.ALARMS] = LED_ALARM
                row[Observation.ALARM_STEP] = self._exchanges[-1].last_step
            row[Observation.ALARM_CYCLES] = lit[0]
        return bool(row[Observation.HANG] and not row[Observation.ALARMS] and not row[Observation.REJECTED])

    def verdicts(self, seen: Observations) -> dict[str, Any]:
        return seen.verdicts(np.full(len(seen.seen), self.step), self.workload, self._tolerance)

    def verdict(self, trace: Octets) -> dict[str, Any]:
        """Of one fault, from a trace of `patient_cycles`."""
        seen = self.observations(1)
        if self.observe(trace[: self.cycles], seen, 0):
            self.observe(trace, seen, 0)
        return only_row(self.verdicts(seen))

    def rerun(self, bit: int, assumption: Assumption) -> dict[str, Any]:
        """The verdict with no shortcut: the upset bitstream is decoded afresh, and simulated alone."""
        return self.verdict(
            Chip(self.decoded_afresh(bit, assumption)).run(self.stimulus(self.patient_cycles))
        )

    @cached_property
    def _dark(self) -> int:
        return int(self.bitstream.alarm_active_low)

    def _planned(self, state: Codes) -> list[Exchange]:
        workload, size = self.workload, self._word_bytes
        codes = workload.codes[self.step : self.step + workload.window]
        expected, _ = golden.outputs(workload.model, codes, state)
        exchanges = []
        for place, first in enumerate(range(0, len(codes), workload.block)):
            rows = slice(first, first + workload.block)
            payload = framing.pack(codes[rows], size)
            step = self.step + first
            request = framing.request(
                Op.RUN, place & 0xFF, Column.SIGNATURE, step, SIGNATURE_ROWS, size, payload
            )
            exchanges.append(Exchange(request, step + len(codes[rows]) - 1, expected[rows]))
        return exchanges

    def _prepare(self, transport: DecodedBitstream, state: Codes) -> None:
        """Bring the chip to where the upset comes."""
        device = Device(transport)
        self.workload.load(device)
        device.set_state(state, self.step)

    def _frames(self, trace: Octets) -> list[bytes]:
        data, _ = uart.received(np.append(np.uint8(1), trace & 1), self.bitstream.bit_cycles)
        return [raw for raw in data.split(framing.END)[:-1] if raw]

    def _reply(self, raw: bytes, unanswered: dict[int, Exchange]) -> DecodedReply | None:
        """If the frame is a good reply to one of the requests, that is taken from `unanswered`."""
        if (reply := framing.reply(raw)) is None:
            return None
        payload, request, step, status, alarms = reply
        exchange = unanswered.get(request)
        if exchange is None or (status, step) != (Status.OK, exchange.last_step & 0xFFFF):
            return None
        if len(payload) != (exchange.expected.size + SIGNATURE_ROWS) * self._word_bytes:
            return None
        del unanswered[request]
        words = framing.unpack(payload, self._word_bytes)
        outputs = signed(words[:-SIGNATURE_ROWS], self.workload.hardware.bits).reshape(
            exchange.expected.shape
        )
        high, low = words[-SIGNATURE_ROWS:].tolist()
        return DecodedReply(exchange, outputs, high << 16 | low, alarms)

    def _accept(self, raw: bytes, unanswered: dict[int, Exchange], seen: Observations, number: int) -> bool:
        reply = self._reply(raw, unanswered)
        if reply is None:
            return False
        exchange, outputs, _, alarms = reply
        row = seen.seen[number]
        if not row[Observation.ALARMS]:
            row[Observation.ALARM_STEP] = exchange.last_step
        row[Observation.ALARMS] |= alarms
        row[Observation.LOST] -= len(outputs)
        steps_left = self.step + self.workload.window - exchange.last_step + len(outputs) - 1
        seen.add_errors(number, outputs - exchange.expected, steps_left)
        return True

    def _grace_cycles(self) -> int:
        """How long the trace goes on after the fault-free run's last reply."""
        return int(_GRACE_BYTES * uart.BITS_IN_A_BYTE * self.bitstream.bit_cycles)

    def _fault_free(self) -> Octets:
        """The trace up to a little after the last reply."""
        chip = Chip(self.fabric.circuit(), self._loaded)
        trace = chip.run(self._sent)
        silence = max(self.workload.hardware.longest_silence, self._grace_cycles())
        while len(trace) - np.flatnonzero(np.append(0, trace) & 1 == 0)[-1] < silence:
            trace = np.append(trace, chip.run(np.ones(silence, np.uint8)))
        trace = trace[: np.flatnonzero(np.append(0, trace) & 1 == 0)[-1] + self._grace_cycles()]
        seen = self.observations(1)
        self.observe(trace, seen, 0)
        if (
            seen.errors.any()
            or seen.seen[0, [Observation.ALARMS, Observation.REJECTED, Observation.LOST]].any()
        ):
            raise CheckFailed("with no fault, the bitstream raises an alarm or differs from the golden model")
        return trace
