"""Loops compiled by Numba. They run without the interpreter's lock, and are kept on disk."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np


def compiled(function: Callable[..., Any]) -> Any:
    loop: Any = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # with nowhere to keep the code, each process compiles it
        loop.enable_caching()
        # Numba stamps a loop with its own file alone, though it holds the loops that it calls.
        package = function.__module__.partition(".")[0]
        loop._cache._cache_file._source_stamp = _digest(package)  # noqa: SLF001
    return loop


def dense(array: np.ndarray, kind: type = float) -> np.ndarray:
    """One memory layout and type, so that each loop is compiled once."""
    return np.require(array, kind, ["C", "W"])


@cache
def _digest(package: str) -> str:
    """Of every file in the package that uses this module."""
    files = sorted(Path(sys.modules[package].__path__[0]).rglob("*.py"))
    sources = (file.read_bytes() for file in files)
    return hashlib.sha256(b"".join(s for s in sources if __name__.encode() in s)).hexdigest()
