"""Embeddings from the image models of Hugging Face's `transformers`.

PyTorch is imported when a model first runs, so these classes can be listed without it.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from PIL import Image

from ...core.arrays import Array, Floats
from ...core.distances import Values
from ...core.errors import LookalikeError, UsageError, require_range
from ...core.pixels import Pixels
from ..base import Descriptor

# On a CPU, larger batches only push the activations out of the cache.
_CPU_BATCH, _GPU_BATCH = 8, 64
# Models enlarge the shorter side, so a sliver of a picture would take gigabytes.
_WIDEST_RATIO = 8
# A colon separates a spec's options, and a Windows path has one.
_COLON = "%3A"

_networks: dict[tuple[str, str, bool], "_Network"] = {}
_loading = threading.Lock()


@dataclass(frozen=True)
class HuggingFaceModel(Descriptor):
    """The embedding of any Hugging Face image model, by name or folder (extra: neural).

    Pictures are prepared by the model's own processor. The vector is its pooled output, or its
    class token where the weights have no pooler, at unit length. Only safetensors weights are
    loaded, and no code that comes with a model is run.
    """

    values: ClassVar[Values] = "unit"
    distances: ClassVar[tuple[str, ...]] = ("cosine",)
    neural: ClassVar[bool] = True

    model: str = ""
    revision: str = ""
    """A branch, tag or commit. A folder's is a hash of its files."""
    float32: bool = False
    """Keep full precision where the hardware has the quicker bfloat16."""

    @property
    def size(self) -> int:
        return self._network().size if self.model else 0

    def pinned(self) -> Self:
        source, revision = _resolve(self.model, self.revision)
        return replace(self, model=source.replace(":", _COLON), revision=revision)

    def describe(self, pixels: Pixels) -> Array:
        return self.describe_many([pixels])[0]

    def describe_many(self, pictures: Sequence[Pixels]) -> Floats:
        return self._network().embed(pictures)

    def _network(self) -> "_Network":
        asked = self.model, self.revision, self.float32
        with _loading:
            if asked not in _networks:
                resolved = *_resolve(self.model, self.revision), self.float32
                with _explaining(self.model):
                    _networks[resolved] = _networks.get(resolved) or _Network(*resolved)
                _networks[asked] = _networks[resolved]
            return _networks[asked]


@dataclass(frozen=True)
class DINOv2(HuggingFaceModel):
    """What a picture shows, as the self-supervised transformer DINOv2 sees it (extra: neural).

    The whole picture is scaled to `side` × `side` pixels, with no crop. The vector is the class
    token plus the mean of the patch tokens, each at unit length (Oquab et al., 2023).

    Choose it where meaning matters more than speed. For the class token of a centre crop, as
    `transformers` gives it, use `huggingface:model=facebook/dinov2-small`.
    """

    model: str = "facebook/dinov2-small"
    side: int = 196

    def __post_init__(self) -> None:
        require_range("The side of dinov2", self.side, 28, 1022)

    @property
    def size(self) -> int:
        return 384 if self.model == DINOv2.model else super().size

    def describe_many(self, pictures: Sequence[Pixels]) -> Floats:
        return self._network().embed(pictures, self.side)

    def _network(self) -> "_Network":
        network = super()._network()
        if not network.kind.startswith("dinov2"):
            raise UsageError(f"{self.model} is not a DINOv2. Use huggingface:model={self.model}.")
        return network


def _resolve(model: str, revision: str) -> tuple[str, str]:
    """Return a name and a commit, or an absolute folder and the hash of its files."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise LookalikeError(
            "Neural descriptors need PyTorch and transformers. Install them by running "
            '`pip install ".[neural]"` in the Lookalike checkout.'
        )
    if not model:
        raise UsageError("Name a model or its folder, as in huggingface:model=microsoft/resnet-50.")
    folder = Path(model.replace(_COLON, ":")).expanduser()
    with _explaining(model):
        if folder.is_dir():
            digest = _hash_files(folder)
            if revision not in ("", digest):
                raise LookalikeError(
                    f"The model in {folder} has changed since revision {revision}. Restore it, "
                    "or run `lookalike reindex --rebuild`."
                )
            return str(folder.resolve()), digest
        if folder.is_absolute() or model.startswith("."):
            raise LookalikeError(f"There is no model folder {folder}.")
        hub = import_module("huggingface_hub")
        # The cache keeps each file under snapshots/COMMIT, and also answers when offline.
        config = hub.hf_hub_download(model, "config.json", revision=revision or None)
        return model, Path(config).parent.name


def _hash_files(folder: Path) -> str:
    if not (weights := sorted(folder.glob("*.safetensors"))):
        raise LookalikeError(
            f"The folder {folder} has no .safetensors weights. Other formats can run code, and "
            "are not loaded."
        )
    digest = hashlib.sha256()
    for path in [*weights, *sorted(folder.glob("*config.json"))]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:20]


@contextmanager
def _explaining(model: str) -> Iterator[None]:
    try:
        yield
    except LookalikeError:
        raise
    except Exception as error:  # The hub, the loaders and the models share no base class.
        cause = " ".join(str(error).split())[:400].rstrip(".") or type(error).__name__
        raise LookalikeError(f"Cannot use {model} as an image model: {cause}.") from error


class _Network:
    """A loaded model, which any number of threads can run at once."""

    def __init__(self, source: str, revision: str, float32: bool) -> None:
        self._torch = torch = import_module("torch")
        transformers = import_module("transformers")
        self._threads = torch.get_num_threads()
        self._device, quickest = _hardware(torch)
        self._dtype = torch.float32 if float32 else quickest
        origin = {"revision": revision, "trust_remote_code": False}
        with _quiet(transformers.logging):
            # Pillow's resampling, so that vectors do not depend on whether torchvision is there.
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                source, backend="pil", **origin
            )
            model, report = transformers.AutoModel.from_pretrained(
                source, use_safetensors=True, dtype=self._dtype, output_loading_info=True, **origin
            )
        # Missing weights are filled at random. A classifier's checkpoint often lacks the pooler.
        missing = sorted(report["missing_keys"])
        if essential := [key for key in missing if "pooler" not in key]:
            raise ValueError(f"its weights lack {essential[0]}")
        self._has_pooler = not missing
        self.kind: str = model.config.model_type
        model = model.to(self._device).eval()
        self._forward = getattr(model, "get_image_features", model)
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
                for shape in {each.shape for each in inputs.values()}:
                    rows = [row for row, each in inputs.items() if each.shape == shape]
                    vectors[rows] = self._run([inputs[row] for row in rows], pool)
        return vectors

    def _prepare(self, pixels: Pixels, side: int | None) -> Array:
        longest = _WIDEST_RATIO * min(pixels.shape)
        top, left = (max(side - longest, 0) // 2 for side in pixels.shape)
        middle = Image.fromarray(pixels.rgb[top : top + longest, left : left + longest])
        whole = {"size": {"height": side, "width": side}, "do_center_crop": False} if side else {}
        return np.asarray(self._processor(images=middle, **whole)["pixel_values"][0])

    def _run(self, inputs: list[Array], pool: Callable[[Any], Any]) -> Floats:
        torch = self._torch
        with torch.inference_mode():
            batch = torch.from_numpy(np.stack(inputs)).to(self._device, self._dtype)
            pooled = pool(self._forward(pixel_values=batch))
            return torch.nn.functional.normalize(pooled.flatten(1).float()).cpu().numpy()

    def _pool(self, output: Any) -> Any:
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
