"""The networks as the `transformers` documentation runs them, with PyTorch's own threads.

Run as a script, it loads SigLIP 2 and embeds its arguments: `python neural.py "a red bus"`.
"""

import sys
from functools import cache

import numpy as np
from PIL import Image

MODELS = {"dinov2": "facebook/dinov2-small", "meaning": "google/siglip2-base-patch16-224"}
_WHOLE_AT_196 = {"size": {"height": 196, "width": 196}, "do_center_crop": False}


@cache
def load(name):
    """Return a model's processor and the model, in float32."""
    from transformers import AutoModel, AutoProcessor

    return AutoProcessor.from_pretrained(MODELS[name]), AutoModel.from_pretrained(MODELS[name])


def plain_loop(name, images, batch_size=16):
    """Return a unit vector for each file or array, at the descriptor's input size and pooling."""
    import torch
    from torch.nn.functional import normalize

    processor, model = load(name)
    batches = []
    for start in range(0, len(images), batch_size):
        batch = [_opened(image) for image in images[start : start + batch_size]]
        with torch.no_grad():
            if name == "meaning":
                inputs = processor(images=batch, return_tensors="pt")
                pooled = model.get_image_features(**inputs).pooler_output
            else:
                inputs = processor(images=batch, return_tensors="pt", **_WHOLE_AT_196)
                tokens = model(**inputs).last_hidden_state
                pooled = normalize(tokens[:, 0]) + normalize(tokens[:, 1:].mean(1))
        batches.append(normalize(pooled).numpy())
    return np.concatenate(batches)


def embed_texts(texts):
    """Return SigLIP 2's unit vector for each text, in lower case and padded as it was trained."""
    import torch

    processor, model = load("meaning")
    lowered = [text.lower() for text in texts]
    inputs = processor(text=lowered, padding="max_length", max_length=64, return_tensors="pt")
    with torch.no_grad():
        pooled = model.get_text_features(**inputs).pooler_output
    return torch.nn.functional.normalize(pooled).numpy()


def _opened(image):
    opened = Image.fromarray(image) if isinstance(image, np.ndarray) else Image.open(image)
    return opened.convert("RGB")


if __name__ == "__main__":
    print(embed_texts(sys.argv[1:]).shape)
