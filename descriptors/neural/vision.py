"""Vision transformers on ONNX Runtime: converting one, and giving it pictures."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...core.arrays import Bytes, Floats
from ...core.pixels import Pixels
from .cache import cached
from .checkpoint import Checkpoint
from .graph import CONVERSION, MODEL_FILE, Graph, Linear
from .model_files import ModelFiles
from .runtime import Session, accelerators, packed_for_cpu
from .transformer import Encoder

log = logging.getLogger("lookalike")

_LEAST_COSINE = 0.99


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

    `write(folder, eight_bit)` converts it, if the cache does not have it yet. A model whose 8 bits
    are not `proven` has them compared with float32 first, and does without if they differ.
    """

    def __init__(
        self,
        files: ModelFiles,
        patches: Patches,
        write: Callable[[Path, bool], None],
        *,
        float32: bool,
        proven: bool,
    ) -> None:
        self._patches, self._write = patches, write
        self._key = CONVERSION, files.revision, patches.side
        providers = accelerators()
        session = self._in_float32(providers) if providers or float32 else None
        if session is None or (session.on_cpu and not float32):
            session = self._in_8_bits()
            if not (proven or self._least_cosine(session) >= _LEAST_COSINE):
                log.info(f"{files.source} runs in float32, since 8 bits change its vectors.")
                session = self._in_float32()
        self._session = session

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        """Return a unit vector for each of one or more pictures."""
        return self._session.embed(pictures, self._patches.cut)

    def _in_float32(self, providers: Sequence[str] = ()) -> Session:
        folder = cached("pictures-float32", self._key, lambda folder: self._write(folder, False))
        return Session(folder / MODEL_FILE, providers)

    def _in_8_bits(self) -> Session:
        return Session(
            packed_for_cpu("pictures-8-bit", self._key, lambda to: self._write(to, True))
        )

    def _least_cosine(self, rounded: Session) -> float:
        def compare(folder: Path) -> None:
            pictures, cut = _trial_pictures(), self._patches.cut
            with TemporaryDirectory(dir=folder) as scratch:
                self._write(Path(scratch), False)
                exact = Session(Path(scratch, MODEL_FILE), mapped=True).embed(pictures, cut)
            cosines = (exact * rounded.embed(pictures, cut)).sum(axis=1)
            (folder / "cosine").write_text(str(cosines.min()))

        return float((cached("agreement", self._key, compare) / "cosine").read_text())


def _trial_pictures() -> list[Pixels]:
    """White, and random colours from one plain field to fine grain."""
    random = np.random.default_rng(0)
    colours = [random.integers(256, size=(side, side, 3), dtype=np.uint8) for side in (1, 4, 32)]
    return [Pixels(np.full((1, 1, 3), 255, np.uint8)), *map(Pixels, colours)]
