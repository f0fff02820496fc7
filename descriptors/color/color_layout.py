"""The colour layout of MPEG-7."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from ..resizing import resized

_SIDE = 8
_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])


def _zigzag_dct_basis() -> Floats:
    """Return the orthonormal 8×8 DCT-II basis, one function a row, in JPEG's zigzag order."""
    steps = np.arange(_SIDE)
    cosines = np.cos(np.outer(steps, steps + 0.5) * np.pi / _SIDE)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    down, across = np.divmod(np.arange(_SIDE**2), _SIDE)
    order = np.lexsort((np.where((down + across) % 2, down, across), down + across))
    return np.kron(cosines, cosines)[order].astype(np.float32)


_DCT_BASIS = _zigzag_dct_basis()


@dataclass(frozen=True)
class ColorLayout(Descriptor):
    """Roughly where each colour lies in the picture.

    The picture is averaged to 8×8 in YCbCr, with white as 1. The vector is the first `luma` cosine
    coefficients of Y in zigzag order, and then the first `chroma` of Cb and of Cr (Kasutani and
    Yamada, 2001). They are not quantised as MPEG-7's are.

    Choose it for copies that were resized or recompressed, frames of one shot, or a query drawn as
    a sketch. It does not survive cropping, mirroring or rotation.
    """

    values = "signed"
    distances = ("manhattan",)

    luma: int = 6
    chroma: int = 3

    def __post_init__(self) -> None:
        require_range("The luma of color-layout", self.luma, 1, _SIDE**2)
        require_range("The chroma of color-layout", self.chroma, 0, _SIDE**2)

    @property
    def size(self) -> int:
        return self.luma + 2 * self.chroma

    def describe(self, pixels: Pixels) -> Floats:
        blocks = resized(pixels.rgb, _SIDE, _SIDE).reshape(-1, 3) / 255
        y, cb, cr = (_DCT_BASIS @ blocks @ _YCBCR.T).T.astype(np.float32)
        return np.concatenate([y[: self.luma], cb[: self.chroma], cr[: self.chroma]])
