"""A decoded picture, with the colour spaces that descriptors share."""

import numpy as np

from .arrays import Bytes
from .compiled import kernel


class Pixels:
    """An upright 8-bit picture. Each colour space is converted once, when first asked for.

    Every array is C-contiguous and read-only, so a kernel compiles for one type alone.
    """

    __slots__ = ("_grey", "_hsv", "_rgb", "array")

    def __init__(self, array: Bytes) -> None:
        self.array = _frozen(array)
        """The picture as decoded: (rows, columns) if grey, else (rows, columns, 3)."""
        self._grey = self.array if array.ndim == 2 else None
        self._rgb = self.array if array.ndim == 3 else None
        self._hsv: Bytes | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.array.shape[0], self.array.shape[1]

    @property
    def grey(self) -> Bytes:
        """round(0.299 R + 0.587 G + 0.114 B), shape (rows, columns)."""
        if self._grey is None:
            self._grey = _frozen(_luma(self.array.reshape(-1)).reshape(self.shape))
        return self._grey

    @property
    def rgb(self) -> Bytes:
        """Shape (rows, columns, 3)."""
        if self._rgb is None:
            import cv2

            self._rgb = _frozen(cv2.cvtColor(self.array, cv2.COLOR_GRAY2RGB))
        return self._rgb

    @property
    def hsv(self) -> Bytes:
        """Shape (rows, columns, 3). Hue runs from 0 to 179, the others from 0 to 255."""
        if self._hsv is None:
            import cv2

            self._hsv = _frozen(cv2.cvtColor(self.rgb, cv2.COLOR_RGB2HSV))
        return self._hsv


def _frozen(array: np.ndarray) -> Bytes:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def _luma(rgb: Bytes) -> Bytes:
    # Pillow's and OpenCV's fixed-point weights round some colours the other way.
    grey = np.empty(rgb.size // 3, np.uint8)
    for i in range(grey.size):
        weighted = np.uint32(299 * rgb[3 * i] + 587 * rgb[3 * i + 1] + 114 * rgb[3 * i + 2] + 500)
        grey[i] = weighted // np.uint32(1000)
    return grey
