"""Running an image model of `transformers`. PyTorch is imported when the first one loads."""

import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from PIL import Image

from ...core.arrays import Array, Floats
from ...core.pixels import Pixels
from .model_files import ModelFiles

Inputs = dict[str, Array]
"""What a processor makes of one picture."""

# On a CPU, larger batches only push the activations out of the cache.
_CPU_BATCH, _GPU_BATCH = 8, 64


class TorchNetwork:
    """A loaded model, which any number of threads can run at once."""

    def __init__(self, files: ModelFiles, float32: bool, projecting: str | None = None) -> None:
        """Load it. `projecting` names a class with a projection, which `AutoModel` would lose."""
        self._torch = torch = import_module("torch")
        transformers = import_module("transformers")
        self._threads = torch.get_num_threads()
        self._device, quickest = _hardware(torch)
        self._dtype = torch.float32 if float32 else quickest
        origin = {"revision": files.revision, "trust_remote_code": False}
        with _quiet(transformers.logging):
            # Pillow's resampling, so that vectors do not depend on whether torchvision is there.
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                files.source, backend="pil", **origin
            )
            model, report = getattr(transformers, projecting or "AutoModel").from_pretrained(
                files.source,
                use_safetensors=True,
                dtype=self._dtype,
                output_loading_info=True,
                **origin,
            )
        # Missing weights are filled at random. A classifier's checkpoint often lacks the pooler.
        missing = sorted(report["missing_keys"])
        if essential := [key for key in missing if "pooler" not in key]:
            raise ValueError(f"its weights lack {essential[0]}")
        self._has_pooler = not missing
        model = model.to(self._device).eval()
        self._projected = bool(projecting)
        self._forward = getattr(model, "get_image_features", model.forward)
        # SigLIP 2 NaFlex, for one, also needs each picture's shape and a mask.
        self._taken = {"pixel_values", *inspect.signature(self._forward).parameters}
        noise = Pixels(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))
        first, second = self._run([self._prepare(noise, None)] * 2, self._pool)
        if not first @ second > 0.9999:
            raise ValueError("it gives the same picture different vectors")
        self.size = len(first)

    def embed(self, pictures: Sequence[Pixels], side: int | None = None) -> Floats:
        """Return a unit vector for each picture. With `side`, see it whole and pool every token."""
        pool = self._pool_tokens if side else self._pool
        vectors = np.empty((len(pictures), self.size), np.float32)
        batch = _CPU_BATCH if self._device == "cpu" else _GPU_BATCH
        with self._share_of_cores():
            for start in range(0, len(pictures), batch):
                some = enumerate(pictures[start : start + batch], start)
                inputs = {row: self._prepare(pixels, side) for row, pixels in some}
                # Padding to a common shape would make a vector depend on its batch.
                shapes = {row: each["pixel_values"].shape for row, each in inputs.items()}
                for shape in set(shapes.values()):
                    rows = [row for row in inputs if shapes[row] == shape]
                    vectors[rows] = self._run([inputs[row] for row in rows], pool)
        return vectors

    def _prepare(self, pixels: Pixels, side: int | None) -> Inputs:
        whole = {"size": {"height": side, "width": side}, "do_center_crop": False} if side else {}
        prepared = self._processor(images=Image.fromarray(pixels.rgb), **whole)
        return {name: np.asarray(prepared[name][0]) for name in prepared.keys() & self._taken}

    def _run(self, inputs: list[Inputs], pool: Callable[[Any], Any]) -> Floats:
        torch, batch = self._torch, {}
        with torch.inference_mode():
            for name in inputs[0]:
                stacked = torch.from_numpy(np.stack([each[name] for each in inputs]))
                dtype = self._dtype if stacked.is_floating_point() else None
                batch[name] = stacked.to(self._device, dtype)
            pooled = pool(self._forward(**batch))
            return torch.nn.functional.normalize(pooled.flatten(1).float()).cpu().numpy()

    def _pool(self, output: Any) -> Any:
        if self._projected:
            return output.image_embeds
        if not self._has_pooler:
            return output.last_hidden_state[:, 0]
        if (pooled := output.get("pooler_output")) is not None:
            return pooled
        features = output.last_hidden_state.float()
        return features.mean((2, 3) if features.ndim == 4 else 1)

    def _pool_tokens(self, output: Any) -> Any:
        tokens, unit = output.last_hidden_state.float(), self._torch.nn.functional.normalize
        return unit(tokens[:, 0]) + unit(tokens[:, 1:].mean(1))

    @contextmanager
    def _share_of_cores(self) -> Iterator[None]:
        # Workers run one thread per core already.
        if threading.current_thread() is threading.main_thread():
            yield
            return
        self._torch.get_num_threads()  # A thread's first call would reset the count.
        self._torch.set_num_threads(1)
        try:
            yield
        finally:
            self._torch.set_num_threads(self._threads)


def _hardware(torch: Any) -> tuple[str, Any]:
    """The device, and bfloat16 where it is native: emulated, it is far slower than float32."""
    if torch.cuda.is_available():
        device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    elif torch.backends.mps.is_available():
        device, native = "mps", False
    else:
        features = torch.cpu.get_capabilities()
        device, native = "cpu", features.get("avx512_bf16") or features.get("amx_bf16")
    return device, torch.bfloat16 if native else torch.float32


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Hold back the loader's progress bar, and its report on the classifier that goes unused."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
