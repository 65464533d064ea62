"""The one way that lbopt compiles a loop. Importing this module loads numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Division by zero gives inf, as in NumPy.

    Numba notices changes to a kernel's own file only. After editing a kernel that another
    file's kernels call, delete the `__pycache__` folders.
    """
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy")
    return cast(Function, compile_(function))
