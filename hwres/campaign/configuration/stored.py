"""What the folder of a campaign on configuration bits holds besides the usual files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hwres.arrays import Wide
from hwres.boards.bitstream import RegisterWires
from hwres.data.writer import write_csv
from hwres.device.transports.bitstream import BoardBitstream
from hwres.errors import BadInput
from hwres.files import write_files
from hwres.netlist.ice40.database import BitAddress
from hwres.netlist.ice40.fabric import FIRST_WIRE, Fabric
from hwres.records.results import MANIFEST, Folder, Manifest
from hwres.toolchain.cache import digest

BITSTREAM = "bitstream.bin"
BOARD = "bitstream.json"
FAILING = "failing.csv"
FILES = (BITSTREAM, BOARD, FAILING)

_LISTED = ("id", "site", "holds", "outcome", "silent", "fails_under", "silent_under")


@dataclass(frozen=True)
class StoredBitstream:
    """`signals` has the output wire of each bit of each register that synthesis kept."""

    bitstream: BoardBitstream
    signals: dict[str, dict[int, int]]


def store_bitstream(
    folder: Folder, bitstream: BoardBitstream, fabric: Fabric, registers: RegisterWires
) -> None:
    signals: dict[str, dict[int, int]] = {}
    for wire, (name, bit) in registers.items():
        if FIRST_WIRE + wire in fabric.gates and FIRST_WIRE + wire not in fabric.drivers:
            signals.setdefault(name, {})[bit] = wire
    record = msgspec.json.encode(StoredBitstream(replace(bitstream, data=b""), signals))
    write_files({folder.path / BITSTREAM: bitstream.data, folder.path / BOARD: record})


def stored_bitstream(folder: Folder, manifest: Manifest) -> StoredBitstream:
    try:
        data = (folder.path / BITSTREAM).read_bytes()
        stored = msgspec.json.decode((folder.path / BOARD).read_bytes(), type=StoredBitstream)
    except (OSError, RecursionError, msgspec.MsgspecError) as error:
        raise BadInput(f"cannot read the bitstream in {folder.path}: {error}") from None
    if digest([data]) != manifest.settings["bitstream"]:
        raise BadInput(f"{BITSTREAM} in {folder.path} is not the one that {MANIFEST} describes")
    return replace(stored, bitstream=replace(stored.bitstream, data=data))


def addressed(folder: Folder, columns: list[str]) -> Iterator[tuple[Wide, pa.Table]]:
    """The results a part at a time, with a row of x, y, row and column for each bit."""
    for table in folder.tables(["spec", *columns]):
        addresses = pc.replace_substring_regex(table["spec"], r".*:|@.*", "")
        numbers = pc.list_flatten(pc.split_pattern(addresses, ".")).cast(pa.int64())
        yield np.asarray(numbers).reshape(len(table), -1), table


def write_failing(folder: Folder, path: Path) -> None:
    """A line for each bit that was found to fail under any assumption. A sample may draw a bit twice."""
    listed = set()
    with write_csv(path, [*BitAddress._fields, *_LISTED]) as writer:
        for addresses, table in addressed(folder, list(_LISTED)):
            for address, row in zip(map(tuple, addresses.tolist()), table.to_pylist(), strict=True):
                if row["fails_under"] and address not in listed:
                    listed.add(address)
                    writer.row([*address, *(row[name] for name in _LISTED)])
