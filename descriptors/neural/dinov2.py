"""DINOv2 (Oquab et al., 2023), with or without registers."""

import math
import os
import platform
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...core.arrays import Floats
from ...core.errors import UsageError, require_range
from ...core.pixels import Pixels
from ...core.progress import Progress
from .checkpoint import Checkpoint
from .model_files import ModelFiles, explaining, has_extra, require_extra, resolve_model
from .pretrained import Pretrained, without_long_ends
from .runtime import PROVIDER_VARIABLE, accelerators
from .torch_network import TorchNetwork
from .transformer import SWIGLU, Encoder, Layer, read_linear, read_norm
from .vision import Patches, VisionNetwork

_WITH_REGISTERS = "dinov2_with_registers"
# What `BitImageProcessor` uses where a model's files say nothing.
_PROCESSOR_DEFAULTS = {
    "resample": Image.Resampling.BICUBIC,
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}


@dataclass(frozen=True)
class DINOv2(Pretrained):
    """What a picture shows, as the self-supervised transformer DINOv2 sees it (extra: meaning).

    The whole picture is scaled to `side` × `side` pixels, with no crop. The vector is the class
    token plus the mean of the patch tokens, each at unit length (Oquab et al., 2023).

    Choose it to find the same kind of thing, where words are not needed. For the class token of a
    centre crop, as `transformers` gives it, use `huggingface:model=facebook/dinov2-small`.
    """

    model: str = "facebook/dinov2-small"
    float32: bool = False
    """Keep full precision where 8 bits or bfloat16 would be quicker."""
    side: int = 196

    def __post_init__(self) -> None:
        require_range("The side of dinov2", self.side, 28, 1022)

    @property
    def size(self) -> int:
        return 384 if self.model == DINOv2.model else self._load(DINOv2._config)["hidden_size"]

    def preload(self, progress: Progress) -> None:
        self._load(DINOv2._config)
        with explaining(self.model):
            self._resolve().weights(progress)
        progress.stage(f"Loading {self.model}")
        self._load(DINOv2._network)

    def _resolve(self) -> ModelFiles:
        if not has_extra("neural"):
            require_extra("meaning", "dinov2")
        return resolve_model(self.model, self.revision)

    def _embed(self, pictures: Sequence[Pixels]) -> Floats:
        return self._load(DINOv2._network)(list(map(without_long_ends, pictures)))

    def _config(self, files: ModelFiles) -> dict[str, Any]:
        config = files.settings("config.json")
        if config.get("model_type") not in ("dinov2", _WITH_REGISTERS):
            raise UsageError(f"{self.model} is not a DINOv2. Use huggingface:model={self.model}.")
        return config

    def _network(self, files: ModelFiles) -> Callable[[Sequence[Pixels]], Floats]:
        config = self._config(files)
        if not has_extra("meaning") or _only_torch_has_a_gpu():
            return partial(TorchNetwork(files, self.float32).embed, side=self.side)
        processor = _PROCESSOR_DEFAULTS | files.processor()
        patches = Patches(self.side, config["patch_size"], processor)
        write = partial(_write, files, config, patches)
        proven = (self.model, self.side) == (DINOv2.model, DINOv2.side)
        return VisionNetwork(files, patches, write, float32=self.float32, proven=proven).embed


def _only_torch_has_a_gpu() -> bool:
    # Importing PyTorch takes seconds, so it is asked only on a machine that may have a GPU.
    likely = platform.mac_ver()[2] == "arm64" or any(map(shutil.which, ["nvidia-smi", "rocm-smi"]))
    if not (likely and has_extra("neural")) or os.environ.get(PROVIDER_VARIABLE) or accelerators():
        return False
    return import_module("torch").accelerator.is_available()


def _write(
    files: ModelFiles, config: Mapping[str, Any], patches: Patches, folder: Path, eight_bit: bool
) -> None:
    # A classifier's checkpoint has the model's type before each name.
    weights = Checkpoint(files.weights(), prefix=f"{config['model_type']}.")
    positions, leading = _positions(weights, config, patches.grid)
    graph = patches.new_graph(folder)
    encoder = Encoder(
        graph,
        len(positions),
        config["hidden_size"],
        config["num_attention_heads"],
        config["layer_norm_eps"],
        SWIGLU if config.get("use_swiglu_ffn") else config["hidden_act"],
        eight_bit,
        sensitive=("projection", "expansion", "contraction"),
    )
    convolution = "embeddings.patch_embeddings.projection"
    embedded = patches.embed(encoder, weights, convolution, positions, leading)
    tokens = encoder.encode(embedded, _layers(weights, config), read_norm(weights, "layernorm"))
    first_and_rest = np.zeros((2, len(positions)), np.float32)
    first_and_rest[0, 0] = first_and_rest[1, 1:] = 1
    pooled = graph.op("MatMul", first_and_rest, tokens)
    units = graph.op("Div", pooled, graph.op("ReduceL2", pooled, [2]))
    graph.save(graph.op("ReduceSum", units, [1], keepdims=0))


def _positions(weights: Checkpoint, config: Mapping[str, Any], grid: int) -> tuple[Floats, int]:
    """Return what each token starts from, and how many tokens come before the patches."""
    import cv2

    learned = weights["embeddings.position_embeddings"][0]
    leading = weights["embeddings.cls_token"][0] + learned[:1]
    side, size = math.isqrt(len(learned) - 1), (grid, grid)
    planes = np.ascontiguousarray(learned[1:].T).reshape(-1, side, side)
    # PyTorch's bicubic interpolation is Pillow's when it antialiases, and OpenCV's otherwise.
    if config["model_type"] == _WITH_REGISTERS:
        leading = np.vstack([leading, weights["embeddings.register_tokens"][0]])
        scaled = [Image.fromarray(plane).resize(size, Image.Resampling.BICUBIC) for plane in planes]
    else:
        scaled = [cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.vstack([leading, np.reshape(np.array(scaled), (len(planes), -1)).T]), len(leading)


def _layers(weights: Checkpoint, config: Mapping[str, Any]) -> Iterator[Layer]:
    into, out_of = ("weights_in", "weights_out") if config.get("use_swiglu_ffn") else ("fc1", "fc2")
    for number in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{number}"
        gains = [weights[f"{at}.layer_scale{half}.lambda1"] for half in (1, 2)]
        yield Layer(
            read_norm(weights, f"{at}.norm1"),
            read_linear(weights, f"{at}.attention.attention.query"),
            read_linear(weights, f"{at}.attention.attention.key"),
            read_linear(weights, f"{at}.attention.attention.value"),
            read_linear(weights, f"{at}.attention.output.dense").scaled(gains[0]),
            read_norm(weights, f"{at}.norm2"),
            read_linear(weights, f"{at}.mlp.{into}"),
            read_linear(weights, f"{at}.mlp.{out_of}").scaled(gains[1]),
        )
