"""Writing an ONNX model, node by node, with its weights going straight to disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array, Floats

CONVERSION = 3
"""Raise it when the same weights would be converted to another graph."""

MODEL_FILE = "model.onnx"
_WEIGHTS_FILE = "weights.bin"
_PAGE = 4096
_CONTRIB = "com.microsoft"

_GELU_FLOOR = 0.17
"""GELU is never below minus this."""
_GELU_ZERO = 20
"""The byte that stands for 0 after GELU. The few below it cover the negative values."""


class Linear(NamedTuple):
    """The map x ↦ x @ weight + bias."""

    weight: Floats
    bias: Floats

    def after(self, gain: Floats, shift: Floats) -> "Linear":
        """Return the map that first takes x to x * gain + shift."""
        return Linear(gain[:, None] * self.weight, shift @ self.weight + self.bias)

    def scaled(self, gain: Floats | float) -> "Linear":
        """Return the map whose outputs are multiplied by `gain`."""
        return Linear(self.weight * gain, self.bias * gain)


class Graph:
    """A model of one input and one output. A value is known by its name."""

    def __init__(self, folder: Path, dtype: type, shape: Sequence[int]) -> None:
        """Begin a model in `folder`, whose input is a batch of arrays of this type and shape."""
        import onnx

        self._onnx, self._folder = onnx, folder
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self.input = "input"
        self._input = onnx.helper.make_tensor_value_info(
            self.input, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["batch", *shape]
        )

    def op(self, kind: str, *inputs: str | Array | list[int] | float, **attributes: Any) -> str:
        """Add an operator, and return its output. Inputs that are not names become constants."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        return self._node(kind, names, 1, attributes)[0]

    def floats(self, value: str) -> str:
        """Cast to float32."""
        return self.op("Cast", value, to=self._onnx.TensorProto.FLOAT)

    def linear(self, value: str, layer: Linear) -> str:
        """Apply a linear map in float32."""
        return self.op("Add", self.op("MatMul", value, layer.weight), layer.bias)

    def linear_8_bit(self, rows: str, *layers: Linear) -> list[str]:
        """Apply some linear maps to one input in 8 bits, with one scale for all of that input."""
        rounded, step, zero = self._node("DynamicQuantizeLinear", [rows], 3, {})
        products = []
        for layer in layers:
            weight, scales = _quantized(layer.weight)
            inputs = rounded, weight, step, scales, zero, "", layer.bias
            products.append(self.op("MatMulIntegerToFloat", *inputs, domain=_CONTRIB))
        return products

    def linear_8_bit_by_row(
        self, rows: str, count: int, *layers: Linear, after_gelu: bool = False
    ) -> list[str]:
        """Apply some linear maps to `count` rows in 8 bits, with a scale for each row."""
        op, zero = self.op, _GELU_ZERO if after_gelu else 128
        highest = op("ReduceMax", rows, [1], keepdims=0)
        lowest = -_GELU_FLOOR if after_gelu else op("ReduceMin", rows, [1], keepdims=0)
        steps = op("Max", op("Div", highest, 255.0 - zero), op("Div", lowest, -1.0 * zero), 1e-20)
        rounded = op("QuantizeLinear", rows, steps, np.full(count, zero, np.uint8), axis=0)
        column, products = op("Unsqueeze", steps, [1]), []
        for layer in layers:
            weight, scales = _quantized(layer.weight)
            inputs = rounded, weight, column, scales, np.array(zero, np.uint8)
            # The operator would add its own bias before it scales the rows.
            products.append(
                op("Add", op("MatMulIntegerToFloat", *inputs, domain=_CONTRIB), layer.bias)
            )
        return products

    def save(self, output: str) -> None:
        """Finish the model, with a batch of vectors as its output."""
        helper = self._onnx.helper
        result = helper.make_tensor_value_info(
            output, self._onnx.TensorProto.FLOAT, ["batch", None]
        )
        graph = helper.make_graph(self._nodes, "network", [self._input], [result], self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        (self._folder / MODEL_FILE).write_bytes(model.SerializeToString())

    def _node(self, kind: str, inputs: list[str], count: int, options: dict[str, Any]) -> list[str]:
        outputs = [f"{kind}_{len(self._nodes)}_{number}" for number in range(count)]
        self._nodes.append(self._onnx.helper.make_node(kind, inputs, outputs, **options))
        return outputs

    def _constant(self, value: Array | list[int] | float) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else array.dtype, order="C")
        name = f"constant_{len(self._constants)}"
        if array.nbytes < _PAGE:
            self._constants.append(self._onnx.numpy_helper.from_array(array, name))
            return name
        with (self._folder / _WEIGHTS_FILE).open("ab") as file:
            file.write(bytes(-file.tell() % _PAGE))
            place = {"location": _WEIGHTS_FILE, "offset": file.tell(), "length": array.nbytes}
            file.write(array.data)
        tensor = self._onnx.TensorProto(
            name=name,
            dims=array.shape,
            data_type=self._onnx.helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=self._onnx.TensorProto.EXTERNAL,
        )
        for key, entry in place.items():
            tensor.external_data.add(key=key, value=str(entry))
        self._constants.append(tensor)
        return name


def _quantized(weight: Floats) -> tuple[Array, Floats]:
    """Return signed bytes, and a scale for each output."""
    scales = np.abs(weight).max(axis=0).clip(1e-20) / 127
    return np.rint(weight / scales).astype(np.int8), scales
