"""`huggingface`, and all else that needs the extra `neural`."""

import json
import shutil
import threading

import numpy as np
import pytest
from PIL import Image

from lookalike.core.errors import LookalikeError
from lookalike.descriptors import Pixels, describe, parse_descriptor
from lookalike.descriptors.neural import dinov2, model_files
from lookalike.descriptors.neural.torch_network import TorchNetwork
from lookalike.descriptors.specs import canonical_spec
from support.networks import conversion_cache  # noqa: F401
from support.pictures import picture
from support.stock_vectors import RECORD, stock_vectors

PICTURES = [picture(seed, shape=(40 + 3 * seed, 64)) for seed in range(11)]


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def transformers(torch):
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def tiny(torch, transformers, tmp_path_factory):
    """A DINOv2 of two small random layers, saved as the hub would give it."""
    folder = tmp_path_factory.mktemp("model")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=2, image_size=28, patch_size=14
    )
    config.initializer_range = 0.2
    transformers.Dinov2Model(config).save_pretrained(folder)
    processor = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 32}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor | {"crop_size": 28}))
    return folder


@pytest.fixture
def own_copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "model")


def plain(transformers, folder, **preparing):
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    inputs = processor(
        images=list(map(Image.fromarray, PICTURES)), return_tensors="pt", **preparing
    )
    return (
        transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state.detach().numpy()
    )


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def embedded(spec):
    return parse_descriptor(spec).describe_many(list(map(Pixels, PICTURES)))


def test_it_gives_what_transformers_gives_in_float32(transformers, tiny):
    expected = unit(plain(transformers, tiny)[:, 0])
    np.testing.assert_allclose(embedded(f"huggingface:model={tiny}"), expected, atol=0.03)
    exact = embedded(f"huggingface:model={tiny}:float32=true")
    np.testing.assert_allclose(exact, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (300, 2)])
def test_grey_slivers_give_unit_vectors(tiny, shape):
    vector = describe(np.zeros(shape, np.uint8), f"huggingface:model={tiny}")
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_workers_share_one_model_and_run_batches_on_one_thread_each(torch, own_copy, monkeypatch):
    calls, original = [], TorchNetwork._run

    def spy(network, inputs, pool):
        calls.append((network, len(inputs), torch.get_num_threads()))
        return original(network, inputs, pool)

    monkeypatch.setattr(TorchNetwork, "_run", spy)
    spec = f"huggingface:model={own_copy}"
    workers = [threading.Thread(target=embedded, args=[spec]) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    networks, sizes, threads = zip(*calls[1:], strict=True)
    assert set(networks) == {calls[0][0]}
    assert sum(sizes) == 22 and max(sizes) >= 8
    assert set(threads) == {1}


def test_pickled_weights_are_not_loaded(torch, own_copy):
    (own_copy / "model.safetensors").unlink()
    torch.save({}, own_copy / "pytorch_model.bin")
    with pytest.raises(LookalikeError, match=r"no \.safetensors weights"):
        embedded(f"huggingface:model={own_copy}")


def test_code_that_comes_with_a_model_is_not_run(own_copy):
    classes = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (own_copy / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (own_copy / "custom.py").write_text(f"open({str(own_copy / 'ran')!r}, 'w').close()")
    with pytest.raises(LookalikeError, match="custom code"):
        embedded(f"huggingface:model={own_copy}")
    assert not (own_copy / "ran").exists()


def test_weights_that_leave_part_of_the_model_random_are_refused(own_copy):
    config = json.loads((own_copy / "config.json").read_text())
    deeper = {key: value for key, value in config.items() if not isinstance(value, list)}
    (own_copy / "config.json").write_text(json.dumps(deeper | {"num_hidden_layers": 3}))
    with pytest.raises(LookalikeError, match="its weights lack"):
        embedded(f"huggingface:model={own_copy}")


def test_the_recorded_vectors_are_what_transformers_gives(transformers, tmp_path):
    recorded, live = dict(np.load(RECORD)), stock_vectors(tmp_path)
    assert recorded.keys() == live.keys()
    for name, vectors in live.items():
        np.testing.assert_allclose(recorded[name], vectors, atol=1e-5)


@pytest.mark.parametrize("reason", ["no ONNX Runtime", "a GPU"])
def test_dinov2_stays_on_pytorch_where_that_has_more(
    torch, transformers, own_copy, monkeypatch, reason
):
    if reason == "a GPU":
        monkeypatch.setattr(shutil, "which", lambda name: name)
        monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    else:
        monkeypatch.setattr(model_files, "find_spec", lambda name: "onnx" not in name)
    monkeypatch.setattr(dinov2, "VisionNetwork", None)
    tokens = plain(transformers, own_copy, size={"height": 56, "width": 56}, do_center_crop=False)
    expected = unit(unit(tokens[:, 0]) + unit(tokens[:, 1:].mean(axis=1)))
    np.testing.assert_allclose(embedded(f"dinov2:model={own_copy}:side=56"), expected, atol=0.03)


TOWER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VIT = TOWER | {"image_size": 32, "patch_size": 8}
NAFLEX = TOWER | {"num_patches": 16, "patch_size": 8}
STAGES = {"depths": [1, 1], "hidden_sizes": [8, 16]}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 2}
TEXT = {"text_config": TOWER | {"vocab_size": 8}}
FAMILIES = {
    "BeitModel": VIT,
    "CLIPModel": TEXT | {"vision_config": VIT, "projection_dim": 12},
    "CLIPVisionModel": VIT,
    "CLIPVisionModelWithProjection": VIT | {"projection_dim": 12},
    "ConvNextModel": STAGES | {"num_stages": 2},
    "DeiTModel": VIT,
    "DINOv3ViTModel": VIT,
    "ResNetModel": STAGES,
    "SiglipModel": TEXT | {"vision_config": VIT},
    "Siglip2Model": TEXT | {"vision_config": NAFLEX},
    "Siglip2VisionModel": NAFLEX,
    "SwinModel": SWIN,
    "ViTModel": VIT,
}


def saved_family(torch, transformers, name, folder):
    """Save a small model of a class, and return its own vectors of the pictures."""
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**FAMILIES[name])).eval()
    if name.startswith("Siglip2"):
        processor = transformers.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16)
    else:
        processor = transformers.ViTImageProcessorPil(size={"height": 32, "width": 32})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    inputs = processor(images=list(map(Image.fromarray, PICTURES)), return_tensors="pt")
    output = getattr(model, "get_image_features", model)(**inputs)
    pooled = output.image_embeds if name.endswith("Projection") else output.pooler_output
    return unit(pooled.flatten(1).detach().numpy())


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_gives_its_own_embedding(torch, transformers, tmp_path, name):
    expected = saved_family(torch, transformers, name, tmp_path)
    found = embedded(f"huggingface:model={tmp_path}:float32=true")
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_an_index_built_without_the_projection_keeps_its_vectors(
    torch, transformers, tmp_path, caplog
):
    saved_family(torch, transformers, "CLIPVisionModelWithProjection", tmp_path)
    spec = f"huggingface:model={tmp_path}"
    pinned = parse_descriptor(spec).pinned()
    assert parse_descriptor(canonical_spec(spec, pinned)).size == 12 and not caplog.text
    earlier = parse_descriptor(f"{spec}:revision={pinned.revision}")
    assert earlier.size == 32 and "without its projection" in caplog.text
    assert earlier.pinned() == pinned
