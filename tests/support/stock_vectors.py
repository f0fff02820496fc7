"""What `transformers` makes of the tiny models, recorded so that tests need no PyTorch.

To record it again, install the extra `neural` and run `python -m support.stock_vectors` in
`tests/`. Where that extra is installed, a test holds the record to the library.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from .networks import TEXT_LENGTH, tiny_dinov2, tiny_meaning

RECORD = Path(__file__).with_suffix(".npz")

_RANDOM = np.random.RandomState(0)
PICTURES = [
    *(
        _RANDOM.randint(256, size=(*shape, 3)).astype(np.uint8)
        for shape in [(3, 4), (9, 5), (1, 1)]
    ),
    np.kron(_RANDOM.randint(256, size=(6, 9, 3)), np.ones((17, 13, 1))).astype(np.uint8),
    np.kron(_RANDOM.randint(256, size=(8, 5, 3)), np.ones((9, 11, 1))).astype(np.uint8),
]
TEXTS = ["a red bus at night", "Moss", "the  sky, é 猫", "sssssss<mask>a", "x" * (TEXT_LENGTH - 1)]

DINOV2S = {
    "enlarged": (tiny_dinov2, 98),
    "with pixels left over": (tiny_dinov2, 47),
    "with registers": (partial(tiny_dinov2, registers=2), 42),
    "with SwiGLU": (partial(tiny_dinov2, swiglu=True), 70),
    "of a classifier": (partial(tiny_dinov2, prefix="dinov2."), 28),
}
"""What writes each kind of DINOv2, and the side that it is run at."""


def stock_vectors(scratch):
    """Run `transformers` in float32, and return its unit vectors by name."""
    import torch
    from torch.nn.functional import normalize
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    def inputs(folder, **options):
        processor = AutoImageProcessor.from_pretrained(folder, backend="pil")
        return processor(list(map(Image.fromarray, PICTURES)), return_tensors="pt", **options)

    found = {}
    with torch.no_grad():
        for name, (write, side) in DINOV2S.items():
            folder = write(scratch / name)
            whole = inputs(folder, size={"height": side, "width": side}, do_center_crop=False)
            tokens = AutoModel.from_pretrained(folder)(**whole).last_hidden_state
            found[name] = normalize(tokens[:, 0]) + normalize(tokens[:, 1:].mean(1))
        folder = tiny_meaning(scratch / "meaning")
        model = AutoModel.from_pretrained(folder)
        words = AutoTokenizer.from_pretrained(folder)(
            [text.lower() for text in TEXTS],
            padding="max_length",
            max_length=TEXT_LENGTH,
            padding_side="right",
            return_tensors="pt",
        )
        found["pictures"] = model.get_image_features(**inputs(folder)).pooler_output
        found["texts"] = model.get_text_features(words["input_ids"]).pooler_output
    return {name: normalize(vectors).numpy() for name, vectors in found.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(RECORD, **stock_vectors(Path(scratch)))
