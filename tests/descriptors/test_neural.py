import json
import shutil
import threading

import numpy as np
import pytest
from PIL import Image

from lookalike.core.errors import LookalikeError
from lookalike.descriptors import Pixels, describe, parse_descriptor
from lookalike.descriptors.neural import model_files
from lookalike.descriptors.neural.pretrained import unload_networks
from lookalike.descriptors.neural.torch_network import TorchNetwork
from support.command import run
from support.pictures import labelled_folder, picture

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


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setattr(model_files, "find_spec", lambda _: None)
    photos = labelled_folder(tmp_path / "photos", per_class=1)
    result = run("index", photos, "--descriptors", "dinov2", "--store", tmp_path / "store")
    assert result.code == 1
    assert "pip install" in result.err and "[meaning]" in result.err


def test_any_model_gives_what_transformers_gives_in_float32(transformers, tiny):
    expected = unit(plain(transformers, tiny)[:, 0])
    np.testing.assert_allclose(embedded(f"huggingface:model={tiny}"), expected, atol=0.03)
    exact = embedded(f"huggingface:model={tiny}:float32=true")
    np.testing.assert_allclose(exact, expected, atol=1e-5)


def test_dinov2_pools_every_token_of_the_whole_picture(transformers, tiny):
    tokens = plain(transformers, tiny, size={"height": 56, "width": 56}, do_center_crop=False)
    expected = unit(unit(tokens[:, 0]) + unit(tokens[:, 1:].mean(axis=1)))
    np.testing.assert_allclose(embedded(f"dinov2:model={tiny}:side=56"), expected, atol=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (300, 2)])
def test_grey_slivers_give_unit_vectors(tiny, shape):
    for name in ("huggingface", "dinov2"):
        vector = describe(np.zeros(shape, np.uint8), f"{name}:model={tiny}")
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


def test_the_index_keeps_the_revision_and_refuses_changed_weights(own_copy, tmp_path):
    photos, store = labelled_folder(tmp_path / "photos", per_class=2), tmp_path / "store"
    spec, query = f"dinov2:model={own_copy}:side=28", photos / "moss" / "1.png"
    assert (
        run("index", photos, "--descriptors", spec, "--store", store, "--json").json["added"] == 6
    )
    (info,) = run("info", "--store", store, "--json").json["descriptors"].values()
    assert ":revision=" in info["pinned"] and info["size"] == 32
    assert run("search", query, "--store", store, "--json").json["hits"][0]["uri"] == str(query)

    weights = own_copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\0\1")
    unload_networks()
    result = run("search", query, "--store", store)
    assert result.code == 1 and "has changed" in result.err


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


def test_a_missing_folder_is_not_looked_for_on_the_hub(transformers, tmp_path):
    with pytest.raises(LookalikeError, match="no model folder"):
        embedded(f"huggingface:model={tmp_path / 'absent'}")
