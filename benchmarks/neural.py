"""DINOv2 on the CPU. It needs the extra `neural`."""

from lookalike.pipeline import index_images

from .peers.neural import plain_loop
from .timing import side_by_side, spelt, times


def dinov2(inputs):
    """`index_images` on 200 pictures beside the plain float32 loop, with both models loaded."""
    yield "Lookalike, per image", "Plain loop", "Speed-up"
    folder = inputs.folder("two-hundred", 200, size=(384, 256))
    paths = sorted(folder.glob("*/*"))
    ours, theirs = side_by_side(
        lambda: index_images(folder, inputs.work / "neural", descriptors="dinov2", rebuild=True),
        lambda: plain_loop(paths),
        rounds=1,
    )
    yield spelt(ours / len(paths)), spelt(theirs / len(paths)), times(theirs / ours)


PARTS = [dinov2]
