"""`onnx:model=FILE`, on models whose output NumPy can work out."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from lookalike.core.errors import LookalikeError
from lookalike.descriptors import Pixels, describe, parse_descriptor
from lookalike.descriptors.neural.pretrained import unload_networks
from support.command import run
from support.networks import conversion_cache  # noqa: F401

RANDOM = np.random.default_rng(0)
PICTURE = RANDOM.integers(256, size=(4, 6, 3), dtype=np.uint8)
IMAGENET = (PICTURE / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
FLOAT, BYTES = onnx.TensorProto.FLOAT, onnx.TensorProto.UINT8


def model(path, shape, kind=FLOAT, outputs=None, **saving):
    """Write a model whose outputs are its input in other shapes, by default flattened."""
    nodes = [helper.make_node("Cast", ["pixels"], ["floats"], to=FLOAT)]
    nodes += [helper.make_node("Mul", ["floats", "gain"], ["scaled"])]
    constants = [numpy_helper.from_array(np.float32([2]), "gain")]
    outputs = outputs or {"flat": [0, -1]}
    for name, sizes in outputs.items():
        given = numpy_helper.from_array(np.array(sizes))
        nodes.append(helper.make_node("Constant", [], [f"{name}.shape"], value=given))
        nodes.append(helper.make_node("Reshape", ["scaled", f"{name}.shape"], [name]))
    results = [helper.make_tensor_value_info(name, FLOAT, None) for name in outputs]
    pixels = helper.make_tensor_value_info("pixels", kind, shape)
    graph = helper.make_graph(nodes, "model", [pixels], results, constants)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path, **saving)
    return f"onnx:model={path}"


def assert_describes(spec, expected, picture=PICTURE):
    expected = np.ravel(expected) / np.linalg.norm(expected)
    descriptor = parse_descriptor(spec)
    assert descriptor.size == len(expected)
    vectors = descriptor.describe_many([Pixels(picture)] * 3)
    np.testing.assert_allclose(vectors, [expected] * 3, atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "kind", "options", "expected"),
    [
        (["batch", 3, 4, 6], FLOAT, "", IMAGENET.transpose(2, 0, 1)),
        ([1, 4, 6, 3], onnx.TensorProto.FLOAT16, "", IMAGENET),
        ([8, 4, 6, 3], FLOAT, ":mean=0.5:std=1/2/4", (PICTURE / 255 - 0.5) / [1, 2, 4]),
        ([None, 4, 6, 3], BYTES, "", PICTURE / 1),
        ([1, 1, 4, 6], BYTES, "", np.round(PICTURE @ [0.299, 0.587, 0.114])),
        ([1, "rows", "columns", 3], BYTES, ":side=4:crop=true", PICTURE[:, 1:5] / 1),
    ],
)
def test_the_input_is_what_the_model_asks_for(tmp_path, shape, kind, options, expected):
    assert_describes(model(tmp_path / "m.onnx", shape, kind) + options, expected)


def test_outputs_are_chosen_and_pooled(tmp_path):
    outputs = {"tokens": [0, 3, 24], "map": [0, 3, 4, 6], "pooler_output": [0, 72, 1, 1]}
    spec, planes = model(tmp_path / "m.onnx", ["n", 3, 4, 6], outputs=outputs), IMAGENET.T.mT
    assert_describes(spec, planes)
    assert_describes(f"{spec}:output=map", planes.mean((1, 2)))
    assert_describes(f"{spec}:output=tokens", planes[0])
    assert_describes(f"{spec}:output=tokens:pool=mean", planes.mean(0))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ([1, 72], "", r"takes pixels \[1, 72\], and not just a batch of pictures"),
        ([1, 5, 4, 6], "", "1 or 3 channels"),
        ([1, 3, 4, 6], ":side=9", "takes 6×4 pixels"),
        ([1, 3, 4, 6], ":output=falt", "Did you mean 'flat'"),
        ([1, 3, 4, 6], ":output=all", "not a vector"),
        ([1, 3, 4, 6], ":mean=1/2", "a number or three"),
        ([1, 3, 4, 6], ":std=0", "must not be 0"),
        ([1, 3, 4, 6], ".absent", "no model file"),
    ],
)
def test_what_cannot_run_is_explained(tmp_path, shape, options, message):
    spec = model(tmp_path / "m.onnx", shape, outputs={"flat": [0, -1], "all": [-1]})
    with pytest.raises(LookalikeError, match=message):
        describe(PICTURE, spec + options)


@pytest.mark.parametrize("content", [b"", b"no model at all"])
def test_a_file_that_is_no_model_gets_one_line(tmp_path, photos, content, capfd):
    (path := tmp_path / "m.onnx").write_bytes(content)
    result = run("index", photos, "--descriptors", f"onnx:model={path}", "--store", tmp_path / "s")
    assert result.code == 1 and result.err.count("\n") == 1 and str(path) in result.err
    assert not capfd.readouterr().err


def test_an_index_is_pinned_to_the_weights_beside_the_file_too(tmp_path, photos, monkeypatch):
    monkeypatch.chdir(tmp_path)
    apart = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    spec, store = model("m.onnx", ["n", 3, 8, 8], **apart), tmp_path / "store"
    assert run("index", photos, "--descriptors", spec, "--store", store).code == 0
    monkeypatch.chdir(photos)
    (hit,) = run("search", "moss/1.png", "--store", store, "-k", 1, "--json").json["hits"]
    assert hit["uri"] == str(photos / "moss/1.png")

    (tmp_path / "weights").write_bytes(np.float32(-2).tobytes())
    unload_networks()
    assert "has changed" in run("search", "moss/1.png", "--store", store).err
