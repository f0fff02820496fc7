"""Embeddings from the image models of Hugging Face's `transformers`.

PyTorch is imported when a model first runs, so these classes can be listed without it.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from ...core.arrays import Array, Floats
from ...core.distances import Values
from ...core.errors import UsageError, require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from .model_files import COLON, explaining, resolve_model
from .network import Network

_networks: dict[tuple[str, str, bool], Network] = {}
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
        source, revision = resolve_model(self.model, self.revision)
        return replace(self, model=source.replace(":", COLON), revision=revision)

    def describe(self, pixels: Pixels) -> Array:
        return self.describe_many([pixels])[0]

    def describe_many(self, pictures: Sequence[Pixels]) -> Floats:
        return self._network().embed(pictures)

    def _network(self) -> Network:
        asked = self.model, self.revision, self.float32
        with _loading:
            if asked not in _networks:
                resolved = *resolve_model(self.model, self.revision), self.float32
                with explaining(self.model):
                    _networks[resolved] = _networks.get(resolved) or Network(*resolved)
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

    def _network(self) -> Network:
        network = super()._network()
        if not network.kind.startswith("dinov2"):
            raise UsageError(f"{self.model} is not a DINOv2. Use huggingface:model={self.model}.")
        return network
