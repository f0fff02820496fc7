"""Running ONNX models. ONNX Runtime is imported when the first one loads."""

import logging
import os
import platform
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np

from ...core.arrays import Array, Floats
from ...core.chunks import chunks
from ...core.errors import unknown
from ...core.threads import in_parallel
from .cache import cached
from .graph import CONVERSION, MODEL_FILE, Graph, Linear

log = logging.getLogger("lookalike")

Item = TypeVar("Item")

PROVIDER_VARIABLE = "LOOKALIKE_ONNX_PROVIDER"
CPU = "CPUExecutionProvider"
_GPUS = [f"{name}ExecutionProvider" for name in ("CUDA", "MIGraphX", "ROCM", "Dml")]
_GPU_BATCH = 16


def accelerators() -> list[str]:
    """The execution providers to try before the CPU: the one asked for, or else any GPU's."""
    available = _runtime().get_available_providers()
    if not (asked := os.environ.get(PROVIDER_VARIABLE)):
        return [provider for provider in _GPUS if provider in available]
    names = {name.removesuffix("ExecutionProvider").lower(): name for name in available}
    if not (provider := names.get(asked.removesuffix("ExecutionProvider").lower())):
        raise unknown(PROVIDER_VARIABLE, asked, names)
    return [] if provider == CPU else [provider]


class Session:
    """A loaded model, which any number of threads can run at once, each on its own core.

    With `mapped`, weights stay in their file. That loads at once and shares them among processes,
    but runs somewhat slower than weights that have been rearranged for the CPU.
    """

    def __init__(self, path: Path, providers: Sequence[str] = (), *, mapped: bool = False) -> None:
        self._session = _open(path, providers, {"disable_prepacking": str(int(mapped))})
        self.on_cpu: bool = self._session.get_providers()[0] == CPU
        if providers and self.on_cpu:
            log.warning(f"{providers[0]} did not start, so the network runs on the CPU.")
        self.inputs, self.outputs = self._session.get_inputs(), self._session.get_outputs()
        # DirectML runs one call at a time, and no GPU gains from more.
        self._turn = nullcontext() if self.on_cpu else threading.Lock()

    def run(self, batch: Array, output: str | None = None) -> Array:
        """Feed the model's one input, and return its first output or the one named."""
        with self._turn:
            feed = {self.inputs[0].name: batch}
            return self._session.run([output or self.outputs[0].name], feed)[0]

    def embed(
        self,
        items: Sequence[Item],
        prepare: Callable[[Item], Array],
        run: Callable[[Array], Array] | None = None,
    ) -> Floats:
        """Return a unit vector for each of one or more items. `run` stands in for `self.run`.

        A CPU takes one item at a time, which is as fast as a batch, and keeps one picture's range
        from deciding how another is rounded to 8 bits.
        """

        def vectors(batch: list[Item]) -> Array:
            return (run or self.run)(np.stack([prepare(item) for item in batch]))

        # Workers run one thread per core already.
        alone = threading.current_thread() is threading.main_thread()
        batches = chunks(items, 1 if self.on_cpu else _GPU_BATCH)
        found = np.concatenate(list((in_parallel if alone else map)(vectors, batches)), dtype="f4")
        return found / np.linalg.norm(found, axis=1, keepdims=True).clip(1e-12)


def packed_for_cpu(name: str, key: object, write: Callable[[Path], None]) -> Path:
    """Return the model that `write` makes, cached with its weights laid out for this CPU.

    A session maps those weights and makes no copy, so that a machine's processes share them.
    """

    def pack(folder: Path) -> None:
        settings = {
            "optimized_model_external_initializers_file_name": "packed.bin",
            "save_external_prepacked_constant_initializers": "1",
        }
        with TemporaryDirectory(dir=folder) as scratch:
            write(Path(scratch))
            _open(Path(scratch, MODEL_FILE), [], settings, save_as=folder / MODEL_FILE)

    machine = _runtime().__version__, platform.machine(), bytes_saturate()
    return cached(name, (key, machine), pack) / MODEL_FILE


@cache
def bytes_saturate() -> bool:
    """Whether this CPU gets products of unsigned and signed bytes wrong.

    Without VNNI, x86 adds each two of them in 16 bits, which cannot hold 2 × 255 × 127.
    """
    ones = np.ones((64, 64), np.float32)

    def write(folder: Path) -> None:
        graph = Graph(folder, np.float32, [len(ones)])
        graph.save(*graph.linear_8_bit(graph.input, Linear(ones, 0 * ones[0])))

    path = cached("probe", CONVERSION, write) / MODEL_FILE
    probe = _runtime().InferenceSession(str(path), _options(), providers=[CPU])
    return not np.allclose(probe.run(None, {probe.get_inputs()[0].name: ones})[0], len(ones))


def _open(
    path: Path, providers: Sequence[str], settings: dict[str, str], save_as: Path | None = None
) -> Any:
    options = _options()
    options.optimized_model_filepath = str(save_as or "")
    # Unsigned weights are exact on every CPU, but would slow down those that need no such help.
    for name, value in (settings | {"x64quantprecision": str(int(bytes_saturate()))}).items():
        options.add_session_config_entry(f"session.{name}", value)
    # On a CPU, this fused operator is several times slower than its two parts.
    disabled = [] if providers else ["SkipLayerNormFusion"]
    return _runtime().InferenceSession(
        str(path), options, providers=[*providers, CPU], disabled_optimizers=disabled
    )


def _options() -> Any:
    options = _runtime().SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Errors are raised, and need not be printed too.
    return options


def _runtime() -> Any:
    # Its official builds would otherwise report their use to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime
