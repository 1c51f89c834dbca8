"""Requests and replies over an unreliable link: numbering, resending, and sizing to its quality.

Every request may be sent twice: all but STEP are idempotent, and the device refuses a STEP whose step
number it has passed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hwres.device import framing
from hwres.device.codes import Words
from hwres.device.hardware import Hardware
from hwres.device.protocol import PROTECTIONS, Alarm, Column, Info, Link, Op, Status
from hwres.device.transport import NoAnswer, NotCommitted, Transport
from hwres.errors import BadInput

_TRIES = 48  # for a request that gets damaged replies
_SILENCES = 3  # in a row, after which the device is taken to be hung
_SMALLEST, _LARGEST = 24, 1 << 17  # bytes of payload in a request or a reply
_OVERHEAD = framing.TRAILER.size + framing.CRC_BYTES + 1


@dataclass(frozen=True)
class Health:
    """What a device says of itself."""

    committed: bool
    alarms: Alarm
    lanes: tuple[int, ...]  # whose arithmetic check failed
    place: tuple[int, int] | None  # column and row of the first memory error


@dataclass(frozen=True)
class _Reply:
    """The frames that arrived whole and in order, up to the first that did not."""

    payloads: list[bytes]
    alarms: list[int]
    status: int = Status.OK


class Driver:
    """The protocol's operations on one device. `damaged` counts exchanges that the link spoilt."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.damaged = 0
        self._number = 0
        self._silences = 0
        self._budget = _LARGEST
        self.hardware = self.identify()

    def identify(self) -> Hardware:
        info = self._info()
        if info[Info.MAGIC] != Link.MAGIC:
            raise BadInput("what answers is not an hwres device")
        if info[Info.VERSION] != Link.VERSION or info[Info.PROTECTION] >= len(PROTECTIONS):
            raise BadInput(
                f"the device speaks protocol {info[Info.VERSION]} and this hwres speaks {Link.VERSION:d}; "
                "flash it again"
            )
        return Hardware.reported(info)

    def health(self) -> Health:
        info = self._info()
        alarms = Alarm(info[Info.ALARMS] & 0x7F)
        lanes = tuple(lane for lane in range(self.hardware.lanes) if info[Info.ALARM_LANES] >> lane & 1)
        place = (info[Info.ALARM_COLUMN], info[Info.ALARM_ROW]) if Alarm.MEMORY in alarms else None
        return Health(bool(info[Info.COMMITTED]), alarms, lanes, place)

    def clear_alarms(self) -> None:
        self.write(Column.INFO, 0, [0])

    def read(self, column: int, row: int, count: int) -> Words:
        size, data = self.hardware.word_bytes(column), b""
        while (done := len(data) // size) < count:
            for _ in self._tries():
                first, part = row + done, min(count - done, self._budget // size)
                if payloads := self._send(Op.READ, column, first, first + part, size, part * size).payloads:
                    data += payloads[0]
                    break
        return framing.unpack(data, size)

    def write(self, column: int, row: int, words: ArrayLike, op: Op = Op.WRITE) -> None:
        size, done = self.hardware.word_bytes(column), 0
        data = framing.pack(words, size)
        while done < len(data):
            for _ in self._tries():
                part = data[done : done + min(self._room, self._budget) // size * size]
                if self._send(op, column, row + done // size, 0, size, 0, part).payloads:
                    done += len(part)
                    break

    def commit(self, memory: Words) -> bool:
        """Commit the model if the device's model columns hold `memory` (columns, rows)."""
        size = max(map(self.hardware.word_bytes, range(len(memory))))
        expected = framing.checksum(framing.pack(memory, size))
        return self._ask(Op.COMMIT, 0, 0, memory.shape[1], size, 0, expected).status == Status.OK

    def seek(self, step: int) -> None:
        self._ask(Op.SEEK, 0, step, 0, 1, 0)

    def capacity(self, inputs: int, outputs: int, cells: int) -> int:
        """How many steps one request should carry now."""
        size = self.hardware.word_bytes(Column.STATE)
        reply = (outputs + cells) * size + _OVERHEAD
        return max(1, min(self._room // (inputs * size), self._budget // reply))

    def step(self, first: int, codes: ArrayLike, outputs: int, cells: int) -> tuple[Words, NDArray[np.uint8]]:
        """Run samples; for each, its outputs then the first `cells` state cells, and its alarm byte.

        If fewer rows come back than went, the device has run an unknown number of the rest.
        """
        size = self.hardware.word_bytes(Column.STATE)
        length, steps = (outputs + cells) * size, np.shape(codes)[0]
        reply = self._ask(Op.STEP, Column.STATE, first, cells, size, length, framing.pack(codes, size), steps)
        if reply.status == Status.NOT_COMMITTED:
            raise NotCommitted("the device has no committed model")
        rows = len(reply.payloads) if reply.status == Status.OK else 0
        words = framing.unpack(b"".join(reply.payloads[:rows]), size).reshape(rows, outputs + cells)
        return words, np.array(reply.alarms[:rows], np.uint8)

    @property
    def _room(self) -> int:
        return self.hardware.buffer - framing.HEADER.size - framing.CRC_BYTES

    def _info(self) -> list[int]:
        reply = self._ask(Op.READ, Column.INFO, 0, len(Info), 2, 2 * len(Info))
        info: list[int] = framing.unpack(reply.payloads[0], 2).tolist()
        return info

    def _tries(self) -> Iterator[None]:
        """Yields until the caller has its reply, or raises NoAnswer."""
        self._silences = 0
        for _ in range(_TRIES):
            yield
            if self._silences >= _SILENCES:
                raise NoAnswer("the device does not answer")
        raise NoAnswer(f"{_TRIES} replies in a row were damaged")

    def _ask(
        self,
        op: Op,
        column: int,
        row: int,
        stop: int,
        size: int,
        length: int,
        payload: bytes = b"",
        frames: int = 1,
    ) -> _Reply:
        for _ in self._tries():
            reply = self._send(op, column, row, stop, size, length, payload, frames)
            if reply.payloads:
                break
            if frames > 1 and not self._silences:
                # Too long for this link, perhaps: let the caller come back with a shorter block.
                break
        return reply

    def _send(
        self,
        op: Op,
        column: int,
        row: int,
        stop: int,
        size: int,
        length: int,
        payload: bytes = b"",
        frames: int = 1,
    ) -> _Reply:
        """One exchange, in which `frames` frames with `length` bytes of payload each should come back."""
        self._number = (self._number + 1) & 0xFF
        self.transport.write(framing.request(op, self._number, column, row, stop, size, payload))
        payloads: list[bytes] = []
        alarms: list[int] = []
        seen, status, outcome = 0, Status.OK.value, Status.OK.value
        for raw in self._frames(2 * frames * (length + _OVERHEAD) + 256):
            body = framing.unframe(raw)
            if body is None or len(body) < framing.TRAILER.size:
                seen += 1
                # Noise can cut a frame in two, and the device may then still be sending.
                if seen == frames and len(raw) >= length + _OVERHEAD - 2:
                    break
                continue
            end = len(body) - framing.TRAILER.size
            number, step, flags, alarm = framing.TRAILER.unpack_from(body, end)
            status = flags & ~Link.MORE
            if status == Status.BAD_FRAME:
                break
            if number != self._number:
                continue  # a late reply to an earlier request
            # An upset can make a device run on past the last sample. Its step counter then gives it away.
            in_order = seen == len(payloads) < frames and (op != Op.STEP or step == (row + seen) & 0xFFFF)
            refused = not seen and status in _REFUSALS.get(op, ())
            if refused or (in_order and end == length and status == Status.OK):
                payloads.append(body[:end])
                alarms.append(alarm)
                outcome = status
            seen += 1
            if not flags & Link.MORE:
                break
        self._silences = 0 if seen or status else self._silences + 1
        if len(payloads) == frames or (payloads and outcome != Status.OK):
            self._budget = min(_LARGEST, self._budget + self._budget // 8 + 8)
        else:
            self.damaged += 1
            self._budget = max(
                _SMALLEST, min(self._budget, max(len(payload), frames * (length + _OVERHEAD))) // 2
            )
        return _Reply(payloads, alarms, outcome)

    def _frames(self, limit: int) -> Iterator[bytes]:
        """What arrives between ENDs, until silence. `limit` bounds the wait on a device that babbles."""
        rest = b""
        while limit > 0 and (chunk := self.transport.read(1 << 16)):
            limit -= len(chunk)
            *whole, rest = (rest + chunk).split(framing.END)
            yield from filter(None, whole)
        if rest:
            yield rest


_REFUSALS = {Op.STEP: (Status.NOT_COMMITTED, Status.OUT_OF_STEP), Op.COMMIT: (Status.BAD_CHECKSUM,)}
