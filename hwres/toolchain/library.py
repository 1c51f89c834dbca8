"""Calling the C functions of a Verilated shared library."""

import ctypes
import weakref
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from hwres.errors import BadInput

_TYPES: dict[str, Any] = {"p": ctypes.c_void_p, "i": ctypes.c_int64, "s": ctypes.c_char_p, "-": None}


class Instance:
    """What `PREFIX_open` makes and `PREFIX_close` frees. `instance.run(x)` calls `PREFIX_run(it, x)`.

    `signatures` has a letter for each function's result, then for each further argument: p for a pointer
    or bytes, i for an int64_t, s for a C string, and - for no result. `arguments` are integers for `open`.
    """

    def __init__(self, path: Path, prefix: str, signatures: Mapping[str, str], *arguments: int) -> None:
        library = ctypes.CDLL(str(path))

        def function(name: str, letters: str) -> Any:
            found = library[f"{prefix}_{name}"]
            found.restype, *types = (_TYPES[letter] for letter in letters)
            found.argtypes = types
            return found

        handle = function("open", "p" + "i" * len(arguments))(*arguments)
        self._release = weakref.finalize(self, function("close", "-p"), handle)
        self._methods = {
            name: partial(function(name, f"{letters[0]}p{letters[1:]}"), handle)
            for name, letters in signatures.items()
        }

    def __getattr__(self, name: str) -> Any:
        if not self._release.alive:
            raise BadInput("the simulation has been closed")
        return self._methods[name]

    def close(self) -> None:
        self._release()
