"""The model file: NumPy arrays and a JSON header in one .npz archive, with no pickle."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import asdict
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np

from hwres import checks
from hwres.errors import BadInput
from hwres.files import PathLike
from hwres.model import limits
from hwres.model.parameters import ARRAYS, ImportReport, ModelParameters, Readout
from hwres.model.scaling import Scaling

FORMAT = 1
KIND = "hwres model"
SCALINGS = ("input_scaling", "output_scaling")
PLAIN = (
    "bits",
    "leak",
    "feedback",
    "horizon",
    "washout",
    "smooth",
    "flat",
    "input_names",
    "columns",
    "digest",
)
# What the zip and NumPy readers raise on damaged bytes.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, TokenError, SyntaxError)


Loaded = TypeVar("Loaded", bound=ModelParameters)


def to_bytes(model: ModelParameters) -> bytes:
    """The model's file. The same model always gives the same bytes."""
    header = {"kind": KIND} | {name: getattr(model, name) for name in PLAIN}
    header["readout"] = asdict(model.readout)
    header["validation_nrmse"] = model.validation_nrmse if math.isfinite(model.validation_nrmse) else None
    header["imported"] = model.imported and asdict(model.imported)
    arrays = {"header": np.array(json.dumps(header).encode()), "format": np.array(FORMAT, np.int64)}
    arrays |= {name: getattr(model, name) for name in ARRAYS}
    arrays |= {name: getattr(model, name).stacked() for name in SCALINGS}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return file.getvalue()


def read(path: PathLike, make: Callable[..., Loaded]) -> Loaded:
    """The result of calling `make` with the file's fields, which are those of `ModelParameters`."""
    try:
        file = open(path, "rb")  # noqa: SIM115  Failing to open is reported apart from damage.
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    try:
        with file:
            if file.read(2) != b"PK":
                raise BadInput("it is not an hwres model file")
            with zipfile.ZipFile(file) as archive:
                return _model(archive, make)
    except BadInput as error:
        raise BadInput(f"cannot load {path}: {error}") from None
    except (*DAMAGE, KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise BadInput(f"cannot load {path}: it is truncated or damaged") from None


def _model(archive: zipfile.ZipFile, make: Callable[..., Loaded]) -> Loaded:
    header = _header(archive)
    arrays = {name: _array(archive, name, dtype) for name, dtype in ARRAYS.items()}
    arrays |= {name: _scaling(name, _array(archive, name, np.float64)) for name in SCALINGS}
    stored = header["readout"]
    score = header["validation_nrmse"]
    penalties = tuple(checks.real("a penalty", penalty, 0, 1e300) for penalty in stored["penalties"])
    model = make(
        **arrays,
        bits=header["bits"],
        leak=header["leak"],
        feedback=header["feedback"],
        horizon=checks.whole("horizon", header["horizon"], 0, limits.MAX_ROWS),
        washout=checks.whole("washout", header["washout"], 0, limits.MAX_ROWS),
        smooth=checks.real("smooth", header["smooth"], 0, limits.MAX_SMOOTH),
        readout=Readout(stored["name"], stored["options"], penalties, _optional(stored.get("nrmse"))),
        validation_nrmse=math.nan if score is None else float(score),
        flat=bool(header["flat"]),
        input_names=tuple(map(str, header["input_names"])),
        columns=None if header["columns"] is None else dict(header["columns"]),
        imported=ImportReport(**header["imported"]) if header.get("imported") else None,
    )
    checks.table("its training input", model.train_u)
    checks.table("its training target", model.train_y, gaps=True)
    if (
        len(penalties) not in (0, model.outputs)
        or len(model.input_names) not in (0, model.features)
        or (model.flat and model.outputs > 1)
    ):
        raise BadInput("its header does not match its arrays")
    if model.digest != header["digest"]:
        raise BadInput("its weights do not match their digest")
    return model


def _optional(number: Any) -> float | None:
    return None if number is None else float(number)


def _header(archive: zipfile.ZipFile) -> Any:
    size = sum(member.file_size for member in archive.infolist())
    if size > limits.MAX_FILE_BYTES:
        raise BadInput(f"it holds {size:,} bytes, and a model file has at most {limits.MAX_FILE_BYTES:,}")
    header = (
        json.loads(_array(archive, "header", np.bytes_).item()) if "header.npy" in archive.namelist() else {}
    )
    if not isinstance(header, dict) or header.get("kind") != KIND:
        raise BadInput("it is not an hwres model file")
    version = _array(archive, "format", np.int64).item()
    if version != FORMAT:
        raise BadInput(f"it has format {version}, and this hwres reads format {FORMAT}: upgrade hwres")
    return header


def _array(archive: zipfile.ZipFile, name: str, kind: type[np.generic]) -> Any:
    """One member. Its size is bounded by the archive's, never by the shape that it claims."""
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
        if not np.issubdtype(dtype, kind):
            raise BadInput(f"its {name} holds {dtype}, not {kind.__name__}")
        return np.frombuffer(member.read(), dtype).reshape(shape, order="F" if fortran else "C")


def _scaling(name: str, stacked: Any) -> Scaling:
    if stacked.ndim != 2 or not np.isfinite(stacked).all() or not (stacked[1:2] > 0).all():
        raise BadInput(f"its {name} is not usable")
    return Scaling(*stacked)
