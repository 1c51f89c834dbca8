"""A model as the Verilog core, its memory images, and a loader that needs no host."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hwres.compiler.image import CONFIG_ROWS, TANH_ROWS, Image, compile_model
from hwres.compiler.sizing import sized_for
from hwres.errors import BadInput
from hwres.export.bundle import VECTOR_ROWS, Files, GoldenVectors, checked_name, description, rendered
from hwres.model.encoding import smoothing_taps
from hwres.model.model import Model
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Column
from hwres.toolchain.rtl import Rtl

_SMALLEST = Hardware(depth=8, words=256, injector=False)


@dataclass(frozen=True)
class _Memory:
    """One column's image, and where it lies in the loader's ROM."""

    file: str
    column: int
    first: int
    rows: int


def smallest_core(model: Model, protection: str | None = None, spares: int | None = None) -> Hardware:
    """No host will move a neuron or retire a lane, so the core keeps no room for that unless asked to."""
    roomy = sized_for(model, replace(_SMALLEST, protection=protection or _SMALLEST.protection), spares or 0)
    depth = -(-(model.neurons + (spares or 0)) // roomy.lanes) + 1 + model.inputs + model.outputs
    words = compile_model(model, roomy).words
    return replace(
        roomy,
        depth=min(roomy.depth, max(_SMALLEST.depth, 1 << (depth - 1).bit_length())),
        words=max(_SMALLEST.words, 1 << (words - 1).bit_length()),
    )


def verilog_files(
    model: Model, name: str = "reservoir", hardware: Hardware | None = None, rtl: Rtl | None = None
) -> Files:
    """`name` begins the name of every generated module and image."""
    if len(smoothing_taps(model.smooth)) > 1:
        raise BadInput(
            "this model smooths its inputs, and the Verilog core has no filter, so its predictions would "
            "differ; export it as C, or train without --smooth on data that your own filter has smoothed"
        )
    rtl = rtl or Rtl.find()
    vectors = GoldenVectors.of(model)
    hardware = replace(hardware or smallest_core(model), injector=False, build=rtl.build)
    image = compile_model(model, hardware)
    memories = _memories(image, checked_name(name))
    values = {
        "name": name,
        "model": model,
        "image": image,
        "hardware": hardware,
        "memories": memories,
        "rom_words": memories[-1].first + memories[-1].rows,
        "rom_bits": max(hardware.code_bits(memory.column) for memory in memories),
        "steps": VECTOR_ROWS,
    }
    return {
        **{f"{name}{part}.sv": rendered(f"model{part}.sv", **values) for part in ("_top", "_loader", "_tb")},
        **{
            memory.file: _hex(image.memory[memory.column, : memory.rows], hardware.code_bits(memory.column))
            for memory in memories
        },
        f"{name}_inputs.hex": _hex(vectors.codes, model.bits),
        f"{name}_outputs.hex": _hex(vectors.outputs, model.bits),
        f"{name}.json": description(model),
        **_core_sources(rtl),
    }


def _memories(image: Image, name: str) -> list[_Memory]:
    lanes = [f"terms{lane}" for lane in range(image.hardware.lanes)]
    rows = [CONFIG_ROWS, TANH_ROWS, *[image.words] * (1 + len(lanes))]
    parts = [*(Column(column).name.lower() for column in range(Column.TERMS)), *lanes]
    return [_Memory(f"{name}_{part}.hex", at, sum(rows[:at]), rows[at]) for at, part in enumerate(parts)]


def _hex(words: ArrayLike, bits: int) -> str:
    return "".join(f"{word % (1 << bits):0{-(-bits // 4)}x}\n" for word in np.ravel(words).tolist())


def _core_sources(rtl: Rtl) -> Files:
    """hwres_core and whatever it names, directly or not: that leaves the UART and the bridge out."""
    known = {path.stem: path for path in rtl.sources} | {path.name: path for path in rtl.headers}
    found = {}
    waiting = {"hwres_core"}
    while waiting:
        path = known.pop(waiting.pop())
        text = path.read_text()
        # A compiler needs a package before its users, so its name must come first in `*.sv`.
        found[f"0_{path.name}" if path.stem.endswith("_pkg") else path.name] = text
        code = re.sub(r"//.*", "", text)
        waiting |= known.keys() & set(re.findall(r"\w+(?:\.s?vh\b)?", code))
    return dict(sorted(found.items()))
