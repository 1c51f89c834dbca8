"""Seeded bytes for devices: noise for their frame parsers, and well-framed requests of every kind."""

from collections.abc import Iterator

import numpy as np

from hwres.compiler.image import Image
from hwres.protocol.codes import encode
from hwres.protocol.table import Column, Config, Injector, Link, Op
from tests.device.benches import END, ESC, framed, packed, request

_AWKWARD = np.frombuffer(b"\xc0\xdb\xdb\xdb\xdc\xdd\xde\x18\x00\xff", np.uint8)


def noise(rng: np.random.Generator, buffer: int) -> bytes:
    """Bytes that hold no good request: junk, stray escapes, damaged requests and overlong ones."""
    good = request(Op.WRITE, Column.TANH, 0, 0, rng.bytes(int(rng.integers(2, 24))))[:-1]
    at = int(rng.integers(len(good)))
    kind = rng.choice(8, p=[0.2, 0.25, 0.15, 0.1, 0.1, 0.12, 0.04, 0.04])
    data = [
        lambda: rng.bytes(int(rng.integers(40))),
        lambda: rng.choice(_AWKWARD[int(rng.integers(2)) :], rng.integers(30)).tobytes(),
        lambda: good[:at] + bytes([good[at] ^ 1 << int(rng.integers(8))]) + good[at + 1 :] + END,
        lambda: good[:at] + good[at + 1 :] + END,
        lambda: good[:at] + END,
        lambda: good[:at] + ESC * int(rng.integers(1, 4)) + good[at:] + END,
        lambda: framed(good[:7] + rng.bytes(buffer - 10 + int(rng.integers(3)))),
        lambda: b"\xdb\xdd" * int(rng.integers(buffer - 1, buffer + 2)) + ESC * int(rng.integers(3)),
    ][kind]()
    return data.replace(ESC * 6, ESC * 5 + b"\x00")  # a longer run would be a reset


def script(seed: int, image: Image, count: int) -> Iterator[bytes]:
    """Requests, sound and not, for a device that has just been started on `image` with an empty fault table.

    Left out is what the protocol leaves open: the build hash, which of several errors is named first, and
    corrupt program words and indices, after which a pipeline may read a cell before it has been written.
    """
    rng, hardware, model = np.random.default_rng(seed), image.hardware, image.model
    value, raw = hardware.word_bytes(Column.STATE), hardware.code_bits(Column.RAW)
    readable = [
        *range(hardware.model_columns + 1),
        Column.STATE,
        Column.RAW,
        Column.FAULTS,
        Column.SIGNATURE,
        200,
    ]

    def below(limit: int) -> int:
        return int(rng.integers(limit))

    def write(column, row, words, op=Op.WRITE) -> bytes:
        size = hardware.word_bytes(column)
        return request(op, column, row, 0, packed(words, size), size=size, number=below(250))

    def steps() -> bytes:
        first, size = int(rng.choice([0, 7, 0xFFFE, 0xC0DB])), int(rng.choice([value, value, 1, 4]))
        payload = rng.bytes(size * model.inputs * below(5) + below(2) * below(2 * size))
        column = int(rng.choice([Column.STATE, Column.STATE, Column.SIGNATURE, Column.TANH, 99]))
        step = request(
            rng.choice([Op.STEP, Op.RUN]), column, first, below(model.neurons + 4), payload, size=size
        )
        return request(Op.SEEK, 0, first) + step * (1 + (below(4) == 0))

    def read() -> bytes:
        row = below(200) + hardware.words * below(0x10000 // hardware.words)
        return request(Op.READ, rng.choice(readable), row, row + below(20), size=1 + below(4))

    def every_cell() -> bytes:
        return request(Op.READ, Column.RAW, 0, 2 * hardware.cells, size=hardware.word_bytes(Column.RAW))

    def state() -> bytes:
        column, payload = rng.choice([Column.STATE, Column.RAW]), rng.bytes(below(12))
        return request(Op.WRITE, column, below(model.neurons) + hardware.cells * below(4), 0, payload, size=3)

    def fault() -> bytes:
        entry = encode(hardware, Column.FAULTS, [below(8) << raw | below(1 << raw)])
        return write(Column.FAULTS, below(model.neurons), entry)

    def injector() -> bytes:
        return write(Column.INJECTOR, Injector.KEY, [Link.KEY ^ (below(4) == 0), below(1 << 16)])

    def flip() -> bytes:
        column = int(rng.choice([Column.TANH, *range(Column.TERMS, hardware.model_columns)]))
        row = below(8 if column == Column.TANH else image.words)
        word = image.memory[column, row]
        flipped = write(column, row, [word ^ 1 << below(hardware.bits)], Op.INJECT)
        return flipped + steps() + write(column, row, [word], Op.INJECT) + commit()

    def leak() -> bytes:
        return write(Column.CONFIG, Config.LEAK + 8 * below(3), [below(1 << 20)]) + steps() + commit()

    def commit() -> bytes:
        # No rows have a CRC of 0, so this commits whatever memory holds.
        return request(Op.COMMIT, below(3), 0, 0, bytes(4))

    def nonsense() -> bytes:
        command, row = below(256), below(100)
        while command >> 4 == 5 or (command >> 4 < 5 and command & 15 in (Op.WRITE, Op.INJECT)):
            command = below(256)
        fields = rng.choice(readable), row, row + below(9), rng.bytes(below(6))
        return request(command & 15, *fields, size=command >> 4, number=below(250))

    def health() -> bytes:
        return request(Op.READ, Column.INFO, 4, 14) + write(Column.INFO, below(99), [0])

    def junk() -> bytes:
        return noise(rng, hardware.buffer) + END

    makers = [steps] * 6 + [read, state, fault, injector, flip, leak, commit, nonsense, health, health, junk]
    for _ in range(count):
        yield makers[below(len(makers))]()
    yield every_cell()
