"""SigLIP 2 (Tschannen et al., 2025), whose two towers put pictures and texts in one space."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from ...core.arrays import Floats
from ...core.errors import UsageError
from ...core.pixels import Pixels
from ...core.progress import Progress
from .cache import cached
from .checkpoint import Checkpoint
from .graph import CONVERSION, MODEL_FILE, Graph
from .model_files import ModelFiles, explaining, require_extra, resolve_model
from .pretrained import Pretrained
from .runtime import Session
from .tokenizer import Tokenizer, write_tokenizer
from .transformer import Encoder, Layer, read_linear, read_norm
from .vision import Patches, VisionNetwork

_TOKENIZER = "tokenizer.json"
_TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"
_MOST_CHARACTERS_A_TOKEN = 32

# A model's files leave out the settings that have these values.
_TOWER_DEFAULTS = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
    "image_size": 224,
    "patch_size": 16,
    "max_position_embeddings": 64,
}
_PROCESSOR_DEFAULTS = {"resample": Image.Resampling.BICUBIC, "image_mean": 0.5, "image_std": 0.5}


@dataclass(frozen=True)
class Meaning(Pretrained):
    """What a picture shows, in a space that words share, by SigLIP 2 (extra: meaning).

    The whole picture is scaled to the model's square, and text is read in lower case. `model` may
    be any SigLIP 2 of fixed resolution (Tschannen et al., 2025).

    Choose it to search by words, or to find the same kind of thing.
    """

    understands_text: ClassVar[bool] = True

    model: str = "google/siglip2-base-patch16-224"
    float32: bool = False
    """Keep full precision for pictures, where 8 bits would be quicker. Text always has it."""

    @property
    def size(self) -> int:
        if self.model == Meaning.model:
            return 768
        return self._load(Meaning._config)["vision"]["hidden_size"]

    def preload(self, progress: Progress) -> None:
        config, files = self._load(Meaning._config), self._resolve()
        with explaining(self.model):
            files.path(_TOKENIZER, progress)
            files.weights(progress)
            progress.stage(f"Loading {self.model}")
            _converted_text_tower(files, config["text"])
        self._load(Meaning._pictures)

    def describe_texts(self, texts: Sequence[str]) -> Floats:
        if isinstance(texts, str):
            raise UsageError("Give a list of texts, not one string.")
        if not all(text.strip() for text in texts):
            raise UsageError("The text is empty. Say in a few words what the picture shows.")
        if not len(texts):
            return np.empty((0, self.size), np.float32)
        with explaining(self.model):
            return self._load(Meaning._texts).embed(texts)

    def _resolve(self) -> ModelFiles:
        require_extra("meaning", "meaning")
        return resolve_model(self.model, self.revision, also_hashed=[_TOKENIZER])

    def _embed(self, pictures: Sequence[Pixels]) -> Floats:
        return self._load(Meaning._pictures).embed(pictures)

    def _config(self, files: ModelFiles) -> dict[str, dict[str, Any]]:
        config = files.settings("config.json")
        if config.get("model_type") != "siglip":
            raise UsageError(
                f"{self.model} is not a SigLIP 2 of fixed resolution. For its pictures alone, use "
                f"huggingface:model={self.model}."
            )
        return {t: _TOWER_DEFAULTS | config.get(f"{t}_config", {}) for t in ("vision", "text")}

    def _pictures(self, files: ModelFiles) -> VisionNetwork:
        config = self._config(files)["vision"]
        side, processor = config["image_size"], _PROCESSOR_DEFAULTS | files.processor()
        patches = Patches(side, config["patch_size"], processor)
        write = partial(_write_vision_tower, files, config, patches)
        proven = self.model == Meaning.model
        return VisionNetwork(files, patches, write, float32=self.float32, proven=proven)

    def _texts(self, files: ModelFiles) -> "_TextNetwork":
        return _TextNetwork(files, self._config(files)["text"])


class _TextNetwork:
    """The text tower. Its table of tokens, half of the model, stays on disk."""

    def __init__(self, files: ModelFiles, config: Mapping[str, Any]) -> None:
        folder = _converted_text_tower(files, config)
        self._length = config["max_position_embeddings"]
        self._tokenizer = Tokenizer(folder)
        self._weights = Checkpoint(files.weights())
        self._session = Session(folder / MODEL_FILE, mapped=True)

    def embed(self, texts: Sequence[str]) -> Floats:
        padded = [self._padded_tokens(text) for text in texts]
        return self._session.embed(padded, partial(self._weights.rows, _TOKEN_TABLE))

    def _padded_tokens(self, text: str) -> list[int]:
        words = text.strip().lower()
        if len(words) <= _MOST_CHARACTERS_A_TOKEN * self._length:
            try:
                tokens = self._tokenizer.encode(words)
            except UnicodeEncodeError:
                raise UsageError(f"The text {text!a} is not valid Unicode.") from None
            if len(tokens) <= self._length:
                return tokens + [self._tokenizer.padding] * (self._length - len(tokens))
        raise UsageError(
            f"The text {shorten(text[:200], 40, placeholder='…')!r} is too long. The model reads "
            f"{self._length - 1} tokens, which is at most as many words."
        )


def _converted_text_tower(files: ModelFiles, config: Mapping[str, Any]) -> Path:
    def write(folder: Path) -> None:
        write_tokenizer(files.path(_TOKENIZER), folder)
        weights, length = Checkpoint(files.weights()), config["max_position_embeddings"]
        graph = Graph(folder, np.float32, [length, config["hidden_size"]])
        positions = weights["text_model.embeddings.position_embedding.weight"]
        tokens = _encoder(graph, config, length).encode(
            graph.op("Add", graph.input, positions),
            _layers(weights, "text_model", config),
            read_norm(weights, "text_model.final_layer_norm"),
        )
        last = graph.op("Gather", tokens, length - 1, axis=1)
        graph.save(graph.linear(last, read_linear(weights, "text_model.head")))

    return cached("texts", (CONVERSION, files.revision), write)


def _write_vision_tower(
    files: ModelFiles, config: Mapping[str, Any], patches: Patches, folder: Path, eight_bit: bool
) -> None:
    weights = Checkpoint(files.weights())
    positions = weights["vision_model.embeddings.position_embedding.weight"]
    graph = patches.new_graph(folder)
    encoder = _encoder(graph, config, len(positions), eight_bit)
    tokens = encoder.encode(
        patches.embed(encoder, weights, "vision_model.embeddings.patch_embedding", positions),
        _layers(weights, "vision_model", config),
        read_norm(weights, "vision_model.post_layernorm"),
    )
    graph.save(_attention_pooling(encoder, weights, tokens))


def _attention_pooling(encoder: Encoder, weights: Checkpoint, tokens: str) -> str:
    """Pool tokens by their attention to one learned query, and apply an MLP.

    The query is fixed, so it is folded into the keys' weights. Averaging tokens before mapping
    them to values then leaves no large product at all.
    """
    graph, heads, width, at = encoder.graph, encoder.heads, encoder.width, "vision_model.head"
    op, depth = graph.op, width // heads
    to_query, to_key, to_value = weights[f"{at}.attention.in_proj_weight"].reshape(
        3, heads, depth, -1
    )
    query_bias, _, value_bias = weights[f"{at}.attention.in_proj_bias"].reshape(3, heads, depth)
    query = (to_query @ weights[f"{at}.probe"].ravel() + query_bias) * depth**-0.5
    scores = op("MatMul", tokens, np.einsum("hd,hdw->wh", query, to_key))
    means = op("MatMul", op("Softmax", op("Transpose", scores, perm=[0, 2, 1])), tokens)
    values = op("MatMul", op("Unsqueeze", means, [2]), to_value.swapaxes(1, 2))
    projection = read_linear(weights, f"{at}.attention.out_proj")
    joined = op("Add", op("Reshape", values, [-1, width]), value_bias.ravel())
    pooled = graph.linear(joined, projection)
    normal = encoder.normalize(pooled, read_norm(weights, f"{at}.layernorm"))
    wide = encoder.gelu(graph.linear(normal, read_linear(weights, f"{at}.mlp.fc1")))
    return op("Add", pooled, graph.linear(wide, read_linear(weights, f"{at}.mlp.fc2")))


def _encoder(
    graph: Graph, config: Mapping[str, Any], tokens: int, eight_bit: bool = False
) -> Encoder:
    keys = "hidden_size", "num_attention_heads", "layer_norm_eps", "hidden_act"
    width, heads, epsilon, activation = (config[key] for key in keys)
    return Encoder(graph, tokens, width, heads, epsilon, activation, eight_bit, fine=True)


def _layers(weights: Checkpoint, tower: str, config: Mapping[str, Any]) -> Iterator[Layer]:
    for number in range(config["num_hidden_layers"]):
        at = f"{tower}.encoder.layers.{number}"
        yield Layer(
            read_norm(weights, f"{at}.layer_norm1"),
            read_linear(weights, f"{at}.self_attn.q_proj"),
            read_linear(weights, f"{at}.self_attn.k_proj"),
            read_linear(weights, f"{at}.self_attn.v_proj"),
            read_linear(weights, f"{at}.self_attn.out_proj"),
            read_norm(weights, f"{at}.layer_norm2"),
            read_linear(weights, f"{at}.mlp.fc1"),
            read_linear(weights, f"{at}.mlp.fc2"),
        )
