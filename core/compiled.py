"""How hot loops are compiled.

Kernels are serial and release the GIL, because Dask supplies the parallelism. They are cached on
disk, so only the first run compiles. The cache does not notice a change to a function in another
file: delete `__pycache__` after editing one that other files' kernels call.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model leaves out the test for division by zero, which would stop vectorisation.
_OPTIONS: dict[str, Any] = {"nogil": True, "cache": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a loop, keeping floating-point operations in the order written."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def summing_kernel(function: Function) -> Function:
    """Compile a loop whose floating-point sums may be reordered, so that they vectorise."""
    return cast(Function, numba.njit(**_OPTIONS, fastmath={"reassoc", "contract", "nsz"})(function))


def inlined(function: Function) -> Function:
    """Compile a piece of a kernel into each of its callers."""
    return cast(Function, numba.njit(**_OPTIONS, inline="always")(function))
