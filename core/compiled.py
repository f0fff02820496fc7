"""How hot loops are compiled.

Kernels are serial and release the GIL, because Dask supplies the parallelism. They are cached on
disk, so only the first run compiles. The cache does not notice a change to a function in another
file: delete `__pycache__` after editing one that other files' kernels call.

Compiling takes seconds, so it is announced once, unless `LOOKALIKE_QUIET_COMPILING` is set.
"""

import logging
import mmap
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model leaves out the test for division by zero, which would stop vectorisation.
_OPTIONS: dict[str, Any] = {"nogil": True, "cache": True, "error_model": "numpy"}


class _CompilationNotice(event.Listener):
    """Logs when the first of our kernels is compiled. Loading one from the cache is no event."""

    def __init__(self) -> None:
        # Forked processes share this byte, so a run's local workers do not each repeat the notice.
        # Threads need no lock here, because Numba compiles one function at a time.
        self._logged = mmap.mmap(-1, 1)

    def on_start(self, event: Any) -> None:
        module = event.data["dispatcher"].py_func.__module__ or ""
        if not module.startswith("lookalike.") or os.environ.get("LOOKALIKE_QUIET_COMPILING"):
            return
        if not self._logged[0]:
            self._logged[0] = True
            logging.getLogger("lookalike").warning(
                "Compiling routines for this processor, which can take a minute. They are saved, "
                "so later runs start at once."
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())


def kernel(function: Function) -> Function:
    """Compile a loop, keeping floating-point operations in the order written."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def summing_kernel(function: Function) -> Function:
    """Compile a loop whose floating-point sums may be reordered, so that they vectorise."""
    return cast(Function, numba.njit(**_OPTIONS, fastmath={"reassoc", "contract", "nsz"})(function))


def inlined(function: Function) -> Function:
    """Compile a function that is inlined into each kernel that calls it."""
    return cast(Function, numba.njit(**_OPTIONS, inline="always")(function))
