"""DINOv2 as the `transformers` documentation runs it: float32, with PyTorch's own threads."""

from functools import cache

import numpy as np
from PIL import Image

MODEL = "facebook/dinov2-small"


@cache
def load():
    """Call it before timing, so that loading is left out."""
    from transformers import AutoImageProcessor, AutoModel

    return AutoImageProcessor.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()


def plain_loop(paths, batch_size=16):
    """Return a unit vector for each file."""
    import torch

    processor, model = load()
    batches = []
    for start in range(0, len(paths), batch_size):
        images = [Image.open(path).convert("RGB") for path in paths[start : start + batch_size]]
        with torch.no_grad():
            output = model(**processor(images=images, return_tensors="pt"))
        batches.append(torch.nn.functional.normalize(output.pooler_output).numpy())
    return np.concatenate(batches)
