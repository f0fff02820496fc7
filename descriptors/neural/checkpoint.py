"""Reading safetensors weights, a tensor or a few rows at a time."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats

# NumPy has no bfloat16, which is the upper half of a float32.
_STORED_AS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class _Tensor(NamedTuple):
    path: Path
    offset: int
    dtype: str
    shape: list[int]


class Checkpoint:
    """The tensors of some safetensors files, as float32.

    The files are read and not mapped, so that only the tensors in use take memory.
    """

    def __init__(self, paths: Iterable[Path], prefix: str = "") -> None:
        """List the tensors. Names that begin with `prefix` are known without it."""
        self._tensors: dict[str, _Tensor] = {}
        for path in paths:
            self._tensors |= {name.removeprefix(prefix): t for name, t in _header(path).items()}

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> Floats:
        tensor = self._find(name)
        return _read(tensor, 0, math.prod(tensor.shape)).reshape(tensor.shape)

    def rows(self, name: str, numbers: Sequence[int]) -> Floats:
        """Return some rows of a matrix."""
        tensor = self._find(name)
        height, width = tensor.shape
        if max(numbers) >= height:
            raise ValueError(f"its {name} has no row {max(numbers)}")
        found = {number: _read(tensor, number * width, width) for number in set(numbers)}
        return np.stack([found[number] for number in numbers])

    def _find(self, name: str) -> _Tensor:
        if name not in self._tensors:
            raise ValueError(f"its weights lack {name}")
        return self._tensors[name]


def _header(path: Path) -> dict[str, _Tensor]:
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if not 0 < length <= size - 8:
            raise ValueError(f"{path} is not a safetensors file")
        entries = json.loads(file.read(length))
    entries.pop("__metadata__", None)
    start = 8 + length
    if any(start + entry["data_offsets"][1] > size for entry in entries.values()):
        raise ValueError(f"{path} is cut short")
    return {
        name: _Tensor(path, start + entry["data_offsets"][0], entry["dtype"], entry["shape"])
        for name, entry in entries.items()
    }


def _read(tensor: _Tensor, first: int, count: int) -> Floats:
    if tensor.dtype not in _STORED_AS:
        raise ValueError(f"its weights are {tensor.dtype}, not one of {', '.join(_STORED_AS)}")
    dtype = np.dtype(_STORED_AS[tensor.dtype])
    values = np.fromfile(tensor.path, dtype, count, offset=tensor.offset + first * dtype.itemsize)
    if tensor.dtype == "BF16":
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32, copy=False)
