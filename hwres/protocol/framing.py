"""Frames on the wire: SLIP escapes round a body and its CRC-32, and words as big-endian bytes."""

import re
import struct
import zlib

import numpy as np
from numpy.typing import ArrayLike

from hwres.arrays import Wide
from hwres.protocol.table import Link

END = bytes([Link.END])
HEADER = struct.Struct(">BBBHH")  # size << 4 | operation, number, column, row, stop
TRAILER = struct.Struct(">BHBB")  # number, step, status, alarms
CRC_BYTES = 4
REQUEST_OVERHEAD = HEADER.size + CRC_BYTES  # bytes of a device's buffer
REPLY_OVERHEAD = TRAILER.size + CRC_BYTES + len(END)  # bytes on the line
RESET_RUN = bytes([Link.ESC] * Link.RESET_RUN)
RESET = END + RESET_RUN + END
RECONFIGURE = END + bytes([Link.ESC] * Link.RECONFIGURE_RUN) + END

_ESC, _ESCAPED_ESC = bytes([Link.ESC]), bytes([Link.ESC, Link.ESC_ESC])
_CAN, _ESCAPED_CAN = bytes([Link.CAN]), bytes([Link.ESC, Link.ESC_CAN])
_ESCAPED_END = bytes([Link.ESC, Link.ESC_END])
_BAD_ESCAPE = re.compile(_ESC + b"(?![%c%c%c])" % (Link.ESC_END, Link.ESC_ESC, Link.ESC_CAN))
_CRC_OF_GOOD_FRAME = 0x2144DF1C
_WORD_TYPES = {size: np.dtype(f">u{size}") for size in (1, 2, 4)}


def checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(CRC_BYTES, "little")


def escaped(data: bytes) -> bytes:
    return data.replace(_ESC, _ESCAPED_ESC).replace(END, _ESCAPED_END).replace(_CAN, _ESCAPED_CAN)


def frame(body: bytes) -> bytes:
    return escaped(body + checksum(body)) + END


def unframe(raw: bytes) -> bytes | None:
    """The body of what came between two ENDs, or None if it is damaged."""
    data = raw.replace(_ESCAPED_END, END).replace(_ESCAPED_CAN, _CAN).replace(_ESCAPED_ESC, _ESC)
    if len(data) < CRC_BYTES or zlib.crc32(data) != _CRC_OF_GOOD_FRAME or _BAD_ESCAPE.search(raw):
        return None
    return data[:-CRC_BYTES]


def reply(raw: bytes) -> tuple[bytes, int, int, int, int] | None:
    """The payload and the fields of the TRAILER in what came between two ENDs, or None if it is damaged."""
    body = unframe(raw)
    if body is None or (end := len(body) - TRAILER.size) < 0:
        return None
    number, step, status, alarms = TRAILER.unpack_from(body, end)
    return body[:end], number, step, status, alarms


def unescaped_length(raw: bytes) -> int:
    """An ESC that follows an ESC is a byte, though a damaged one."""
    return len(raw) - raw.count(_ESC) + raw.count(_ESC + _ESC)


def request(op: int, number: int, column: int, row: int, stop: int, size: int, payload: bytes = b"") -> bytes:
    """A whole request. The END in front flushes any noise that the device has collected."""
    return END + frame(HEADER.pack(size << 4 | op, number, column, row & 0xFFFF, stop) + payload)


def pack(words: ArrayLike, size: int) -> bytes:
    """The low `size` bytes of each word."""
    if size in _WORD_TYPES:
        return np.asarray(words).astype(_WORD_TYPES[size]).tobytes()
    wide = np.asarray(words).astype(">u8", order="C")
    return wide.reshape(-1, 1).view(np.uint8)[:, -size:].tobytes()


def unpack(data: bytes, size: int) -> Wide:
    if size in _WORD_TYPES:
        return np.frombuffer(data, _WORD_TYPES[size]).astype(np.int64)
    wide = np.zeros((len(data) // size, 8), np.uint8)
    wide[:, 8 - size :] = np.frombuffer(data, np.uint8).reshape(-1, size)
    return wide.view(">i8").ravel().astype(np.int64)
