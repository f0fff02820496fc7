"""Vision transformers on ONNX Runtime: converting one, and giving it pictures."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...core.arrays import Bytes, Floats
from ...core.pixels import Pixels
from .cache import cached
from .checkpoint import Checkpoint
from .graph import CONVERSION, MODEL_FILE, Graph, Linear
from .model_files import ModelFiles
from .runtime import Session, accelerators
from .transformer import Encoder


class Patches(NamedTuple):
    """How a picture is scaled and cut into a model's patches."""

    side: int
    patch: int
    processor: Mapping[str, Any]
    """The settings of the model's image processor, with their defaults filled in."""

    @property
    def grid(self) -> int:
        """How many patches go down, and across. Pixels that are left over are not seen."""
        return self.side // self.patch

    def cut(self, pixels: Pixels) -> Bytes:
        """Return a row of pixels for each patch. Pillow scales them, as in `transformers`."""
        side, grid, patch = self.side, self.grid, self.patch
        scaled = Image.fromarray(pixels.rgb).resize((side, side), self.processor["resample"])
        seen = np.asarray(scaled)[: grid * patch, : grid * patch]
        return seen.reshape(grid, patch, grid, -1).swapaxes(1, 2).reshape(grid * grid, -1)

    def new_graph(self, folder: Path) -> Graph:
        """Begin a model whose input is what `cut` returns."""
        return Graph(folder, np.uint8, [self.grid**2, 3 * self.patch**2])

    def embed(
        self, encoder: Encoder, weights: Checkpoint, name: str, positions: Floats, leading: int = 0
    ) -> str:
        """Add the operators that take patches to tokens, by the convolution called `name`.

        `positions` has a row for each token. The first `leading` tokens stand for no patch.
        """
        graph, settings = encoder.graph, self.processor
        kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0).reshape(-1, encoder.width)
        scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
        normalized = settings.get("do_normalize", True)
        mean, deviation = (
            np.resize(settings[key] if normalized else otherwise, len(kernel)).astype(np.float32)
            for key, otherwise in (("image_mean", 0), ("image_std", 1))
        )
        kernel, bias = Linear(kernel, weights[f"{name}.bias"]).after(
            np.float32(scale) / deviation, -mean / deviation
        )
        tokens = graph.op("MatMul", graph.floats(graph.input), encoder.in_basis(kernel))
        if leading:
            tokens = graph.op("Pad", tokens, [0, leading, 0, 0, 0, 0])
        offsets = np.vstack([positions[:leading], positions[leading:] + bias])
        return graph.op("Add", tokens, encoder.in_basis(offsets))


class VisionNetwork:
    """A converted model. It runs in float32 on a GPU, and in 8 bits on a CPU unless `float32`.

    `write(folder, eight_bit)` converts it, if the cache does not have it yet.
    """

    def __init__(
        self,
        files: ModelFiles,
        patches: Patches,
        write: Callable[[Path, bool], None],
        float32: bool,
    ) -> None:
        def converted(eight_bit: bool) -> Path:
            key = CONVERSION, files.revision, patches.side
            name = "pictures-8-bit" if eight_bit else "pictures-float32"
            return cached(name, key, lambda folder: write(folder, eight_bit)) / MODEL_FILE

        self._patches = patches
        providers = accelerators()
        session = Session(converted(False), providers) if providers or float32 else None
        if session is None or (session.on_cpu and not float32):
            session = Session(converted(True))
        self._session = session

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        """Return a unit vector for each of one or more pictures."""
        return self._session.embed(pictures, self._patches.cut)
