"""Requests and replies over an unreliable link: numbering, flow control, and sizing to the link's quality."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from hwres.protocol import framing
from hwres.protocol.table import Link, Op, Status
from hwres.protocol.transport import NoAnswer, Transport

SHORT_WRITE = 32  # bytes that every known bridge passes on

_TRIES = 48  # for a request that gets damaged replies
_SILENCES = 3  # in a row, after which the device is taken to be hung
_SMALLEST, _LARGEST = 8, 1 << 17  # bytes of payload in a request or a reply
_SHORT_PAYLOAD = 16  # leaves a short write room for the header, the CRC, the ENDs and three escapes
_FIRST_SHORT_SPELL = 8  # exchanges
_MOST_IN_FLIGHT = 64  # requests, so that their 8-bit numbers stay distinct
_STALE_BYTES = int(Link.QUEUE)  # that one try reads past in search of its reply
_STEP_REFUSALS = (Status.NOT_COMMITTED, Status.OUT_OF_STEP)
_REFUSALS = {Op.STEP: _STEP_REFUSALS, Op.RUN: _STEP_REFUSALS, Op.COMMIT: (Status.BAD_CHECKSUM,)}
# As plain integers, since each is looked at for every frame.
_OK, _BAD_FRAME, _MORE = int(Status.OK), int(Status.BAD_FRAME), int(Link.MORE)


class Request(NamedTuple):
    """A request's fields, and that `frames` frames with `length` bytes of payload each should come back."""

    op: Op
    column: int = 0
    row: int = 0
    stop: int = 0
    size: int = 1
    payload: bytes = b""
    length: int = 0
    frames: int = 1
    step: int | None = None  # that the first frame must name, if any

    @property
    def reply_bytes(self) -> int:
        return self.frames * (self.length + framing.REPLY_OVERHEAD)


class Reply(NamedTuple):
    """The frames that arrived whole and in order, up to the first that did not."""

    payloads: list[bytes]
    alarms: list[int]
    status: int


class _InFlight(NamedTuple):
    request: Request
    number: int
    line: bytes  # the request as it is sent


class Channel:
    """One link to one device. `damaged` counts the exchanges that failed on it.

    Requests shrink after each such exchange, and grow back after good ones. Some bridges lose the tail of a
    long write, which shows as silence. So silence starts a spell of short writes, and each spell is four
    times as long as the last until a long write gets through.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.damaged = 0
        self.silences = 0  # tries in a row that met silence, or babble
        self.budget = _LARGEST  # bytes of payload for the next request or reply
        self._number = 0
        self._in_flight: deque[_InFlight] = deque()
        self._short_left = 0  # exchanges
        self._short_spell = _FIRST_SHORT_SPELL
        self._whole: deque[bytes] = deque()  # frames that have arrived and not been looked at
        self._partial = b""
        self._babbled = False  # the last look at the line ended at its limit

    @property
    def request_budget(self) -> int:
        """Bytes of payload for the next request."""
        return min(self.budget, _SHORT_PAYLOAD) if self._short_left else self.budget

    def tries(self) -> Iterator[None]:
        """Yields until the caller has its reply, or raises NoAnswer."""
        self.silences = 0
        for _ in range(_TRIES):
            yield
            if self.silences >= _SILENCES:
                raise NoAnswer("the device babbles" if self._babbled else "the device does not answer")
        raise NoAnswer(f"{_TRIES} replies in a row were damaged")

    def exchange(self, request: Request) -> Reply:
        """Send one request, once, and wait for its reply."""
        if self._in_flight:
            self._drain()
        self._send(self._numbered(request))
        return self._receive()

    def pipeline(self, requests: Iterator[Request]) -> Iterator[Reply]:
        """The reply to each request, with as many in flight as the device's queue holds.

        The caller may stop at any reply. Those still to come are dropped before the next request is sent.
        """
        if self._in_flight:
            self._drain()
        for request in requests:
            waiting = self._numbered(request)
            while self._in_flight and not self._has_room(waiting):
                yield self._receive()
            self._send(waiting)
        while self._in_flight:
            yield self._receive()

    def _has_room(self, waiting: _InFlight) -> bool:
        if self._short_left or not self.transport.full_duplex or len(self._in_flight) == _MOST_IN_FLIGHT:
            return False
        return sum(len(each.line) for each in self._in_flight) + len(waiting.line) < Link.QUEUE

    def _numbered(self, request: Request) -> _InFlight:
        op, column, row, stop, size, payload = request[:6]
        self._number = number = (self._number + 1) & 0xFF
        return _InFlight(request, number, framing.request(op, number, column, row, stop, size, payload))

    def _send(self, sent: _InFlight) -> None:
        self._in_flight.append(sent)
        if not self._short_left:
            self.transport.write(sent.line)
            return
        for at in range(0, len(sent.line), SHORT_WRITE):
            self.transport.write(sent.line[at : at + SHORT_WRITE])

    def _receive(self) -> Reply:
        """The reply to the oldest request in flight."""
        request, number, line = self._in_flight.popleft()
        reply = self._parse(request, number)
        if len(reply.payloads) == request.frames or (reply.payloads and reply.status != _OK):
            self.budget = min(_LARGEST, self.budget + self.budget // 8 + 8)
            if self._short_left:
                self._short_left -= 1
            elif len(line) > 2 * SHORT_WRITE:
                self._short_spell = _FIRST_SHORT_SPELL
        else:
            self.damaged += 1
            failed_size = max(len(request.payload), request.reply_bytes)
            self.budget = max(_SMALLEST, min(self.budget, failed_size) // 2)
            if self.silences:
                self._note_silence(line)
        return reply

    def _note_silence(self, line: bytes) -> None:
        self._in_flight.clear()
        if len(line) > SHORT_WRITE and not self._short_left:
            self._short_left = self._short_spell
            self._short_spell *= 4

    def _parse(self, request: Request, own_number: int) -> Reply:
        """Read frames until this request's reply has ended, or is known to be lost."""
        first, length, frames = request.step, request.length, request.frames
        payloads: list[bytes] = []
        alarms: list[int] = []
        seen = damaged_bytes = 0
        outcome = _OK
        heard = False
        for raw in self._frames(2 * request.reply_bytes + _STALE_BYTES):
            heard = True
            if (reply := framing.reply(raw)) is None:
                seen += 1
                damaged_bytes += len(raw) + 1
                # Noise can cut a frame in two, and the device may then still be sending.
                if seen >= frames and damaged_bytes >= length + framing.REPLY_OVERHEAD - 1:
                    break
                continue
            payload, number, step, flags, alarm = reply
            status = flags & ~_MORE
            if status == _BAD_FRAME:
                break
            if number != own_number:
                if self._passed(number):
                    break
                continue  # a late reply to an earlier request
            # An upset can make a device run on past the last sample. Its step counter then gives it away.
            arrived = len(payloads)
            in_order = arrived < frames and (first is None or step == (first + arrived) & 0xFFFF)
            complete = in_order and len(payload) == length and status == _OK
            if complete or (not arrived and status in _REFUSALS.get(request.op, ())):
                payloads.append(payload)
                alarms.append(alarm)
                outcome = status
            seen += 1
            if not flags & _MORE:
                break
        self.silences = 0 if heard and not self._babbled else self.silences + 1
        return Reply(payloads, alarms, outcome)

    def _passed(self, number: int) -> bool:
        """Whether that request was in flight. The device answers in order, so it is past those before."""
        numbers = [each.number for each in self._in_flight]
        if number not in numbers:
            return False
        for _ in range(numbers.index(number) + 1):
            self._in_flight.popleft()
        return True

    def _drain(self) -> None:
        """Read past the replies to every request in flight, so that the device's queue is empty again."""
        last = self._in_flight[-1].line
        for raw in self._frames(2 * sum(each.request.reply_bytes for each in self._in_flight) + _STALE_BYTES):
            if (reply := framing.reply(raw)) is None:
                unnumbered = len(raw) >= framing.REPLY_OVERHEAD - 1
            else:
                _, number, _, status, _ = reply
                unnumbered = status == _BAD_FRAME
                if not unnumbered:
                    self._passed(number)
            if unnumbered:
                self._in_flight.popleft()
            if not self._in_flight:
                return
        self._note_silence(last)

    def _frames(self, limit: int) -> Iterator[bytes]:
        """What arrives between ENDs, until silence. `limit` bounds the wait on a device that babbles."""
        self._babbled = False
        while limit > len(self._partial):
            if self._whole:
                raw = self._whole.popleft()
                limit -= len(raw) + 1
                if raw:
                    yield raw
            elif chunk := self.transport.read(limit - len(self._partial)):
                *whole, self._partial = (self._partial + chunk).split(framing.END)
                self._whole.extend(whole)
            else:
                break
        self._babbled = limit <= len(self._partial)
        unended, self._partial = self._partial, b""
        self._whole.clear()
        if unended:
            yield unended
