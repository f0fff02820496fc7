"""The transformer encoder that DINOv2 and both towers of SigLIP share, as ONNX operators.

Rounding to 8 bits suffers from a few channels that are far larger than the rest. So the tokens
are kept in a rotated basis, which spreads those over all channels. The rotation is folded into
the weights, and costs nothing at run time (Ashkboos et al., QuaRot, 2024).
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple, get_args

import numpy as np

from ...core.arrays import Floats
from .checkpoint import Checkpoint
from .graph import Graph, Linear

Part = Literal["attention", "projection", "expansion", "contraction"]
"""The linear maps of a layer, in order: to queries, keys and values; from the heads; into the
MLP; and out of it."""

_GELUS = {"gelu": "none", "gelu_pytorch_tanh": "tanh", "gelu_new": "tanh"}
_MIXED_CHANNELS = 64
SWIGLU = "swiglu"


class Norm(NamedTuple):
    """What layer normalization multiplies by and then adds."""

    gain: Floats
    shift: Floats


class Layer(NamedTuple):
    """One layer's weights. It normalizes before its attention and before its MLP."""

    attention_norm: Norm
    query: Linear
    key: Linear
    value: Linear
    projection: Linear
    mlp_norm: Norm
    expansion: Linear
    contraction: Linear


def read_linear(weights: Checkpoint, name: str) -> Linear:
    """Read one of PyTorch's linear layers, which may have no bias."""
    weight = weights[f"{name}.weight"].T
    biased = f"{name}.bias" in weights
    return Linear(weight, weights[f"{name}.bias"] if biased else np.zeros_like(weight[0]))


def read_norm(weights: Checkpoint, name: str) -> Norm:
    """Read one of PyTorch's layer normalizations."""
    return Norm(weights[f"{name}.weight"], weights[f"{name}.bias"])


@dataclass(frozen=True)
class Encoder:
    """Adds a transformer's operators to a graph. Tokens are the rows of a matrix."""

    graph: Graph
    tokens: int
    """How many there are for each picture or text."""
    width: int
    heads: int
    epsilon: float
    activation: str
    eight_bit: bool = False
    """Whether linear maps take 8-bit numbers. The batch must then be of one."""
    sensitive: Collection[Part] = get_args(Part)
    """The parts of the first layer that stay in float32 even so. Rounding does most harm there,
    above all to a plain picture, whose tokens differ only by their positions."""
    fine: bool = False
    """Round more finely, for a little more time: give each token its own scale in every map, and
    rotate what GELU returns too, which no weights can do in advance."""

    def encode(self, embedded: str, layers: Iterable[Layer], last_norm: Norm) -> str:
        """Take embeddings that are `in_basis` to the last hidden state, (batch, tokens, width)."""
        op = self.graph.op
        # With the batch inside the tokens, attention's products can read each head in place.
        rows = op("Reshape", op("Transpose", embedded, perm=[1, 0, 2]), [-1, self.width])
        for number, layer in enumerate(layers):
            exact = () if number else self.sensitive
            rows = op("Add", rows, self._attention(rows, layer, exact))
            rows = op("Add", rows, self._mlp(rows, layer, exact))
        if self.eight_bit:
            rows = op("MatMul", rows, _rotation(self.width).T)
        hidden = op("Reshape", self.normalize(rows, last_norm), [self.tokens, -1, self.width])
        return op("Transpose", hidden, perm=[1, 0, 2])

    def in_basis(self, rows: Floats) -> Floats:
        """Rotate vectors as tokens are, and remove their means, which no layer reads."""
        if not self.eight_bit:
            return rows
        return (rows - rows.mean(axis=-1, keepdims=True)) @ _rotation(self.width)

    def normalize(self, rows: str, norm: Norm) -> str:
        """Apply layer normalization."""
        return self.graph.op("LayerNormalization", rows, *norm, epsilon=self.epsilon)

    def gelu(self, rows: str) -> str:
        """Apply the form of GELU that the model was trained with."""
        if self.activation not in _GELUS:
            raise ValueError(f"its activation is {self.activation}, not one of {', '.join(_GELUS)}")
        return self.graph.op("Gelu", rows, approximate=_GELUS[self.activation])

    def _attention(self, rows: str, layer: Layer, exact: Collection[Part]) -> str:
        op, depth = self.graph.op, self.width // self.heads
        value, projection = layer.value, layer.projection
        if self.eight_bit:  # Each head's values are rotated too, and its projection undoes that.
            turn = np.kron(np.eye(self.heads), _rotation(depth)).astype(np.float32)
            value = Linear(value.weight @ turn, value.bias @ turn)
            projection = Linear(turn.T @ projection.weight, projection.bias)
        maps = layer.query.scaled(depth**-0.5), layer.key, value
        mapped = self._read(rows, layer.attention_norm, maps, "attention" in exact)
        queries, keys, values = (
            op("Transpose", op("Reshape", each, [self.tokens, -1, depth]), perm=order)
            for each, order in zip(mapped, ([1, 0, 2], [1, 2, 0], [1, 0, 2]), strict=True)
        )
        mixed = op("MatMul", op("Softmax", op("MatMul", queries, keys)), values)
        joined = op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), [-1, self.width])
        return self._apply(joined, [self._writing(projection)], "projection" in exact)[0]

    def _mlp(self, rows: str, layer: Layer, exact: Collection[Part]) -> str:
        op, contraction = self.graph.op, self._writing(layer.contraction)
        (wide,) = self._read(rows, layer.mlp_norm, [layer.expansion], "expansion" in exact)
        if self.activation == SWIGLU:
            half = len(contraction.weight)
            gate, signal = (op("Slice", wide, [at], [at + half], [1]) for at in (0, half))
            gated = op("Mul", op("Mul", gate, op("Sigmoid", gate)), signal)
            return self.graph.linear(gated, contraction)
        active = self.gelu(wide)
        if not self.eight_bit or "contraction" in exact:
            return self.graph.linear(active, contraction)
        if self.fine:
            active, contraction = self._mixed(active, contraction)
        # A few tokens are hundreds of times the others here, so one scale would round those to 0.
        return self.graph.linear_8_bit_by_row(
            active, self.tokens, contraction, after_gelu=not self.fine
        )[0]

    def _mixed(self, rows: str, linear: Linear) -> tuple[str, Linear]:
        """Spread large values over blocks of channels, and have the map that follows undo it."""
        from scipy.linalg import hadamard

        op, size = self.graph.op, math.gcd(len(linear.weight), _MIXED_CHANNELS)
        mix = (hadamard(size) / math.sqrt(size)).astype(np.float32)
        mixed = op("Reshape", op("MatMul", op("Reshape", rows, [-1, size]), mix), [self.tokens, -1])
        weight = (mix.T @ linear.weight.reshape(-1, size, self.width)).reshape(-1, self.width)
        return mixed, Linear(weight, linear.bias)

    def _read(self, rows: str, norm: Norm, maps: Iterable[Linear], exact: bool) -> list[str]:
        """Normalize tokens and apply maps, which take in the gain, the shift and the rotation."""
        # Tokens in the rotated basis have no mean, so dividing by their root mean square will do.
        kind = "SimplifiedLayerNormalization" if self.eight_bit else "LayerNormalization"
        normal = self.graph.op(kind, rows, np.ones_like(norm.gain), epsilon=self.epsilon)
        folded = (linear.after(*norm) for linear in maps)
        return self._apply(normal, [Linear(self.in_basis(w.T).T, b) for w, b in folded], exact)

    def _apply(self, rows: str, maps: list[Linear], exact: bool) -> list[str]:
        if exact or not self.eight_bit:
            return [self.graph.linear(rows, linear) for linear in maps]
        if self.fine:
            return self.graph.linear_8_bit_by_row(rows, self.tokens, *maps)
        return self.graph.linear_8_bit(rows, *maps)

    def _writing(self, linear: Linear) -> Linear:
        return Linear(*map(self.in_basis, linear))


@cache
def _rotation(size: int) -> Floats:
    """An orthogonal matrix that mixes all channels, and commutes with layer normalization.

    It flips the signs of a random half of a vector's DCT, but not the first, which is its mean.
    """
    cosines = np.cos(np.pi * np.arange(size)[:, None] * (np.arange(size) + 0.5) / size)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    signs = np.r_[1, np.random.default_rng(0).choice([-1, 1], size - 1)]
    return (cosines.T * signs @ cosines).astype(np.float32)
