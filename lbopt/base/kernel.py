"""The one way that lbopt compiles a loop. Importing this module loads numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast
from zlib import crc32

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Division by zero gives inf, as in NumPy."""
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    # Numba drops a cached kernel only when its own file changes, though the kernels that it
    # calls are compiled into it. So the stamps of imported kernels join its own.
    with suppress(AttributeError):
        imported = {
            crc32(repr(item._cache._cache_file._source_stamp).encode())
            for item in function.__globals__.values()
            if isinstance(item, type(compiled)) and item.__module__ != function.__module__
        }
        index = compiled._cache._cache_file
        index._source_stamp = (index._source_stamp, *sorted(imported))
    return cast(Function, compiled)
