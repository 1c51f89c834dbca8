"""Requests and replies over an unreliable link: numbering, resending, and sizing to its quality.

Every request may be sent twice: all but STEP are idempotent, and the device refuses a STEP whose step
number it has passed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hwres.arrays import Codes, Wide
from hwres.errors import BadInput
from hwres.protocol import framing
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import PROTECTIONS, Alarm, Column, Info, Link, Op, Status
from hwres.protocol.transport import NoAnswer, NotCommitted, Steps, Transport

_TRIES = 48  # for a request that gets damaged replies
_SILENCES = 3  # in a row, after which the device is taken to be hung
_SMALLEST, _LARGEST = 24, 1 << 17  # bytes of payload in a request or a reply
_REFUSALS = {Op.STEP: (Status.NOT_COMMITTED, Status.OUT_OF_STEP), Op.COMMIT: (Status.BAD_CHECKSUM,)}
# As plain integers, since each is looked at for every frame.
_OK, _BAD_FRAME, _MORE = int(Status.OK), int(Status.BAD_FRAME), int(Link.MORE)


@dataclass(frozen=True)
class Health:
    """What a device says of itself."""

    committed: bool
    alarms: Alarm
    lanes: tuple[int, ...]  # whose arithmetic check failed
    place: tuple[int, int] | None  # column and row of the first memory error


class _Request(NamedTuple):
    """A request's fields, and that `frames` frames with `length` bytes of payload each should come back."""

    op: Op
    column: int = 0
    row: int = 0
    stop: int = 0
    size: int = 1
    payload: bytes = b""
    length: int = 0
    frames: int = 1

    @property
    def reply_bytes(self) -> int:
        return self.frames * (self.length + framing.REPLY_OVERHEAD)


class _Reply(NamedTuple):
    """The frames that arrived whole and in order, up to the first that did not."""

    payloads: list[bytes]
    alarms: list[int]
    status: int


class Driver:
    """The protocol's operations on one device. `damaged` counts exchanges that the link spoilt."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.damaged = 0
        self._number = 0
        self._silences = 0
        self._budget = _LARGEST
        self.hardware = self.identify()
        self._room = self.hardware.buffer - framing.REQUEST_OVERHEAD
        self._value_bytes = self.hardware.word_bytes(Column.STATE)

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

    def read(self, column: int, row: int, count: int) -> Wide:
        size, data = self.hardware.word_bytes(column), b""
        while (done := len(data) // size) < count:
            for _ in self._tries():
                first, part = row + done, min(count - done, self._budget // size)
                request = _Request(Op.READ, column, first, first + part, size, length=part * size)
                if payloads := self._send(request).payloads:
                    data += payloads[0]
                    break
        return framing.unpack(data, size)

    def write(self, column: int, row: int, words: ArrayLike, op: Op = Op.WRITE) -> None:
        size, done = self.hardware.word_bytes(column), 0
        data = framing.pack(words, size)
        while done < len(data):
            for _ in self._tries():
                part = data[done : done + min(self._room, self._budget) // size * size]
                if self._send(_Request(op, column, row + done // size, size=size, payload=part)).payloads:
                    done += len(part)
                    break

    def commit(self, memory: Wide) -> bool:
        """Commit the model if the device's model columns hold `memory` (columns, rows)."""
        size = max(map(self.hardware.word_bytes, range(len(memory))))
        expected = framing.checksum(framing.pack(memory, size))
        request = _Request(Op.COMMIT, stop=memory.shape[1], size=size, payload=expected)
        return self._ask(request).status == Status.OK

    def seek(self, step: int) -> None:
        self._ask(_Request(Op.SEEK, row=step))

    def capacity(self, inputs: int, outputs: int, cells: int) -> int:
        """How many steps one request should carry now."""
        size = self._value_bytes
        reply = (outputs + cells) * size + framing.REPLY_OVERHEAD
        return max(1, min(self._room // (inputs * size), self._budget // reply))

    def step(self, first: int, codes: Codes, outputs: int, cells: int) -> Steps:
        """Run samples; for each, its outputs then the first `cells` state cells, and its alarm byte.

        If fewer rows come back than went, the device has run an unknown number of the rest.
        """
        if direct := self.transport.run_unframed(first, codes, cells):
            return direct
        size = self._value_bytes
        payload, length = framing.pack(codes, size), (outputs + cells) * size
        reply = self._ask(_Request(Op.STEP, Column.STATE, first, cells, size, payload, length, len(codes)))
        if reply.status == Status.NOT_COMMITTED:
            raise NotCommitted("the device has no committed model")
        rows = len(reply.payloads) if reply.status == Status.OK else 0
        words = framing.unpack(b"".join(reply.payloads[:rows]), size).reshape(rows, outputs + cells)
        return words, np.array(reply.alarms[:rows], np.uint8)

    def _info(self) -> list[int]:
        reply = self._ask(_Request(Op.READ, Column.INFO, stop=len(Info), size=2, length=2 * len(Info)))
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

    def _ask(self, request: _Request) -> _Reply:
        for _ in self._tries():
            reply = self._send(request)
            if reply.payloads:
                break
            if request.frames > 1 and not self._silences:
                # Too long for this link, perhaps: let the caller come back with a shorter block.
                break
        return reply

    def _send(self, request: _Request) -> _Reply:
        """One exchange. Requests grow while the link carries them, and shrink when it does not."""
        op, column, row, stop, size, payload, _, frames = request
        self._number = (self._number + 1) & 0xFF
        self.transport.write(framing.request(op, self._number, column, row, stop, size, payload))
        reply = self._receive(request)
        if len(reply.payloads) == frames or (reply.payloads and reply.status != _OK):
            self._budget = min(_LARGEST, self._budget + self._budget // 8 + 8)
        else:
            self.damaged += 1
            self._budget = max(_SMALLEST, min(self._budget, max(len(payload), request.reply_bytes)) // 2)
        return reply

    def _receive(self, request: _Request) -> _Reply:
        op, _, first, _, _, _, length, frames = request
        counted, refusals, trailer = op == Op.STEP, _REFUSALS.get(op, ()), framing.TRAILER
        payloads: list[bytes] = []
        alarms: list[int] = []
        seen, status, outcome = 0, _OK, _OK
        for raw in self._frames(2 * request.reply_bytes + 256):
            body = framing.unframe(raw)
            if body is None or (end := len(body) - trailer.size) < 0:
                seen += 1
                # Noise can cut a frame in two, and the device may then still be sending.
                if seen == frames and len(raw) >= length + framing.REPLY_OVERHEAD - 2:
                    break
                continue
            number, step, flags, alarm = trailer.unpack_from(body, end)
            status = flags & ~_MORE
            if status == _BAD_FRAME:
                break
            if number != self._number:
                continue  # a late reply to an earlier request
            # An upset can make a device run on past the last sample. Its step counter then gives it away.
            in_order = seen == len(payloads) < frames and (not counted or step == (first + seen) & 0xFFFF)
            if (in_order and end == length and status == _OK) or (not seen and status in refusals):
                payloads.append(body[:end])
                alarms.append(alarm)
                outcome = status
            seen += 1
            if not flags & _MORE:
                break
        self._silences = 0 if seen or status else self._silences + 1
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
