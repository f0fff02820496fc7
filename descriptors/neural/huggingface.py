"""Embeddings from the image models of Hugging Face's `transformers`, on PyTorch."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from ...core.arrays import Floats
from ...core.pixels import Pixels
from ...core.progress import Progress
from .model_files import ModelFiles, explaining, require_extra, resolve_model
from .pretrained import Pretrained, without_long_ends
from .torch_network import TorchNetwork

log = logging.getLogger("lookalike")


@dataclass(frozen=True)
class HuggingFaceModel(Pretrained):
    """The embedding of a Hugging Face image encoder, by name or folder (extra: neural).

    Pictures are prepared by the model's own processor. The vector is its projection if it has one,
    or else its pooled output, or its class token where the weights have no pooler, at unit length.
    Only safetensors weights are loaded, and no code that comes with a model is run.
    """

    float32: bool = False
    """Keep full precision where the hardware has the quicker bfloat16."""
    projection: bool = False
    """Set in pinning, if the model is a vision tower with a projection. So an index that was built
    without the projection goes on without it."""

    @property
    def size(self) -> int:
        return self._load(HuggingFaceModel._network).size if self.model else 0

    def pinned(self) -> Self:
        return replace(self, revision="")._pinned_to(self._resolve())

    def preload(self, progress: Progress) -> None:
        with explaining(self.model):
            self._resolve().weights(progress)
        progress.stage(f"Loading {self.model}")
        self._load(HuggingFaceModel._network)

    def _resolve(self) -> ModelFiles:
        require_extra("neural", "huggingface")
        return resolve_model(self.model, self.revision)

    def _embed(self, pictures: Sequence[Pixels]) -> Floats:
        return self._load(HuggingFaceModel._network).embed(list(map(without_long_ends, pictures)))

    def _network(self, files: ModelFiles) -> TorchNetwork:
        projecting = _projecting_class(files)
        if projecting and not self.projection:
            log.warning(
                f"{self.model} is used without its projection. To have it, run `lookalike reindex "
                "--rebuild`, or outside an index add :projection=true."
            )
        return TorchNetwork(files, self.float32, projecting if self.projection else None)

    def _pinned_to(self, files: ModelFiles) -> Self:
        pinned = super()._pinned_to(files)
        if self.revision == files.revision:
            return pinned
        return replace(pinned, projection=bool(_projecting_class(files)))


def _projecting_class(files: ModelFiles) -> str | None:
    with explaining(files.source):
        classes = files.settings("config.json").get("architectures") or []
        return next((name for name in classes if name.endswith("VisionModelWithProjection")), None)
