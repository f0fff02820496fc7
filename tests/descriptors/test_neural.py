"""`meaning` and `dinov2` on tiny models, against vectors that `transformers` gave for them."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from lookalike.core.errors import LookalikeError, UsageError
from lookalike.descriptors import Pixels, describe, parse_descriptor
from lookalike.descriptors.neural import model_files, runtime, vision
from lookalike.descriptors.neural.pretrained import unload_networks
from lookalike.descriptors.neural.tokenizer import Tokenizer, write_tokenizer
from support.command import run
from support.networks import (
    TEXT_LENGTH,
    WIDTH,
    conversion_cache,  # noqa: F401
    tiny_dinov2,
    tiny_meaning,
    tiny_tokenizer,
)
from support.pictures import labelled_folder
from support.stock_vectors import DINOV2S, PICTURES, RECORD, TEXTS

STOCK = dict(np.load(RECORD))


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    return tiny_meaning(tmp_path_factory.mktemp("siglip"))


@pytest.fixture
def own_copy(siglip, tmp_path):
    return shutil.copytree(siglip, tmp_path / "model")


@pytest.fixture
def opened(monkeypatch):
    """The kind of each converted model that is loaded, with the providers that it is given."""
    found, original = [], runtime.Session.__init__

    def spy(session, path, providers=(), **options):
        found.append((path.parent.name.rpartition("-")[0], *providers))
        original(session, path, **options)

    unload_networks()
    monkeypatch.setattr(runtime.Session, "__init__", spy)
    yield found
    unload_networks()


def embedded(spec, pictures=PICTURES):
    return parse_descriptor(spec).describe_many(list(map(Pixels, pictures)))


def texts(folder, *words):
    return parse_descriptor(f"meaning:model={folder}").describe_texts(words)


def assert_agrees(spec, expected):
    exact, rounded = embedded(f"{spec}:float32=true"), embedded(spec)
    np.testing.assert_allclose(exact, expected, atol=2e-5)
    assert (rounded * expected).sum(axis=1).min() > 0.999
    assert np.abs(rounded - exact).max() > 1e-4, "it did not run in 8 bits"
    assert (expected @ expected.T)[np.triu_indices(len(expected), 1)].max() < 0.99


def change_weights(folder, change):
    weights = load_file(folder / "model.safetensors")
    change(weights)
    save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize("kind", DINOV2S)
def test_dinov2_gives_what_transformers_gives(kind, tmp_path):
    write, side = DINOV2S[kind]
    assert_agrees(f"dinov2:model={write(tmp_path)}:side={side}", STOCK[kind])


def test_meaning_gives_what_transformers_gives(siglip):
    assert_agrees(f"meaning:model={siglip}", STOCK["pictures"])
    np.testing.assert_allclose(texts(siglip, *TEXTS), STOCK["texts"], atol=2e-5)


def test_a_vector_does_not_depend_on_its_batch_or_thread(siglip):
    spec = f"meaning:model={siglip}"
    with ThreadPoolExecutor(4) as pool:
        singly = np.vstack(list(pool.map(lambda each: embedded(spec, [each]), PICTURES)))
    np.testing.assert_array_equal(embedded(spec), singly)
    np.testing.assert_array_equal(texts(siglip, *TEXTS)[1:2], texts(siglip, TEXTS[1]))
    assert embedded(spec, []).shape == texts(siglip).shape == (0, WIDTH)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (300, 2)])
def test_grey_slivers_give_unit_vectors(siglip, tmp_path, shape):
    for spec in (f"meaning:model={siglip}", f"dinov2:model={tiny_dinov2(tmp_path)}:side=28"):
        vector = describe(np.zeros(shape, np.uint8), spec)
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_a_channel_far_larger_than_the_rest_does_not_spoil_8_bits(own_copy):
    def enlarge(weights):
        at = "vision_model.encoder.layers.1"
        weights[f"{at}.layer_norm2.weight"][3] *= 500
        weights[f"{at}.mlp.fc1.weight"][:, 3] /= 500

    change_weights(own_copy, enlarge)
    spec = f"meaning:model={own_copy}"
    assert_agrees(spec, embedded(f"{spec}:float32=true"))


def test_a_model_that_8_bits_would_spoil_runs_in_float32(own_copy):
    def enlarge(weights):
        at = "vision_model.encoder.layers.1.mlp"
        weights[f"{at}.fc1.bias"][3] = 1e4
        weights[f"{at}.fc2.weight"][:, 3] = 0

    change_weights(own_copy, enlarge)
    spec = f"meaning:model={own_copy}"
    np.testing.assert_array_equal(embedded(spec), embedded(f"{spec}:float32=true"))


def test_a_cpu_whose_bytes_saturate_gets_the_same_vectors_from_unsigned_weights(
    siglip, monkeypatch
):
    usual = embedded(f"meaning:model={siglip}")
    monkeypatch.setattr(runtime, "bytes_saturate", lambda: True)
    unload_networks()
    np.testing.assert_allclose(embedded(f"meaning:model={siglip}"), usual, atol=1e-6)
    unload_networks()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's account of mapped files")
def test_weights_in_8_bits_stay_in_their_file_for_processes_to_share(own_copy):
    def packed():
        return {each.path for each in psutil.Process().memory_maps() if "packed" in each.path}

    change_weights(own_copy, lambda weights: weights["logit_bias"].fill(7))
    before = packed()
    embedded(f"meaning:model={own_copy}")
    assert len(packed() - before) == 1


def test_threads_share_one_network_and_text_loads_no_vision_tower(siglip, opened):
    spec = f"meaning:model={siglip}:float32=true"
    texts(siglip, "sky")
    assert opened == [("texts",)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(embedded, [spec] * 4))
    assert opened == [("texts",), ("pictures-float32",)]


@pytest.mark.parametrize("starts", [True, False])
def test_a_gpu_gets_batches_in_float32_if_it_starts(siglip, opened, monkeypatch, starts):
    import onnxruntime

    available = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: available)
    if starts:
        monkeypatch.setattr(onnxruntime.InferenceSession, "get_providers", lambda _: available)
    monkeypatch.setattr(vision.VisionNetwork, "_least_cosine", lambda *_: 1)
    vectors = embedded(f"meaning:model={siglip}")
    assert opened == [("pictures-float32", available[0])] + [("pictures-8-bit",)] * (not starts)
    np.testing.assert_allclose(vectors, STOCK["pictures"], atol=2e-5 if starts else 0.02)

    monkeypatch.setenv("LOOKALIKE_ONNX_PROVIDER", "cpu")
    assert runtime.accelerators() == []
    monkeypatch.setenv("LOOKALIKE_ONNX_PROVIDER", "cdua")
    with pytest.raises(UsageError, match="Did you mean 'cuda'"):
        runtime.accelerators()


@pytest.fixture(scope="module")
def both_tokenizers(tmp_path_factory):
    source = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    source.write_text(json.dumps(tiny_tokenizer()))
    write_tokenizer(source, source.parent)
    stock = tokenizers.Tokenizer.from_file(str(source))
    # `transformers` may hold the library below version 1, which needs no compiling.
    return Tokenizer(source.parent), stock.compile() if hasattr(stock, "compile") else stock


UNKNOWN = st.sampled_from("Aé猫🐕\n\0")


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*"as t", "red", "night", "<eos>", "<", "▁"]) | UNKNOWN))
def test_the_tokenizer_agrees_with_the_library(both_tokenizers, parts):
    ours, stock = both_tokenizers
    assert ours.encode("".join(parts)) == list(stock.encode("".join(parts)).ids)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (" \n", "is empty"),
        ("x" * TEXT_LENGTH, f"too long. The model reads {TEXT_LENGTH - 1} tokens"),
        ("red " * 10**6, "'red red .*…' is too long"),
        ("\udcff", "not valid Unicode"),
    ],
    ids=["empty", "blank", "one token too many", "huge", "undecodable"],
)
def test_a_text_that_cannot_be_read_is_refused(siglip, text, message):
    with pytest.raises(UsageError, match=message):
        texts(siglip, "sky", text)


def test_weights_may_be_halves_and_in_shards(own_copy):
    weights = load_file(own_copy / "model.safetensors")
    (own_copy / "model.safetensors").unlink()
    shards = {name: f"part-{number % 2}.safetensors" for number, name in enumerate(weights)}
    (own_copy / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    first, second = ({n: weights[n] for n in list(weights)[start::2]} for start in (0, 1))
    save_file({n: w.astype(np.float16) for n, w in first.items()}, own_copy / "part-0.safetensors")
    upper_halves = {name: np.uint16(w.view(np.uint32) >> 16) for name, w in second.items()}
    save_file(upper_halves, path := own_copy / "part-1.safetensors")
    path.write_bytes(_as_bfloat16(path.read_bytes()))
    assert (embedded(f"meaning:model={own_copy}") * STOCK["pictures"]).sum(axis=1).min() > 0.998
    assert (texts(own_copy, *TEXTS) * STOCK["texts"]).sum(axis=1).min() > 0.999


def _as_bfloat16(content):
    end = 8 + int.from_bytes(content[:8], "little")
    header = content[8:end].replace(b'"U16"', b'"BF16"')
    return len(header).to_bytes(8, "little") + header + content[end:]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", None, r"no \.safetensors weights"),
        ("model.safetensors", lambda old: old[:-9], "is cut short"),
        ("model.safetensors", lambda _: b"version https://git-lfs", "not a safetensors file"),
        ("config.json", None, "has no config.json"),
        ("config.json", lambda _: b"{", "Cannot use"),
        ("config.json", lambda old: old.replace(b'layers": 2', b'layers": 3'), "weights lack"),
        ("config.json", lambda old: old.replace(b"siglip", b"siglip2"), "use huggingface:model="),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", lambda old: old.replace(b"BPE", b"Unigram"), "not that of SigLIP 2"),
    ],
)
def test_a_broken_folder_gets_one_sentence(own_copy, name, change, message):
    path = own_copy / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(LookalikeError, match=message):
        texts(own_copy, "sky")


def test_a_missing_folder_or_another_kind_of_model_is_named(siglip, tmp_path):
    with pytest.raises(LookalikeError, match="no model folder"):
        embedded(f"meaning:model={tmp_path / 'absent'}")
    with pytest.raises(UsageError, match="is not a DINOv2"):
        embedded(f"dinov2:model={siglip}")


@pytest.mark.parametrize("name", ["meaning", "dinov2", "onnx:model=a", "huggingface:model=a"])
def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch, tmp_path, name):
    monkeypatch.setattr(model_files, "find_spec", lambda _: None)
    photos = labelled_folder(tmp_path / "photos", per_class=1)
    result = run("index", photos, "--descriptors", name, "--store", tmp_path / "store")
    extra = "neural" if name.startswith("huggingface") else "meaning"
    assert result.code == 1 and f'pip install ".[{extra}]"' in result.err


def test_the_index_keeps_the_revision_and_refuses_changed_weights(tmp_path):
    photos, store = labelled_folder(tmp_path / "photos", per_class=2), tmp_path / "store"
    model = tiny_dinov2(tmp_path / "model")
    spec, query = f"dinov2:model={model}:side=28", photos / "moss" / "1.png"
    summary = run("index", photos, "--descriptors", spec, "--store", store, "--json")
    assert summary.json["added"] == 6
    (info,) = run("info", "--store", store, "--json").json["descriptors"].values()
    assert ":revision=" in info["pinned"] and info["size"] == WIDTH
    assert run("search", query, "--store", store, "--json").json["hits"][0]["uri"] == str(query)

    change_weights(model, lambda weights: weights["layernorm.bias"].fill(0))
    unload_networks()
    result = run("search", query, "--store", store)
    assert result.code == 1 and "has changed" in result.err


def test_a_folder_has_the_revision_that_release_0_1_gave_it(tmp_path):
    for name in ("config.json", "model.safetensors", "preprocessor_config.json", "tokenizer.json"):
        (tmp_path / name).write_text(name)
    assert parse_descriptor(f"dinov2:model={tmp_path}").pinned().revision == "76a10a96d60145207c42"


def test_neither_pytorch_nor_telemetry_is_started(siglip):
    program = (
        "import os, sys, numpy; from lookalike.descriptors import Pixels, parse_descriptor;"
        "it = parse_descriptor(sys.argv[1]); it.describe_texts(['sky']);"
        "it.describe(Pixels(numpy.zeros((2, 2, 3), 'u1')));"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], *{'torch', 'transformers'} & {*sys.modules})"
    )
    command = [sys.executable, "-c", program, f"meaning:model={siglip}"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("ORT_")}
    assert subprocess.check_output(command, env=environment, text=True) == "1\n"
