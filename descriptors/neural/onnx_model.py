"""Embeddings from a user's own ONNX model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from ...core.arrays import Array, Floats
from ...core.errors import LookalikeError, UsageError, require_range, unknown
from ...core.pixels import Pixels
from ...core.progress import Progress
from .model_files import ModelFiles, hash_files, local_path, require_extra
from .pretrained import Pretrained
from .runtime import Session, accelerators

_INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}
_POOLED_OUTPUTS = ("image_embeds", "pooler_output")
_USUAL_SIDE = 224


@dataclass(frozen=True)
class OnnxModel(Pretrained):
    """The embedding of your own image model, from an ONNX file (extra: meaning).

    The model takes one batch of pictures, with its 1 or 3 channels first or last. A map of
    features that it returns is averaged, and tokens are pooled as `pool` says.
    """

    side: int = 0
    """What pictures are scaled to, where the model leaves that open. By default 224."""
    crop: bool = False
    """Fill the input with the middle of the picture, and do not squeeze the whole into it."""
    mean: str = "0.485/0.456/0.406"
    std: str = "0.229/0.224/0.225"
    """Values from 0 to 1 become (value - mean) / std, unless the model takes bytes."""
    output: str = ""
    """By default `image_embeds` or `pooler_output`, or else the first."""
    pool: Literal["first", "mean"] = "first"

    def __post_init__(self) -> None:
        require_range("The side of onnx", self.side, 0, 4096)
        _per_channel("mean", self.mean)
        if not _per_channel("std", self.std).all():
            raise UsageError("The std of onnx must not be 0.")

    @property
    def size(self) -> int:
        return self._load(_Network).size if self.model else 0

    def preload(self, progress: Progress) -> None:
        progress.stage(f"Loading {self.model}")
        self._load(_Network)

    def _resolve(self) -> ModelFiles:
        require_extra("meaning", "onnx")
        if not self.model:
            raise UsageError("Name the model's file, as in onnx:model=encoder.onnx.")
        path = local_path(self.model).absolute()
        if not path.is_file():
            raise LookalikeError(f"There is no model file {path}.")
        # A link is kept, since weights in other files are looked for beside it.
        path = path.parent.resolve() / path.name
        return ModelFiles(str(path), hash_files(path, _with_weights(path), self.revision))

    def _embed(self, pictures: Sequence[Pixels]) -> Floats:
        return self._load(_Network).embed(pictures)


class _Network:
    """A loaded model, with what its input and outputs say about how to run it."""

    def __init__(self, options: OnnxModel, files: ModelFiles) -> None:
        self._options = options
        self._session = session = Session(Path(files.source), accelerators())
        if len(session.inputs) != 1 or len(session.inputs[0].shape) != 4:
            taken = ", ".join(f"{each.name} {each.shape}" for each in session.inputs) or "nothing"
            raise ValueError(f"it takes {taken}, and not just a batch of pictures")
        if (kind := session.inputs[0].type) not in _INPUT_TYPES:
            raise ValueError(f"it takes a {kind}, and not floats or bytes")
        self._dtype = _INPUT_TYPES[kind]
        self._batch, *shape = (n if isinstance(n, int) else 0 for n in session.inputs[0].shape)
        self._channels_last = shape[0] not in (1, 3) and shape[2] in (1, 3)
        channels = shape.pop(2 if self._channels_last else 0)
        if channels not in (0, 1, 3):
            raise ValueError(f"it takes {session.inputs[0].shape}, which has not 1 or 3 channels")
        self._grey = channels == 1
        if options.side and any(n not in (0, options.side) for n in shape):
            raise UsageError(f"{options.model} takes {shape[1]}×{shape[0]} pixels. Leave out side.")
        rows, columns = (n or options.side or _USUAL_SIDE for n in shape)
        self._scaled_size = columns, rows
        self._mean, self._std = _per_channel("mean", options.mean), _per_channel("std", options.std)
        if self._grey:
            self._mean, self._std = self._mean.mean(), self._std.mean()
        names = [each.name for each in session.outputs]
        if options.output and options.output not in names:
            raise unknown(f"output of {options.model}", options.output, names)
        self._output = options.output or next((n for n in _POOLED_OUTPUTS if n in names), names[0])
        self.size = self.embed([Pixels(np.full((8, 8, 3), 128, np.uint8))]).shape[1]

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        return self._session.embed(pictures, self._prepare, self._run)

    def _prepare(self, pixels: Pixels) -> Array:
        image = Image.fromarray(pixels.grey if self._grey else pixels.rgb)
        scale = ImageOps.fit if self._options.crop else Image.Image.resize
        values = np.atleast_3d(
            np.asarray(scale(image, self._scaled_size, Image.Resampling.BICUBIC))
        )
        if self._dtype is not np.uint8:
            values = (values / np.float32(255) - self._mean) / self._std
        return (values if self._channels_last else values.transpose(2, 0, 1)).astype(self._dtype)

    def _run(self, batch: Array) -> Array:
        """Run a batch. A model that was exported for one size of batch gets it filled up."""
        size, vectors = self._batch or len(batch), []
        for start in range(0, len(batch), size):
            full = np.resize(batch[start : start + size], (size, *batch.shape[1:]))
            output = np.asarray(self._session.run(full, self._output), np.float32)
            if not (2 <= output.ndim <= 4 and len(output) == size):
                raise ValueError(
                    f"its {self._output} is not a vector, tokens or a map for each picture"
                )
            vectors.append(self._pooled(output))
        return np.concatenate(vectors)[: len(batch)]

    def _pooled(self, output: Floats) -> Floats:
        if math.prod(output.shape[2:]) == 1:
            return output.reshape(output.shape[:2])
        if output.ndim == 4:
            return output.mean((1, 2) if self._channels_last else (2, 3))
        return output[:, 0] if self._options.pool == "first" else output.mean(1)


def _per_channel(option: str, text: str) -> Floats:
    try:
        values = np.array([float(part) for part in text.split("/")], np.float32)
    except ValueError:
        values = np.empty(0, np.float32)
    if len(values) not in (1, 3) or not np.isfinite(values).all():
        raise UsageError(
            f"The {option} of onnx must be a number or three, as in 0.5/0.4/0.3, not {text!r}."
        )
    return values


def _with_weights(path: Path) -> list[Path]:
    """Return a model's file, and any others that it keeps its weights in."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        tensors = onnx.load(path, "protobuf", load_external_data=False).graph.initializer
    except DecodeError:
        raise LookalikeError(f"{path} is not an ONNX model.") from None
    names = {e.value for tensor in tensors for e in tensor.external_data if e.key == "location"}
    others = [path.parent / name for name in sorted(names)]
    for other in others:
        if not other.is_file():
            raise LookalikeError(
                f"The model {path} keeps its weights in {other}, which is missing."
            )
    return [path, *others]
