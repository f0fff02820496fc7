"""Tiny models of the real architectures, with seeded weights, made without PyTorch."""

import json
import string
import zlib

import numpy as np
import pytest
from safetensors.numpy import save_file

WIDTH, HIDDEN, LAYERS, HEADS = 32, 128, 2, 2
TEXT_LENGTH = 16
"""How many tokens the tiny `meaning` reads, with the end token. Most letters are one token."""

_TOWER = {"hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
_WORDS = ["a", "red", "bus", "at", "night", "sky", "moss", "brick", "photo", "of", "the", "sss"]


@pytest.fixture(scope="session", autouse=True)
def conversion_cache(tmp_path_factory):
    """Keep converted models out of the developer's cache. Importing the fixture is enough."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOKALIKE_CACHE_DIR", str(tmp_path_factory.mktemp("converted")))
        yield


def tiny_meaning(folder, seed=0):
    """Write a SigLIP 2 to `folder` and return it, for `meaning:model=FOLDER`.

    Its weights are random, so its vectors of texts have nothing to do with those of pictures.
    """
    tokenizer = tiny_tokenizer()
    tokens = len(tokenizer["model"]["vocab"])
    shapes = {
        "logit_scale": (1,),
        "logit_bias": (1,),
        "text_model.embeddings.token_embedding.weight": (tokens, WIDTH),
        "text_model.embeddings.position_embedding.weight": (TEXT_LENGTH, WIDTH),
        **_affine("text_model.final_layer_norm", WIDTH),
        **_affine("text_model.head", WIDTH, WIDTH),
        **_affine("vision_model.embeddings.patch_embedding", WIDTH, 3, 8, 8),
        "vision_model.embeddings.position_embedding.weight": (16, WIDTH),
        **_affine("vision_model.post_layernorm", WIDTH),
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        **_affine("vision_model.head.attention.out_proj", WIDTH, WIDTH),
        **_affine("vision_model.head.layernorm", WIDTH),
        **_mlp("vision_model.head"),
    }
    for tower in ("text_model", "vision_model"):
        for at in (f"{tower}.encoder.layers.{number}" for number in range(LAYERS)):
            shapes |= _affine(f"{at}.layer_norm1", WIDTH) | _affine(f"{at}.layer_norm2", WIDTH)
            shapes |= _mlp(at)
            for part in ("q", "k", "v", "out"):
                shapes |= _affine(f"{at}.self_attn.{part}_proj", WIDTH, WIDTH)
    tower = _TOWER | {"intermediate_size": HIDDEN}
    config = {
        "model_type": "siglip",
        "text_config": tower | {"vocab_size": tokens, "max_position_embeddings": TEXT_LENGTH},
        "vision_config": tower | {"image_size": 32, "patch_size": 8},
    }
    processor = {
        "image_processor_type": "SiglipImageProcessor",
        "size": {"height": 32, "width": 32},
        "resample": 2,
    }
    weights = _seeded(shapes, seed)
    # Most of a text is padding, which would otherwise make all texts alike.
    weights["text_model.embeddings.token_embedding.weight"][:2] *= 0.1
    weights["text_model.embeddings.position_embedding.weight"] *= 0.1
    return _save(
        folder,
        weights,
        config=config,
        preprocessor_config=processor,
        tokenizer=tokenizer,
        tokenizer_config={"tokenizer_class": "GemmaTokenizer", "model_input_names": ["input_ids"]},
    )


def tiny_dinov2(folder, registers=0, swiglu=False, prefix=""):
    """Write a DINOv2 to `folder` and return it. A classifier's weights have a `prefix`."""
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.mask_token": (1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + 5 * 5, WIDTH),
        **_affine("embeddings.patch_embeddings.projection", WIDTH, 3, 14, 14),
        **_affine("layernorm", WIDTH),
    }
    config = _TOWER | {
        "model_type": "dinov2",
        "image_size": 70,
        "patch_size": 14,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-6,
        "use_swiglu_ffn": swiglu,
    }
    if registers:
        shapes["embeddings.register_tokens"] = (1, registers, WIDTH)
        config |= {"model_type": "dinov2_with_registers", "num_register_tokens": registers}
    for at in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for half in (1, 2):
            shapes |= _affine(f"{at}.norm{half}", WIDTH)
            shapes[f"{at}.layer_scale{half}.lambda1"] = (WIDTH,)
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            shapes |= _affine(f"{at}.attention.{part}", WIDTH, WIDTH)
        if swiglu:
            shapes |= _affine(f"{at}.mlp.weights_in", 2 * 88, WIDTH)
            shapes |= _affine(f"{at}.mlp.weights_out", WIDTH, 88)
        else:
            shapes |= _mlp(at)
    processor = {
        "image_processor_type": "BitImageProcessor",
        "size": {"shortest_edge": 32},
        "crop_size": 28,
        "image_mean": [0.485, 0.456, 0.406],
        "image_std": [0.229, 0.224, 0.225],
    }
    weights = {prefix + name: tensor for name, tensor in _seeded(shapes, 0).items()}
    return _save(folder, weights, config=config, preprocessor_config=processor)


def tiny_tokenizer():
    """A `tokenizer.json` like Gemma's, which knows the letters and a few words."""
    special = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]
    pieces = [*special, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", *string.ascii_lowercase]
    merges = [(word[:end], word[end]) for word in _WORDS for end in range(1, len(word))]
    merges = list(dict.fromkeys([*merges, *(("▁", word) for word in _WORDS)]))
    pieces += [left + right for left, right in merges]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    text, end = {"Sequence": {"id": "A", "type_id": 0}}, {"id": "<eos>", "type_id": 0}
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": number, "content": token, "special": True, **flags}
            for number, token in enumerate(special)
        ],
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [text, {"SpecialToken": end}],
            "pair": [text, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<eos>": {"id": "<eos>", "ids": [1], "tokens": ["<eos>"]}},
        },
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "fuse_unk": True,
            "byte_fallback": True,
            "vocab": {piece: number for number, piece in enumerate(pieces)},
            "merges": merges,
        },
    }


def _affine(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _mlp(at):
    return _affine(f"{at}.mlp.fc1", HIDDEN, WIDTH) | _affine(f"{at}.mlp.fc2", WIDTH, HIDDEN)


def _seeded(shapes, seed):
    """No gain is 1 and no bias is 0, so that leaving one out changes the vectors."""
    weights = {}
    for name, shape in shapes.items():
        # NumPy keeps this generator's stream the same for ever, which recorded vectors need.
        values = np.random.RandomState([seed, zlib.crc32(name.encode())]).randn(*shape)
        if name.endswith("bias"):
            values *= 0.1
        elif len(shape) == 1:
            values = 1 + 0.3 * values
        elif "token" not in name and "position" not in name and "probe" not in name:
            values /= np.sqrt(values[0].size)
        weights[name] = values.astype(np.float32)
    return weights


def _save(folder, weights, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    for name, content in settings.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder
