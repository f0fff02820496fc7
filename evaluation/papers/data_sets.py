"""The benchmark sets of the papers. Lookalike neither holds nor downloads them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.decoding import picture_size
from ...core.entries import Entry
from ...core.errors import ImageError, ReadError


@dataclass(frozen=True)
class DataSet:
    """A benchmark set. It has no official checksum, so it is recognised by its counts and sizes."""

    folder: str
    """Its usual name within a folder of several sets."""
    name: str
    credit: str
    classes: int
    per_class: int
    sides: tuple[int, int]
    """The sides of its images in pixels, the shorter first."""

    def matches(self, images: Sequence[Entry]) -> bool:
        """Whether the images fill this set's classes exactly, and the first is of its size."""
        sizes = Counter(image.label for image in images).values()
        if len(sizes) != self.classes or set(sizes) != {self.per_class}:
            return False
        try:
            return tuple(sorted(picture_size(images[0].uri))) == self.sides
        except (ImageError, ReadError):
            return False


WANG = DataSet(
    "wang", "Wang", "Wang, Li and Wiederhold, 2001; photographs by Corel", 10, 100, (256, 384)
)
BRODATZ = DataSet("brodatz", "Brodatz", "Brodatz, 1966", 112, 1, (640, 640))
BRODATZ_TILES = DataSet("brodatz-tiles", "Brodatz", BRODATZ.credit, 112, 25, (128, 128))
COIL_20 = DataSet("coil20", "COIL-20", "Nene, Nayar and Murase, 1996", 20, 72, (128, 128))
ORL = DataSet(
    "orl", "ORL", "Olivetti Research Laboratory; Samaria and Harter, 1994", 40, 10, (92, 112)
)
ETH_80 = DataSet("eth80", "ETH-80", "Leibe and Schiele, 2003", 8, 410, (256, 256))
