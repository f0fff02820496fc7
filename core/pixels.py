"""A decoded picture, with the colour spaces that descriptors share."""

import numpy as np

from .arrays import Bytes
from .compiled import kernel


class Pixels:
    """An upright 8-bit picture, as a descriptor's `describe` receives it.

    Each colour space is converted once, on first use, and shared by all descriptors. Every array is
    C-contiguous and read-only, so that Numba compiles each kernel for only one array type.

    Args:
        array: uint8 values of shape (rows, columns) for grey, or (rows, columns, 3) for RGB.

    >>> red = Pixels(np.full((2, 3, 3), (255, 0, 0), np.uint8))
    >>> red.shape, red.grey[0].tolist(), red.hsv[0, 0].tolist()
    ((2, 3), [76, 76, 76], [0, 255, 255])
    """

    __slots__ = ("_grey", "_hsv", "_rgb", "array")

    def __init__(self, array: Bytes) -> None:
        self.array = _read_only(array)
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
            self._grey = _read_only(_luma(self.array.reshape(-1)).reshape(self.shape))
        return self._grey

    @property
    def rgb(self) -> Bytes:
        """Shape (rows, columns, 3)."""
        if self._rgb is None:
            import cv2

            self._rgb = _read_only(cv2.cvtColor(self.array, cv2.COLOR_GRAY2RGB))
        return self._rgb

    @property
    def hsv(self) -> Bytes:
        """Shape (rows, columns, 3). Hue runs from 0 to 179, the others from 0 to 255."""
        if self._hsv is None:
            import cv2

            self._hsv = _read_only(cv2.cvtColor(self.rgb, cv2.COLOR_RGB2HSV))
        return self._hsv


def _read_only(array: np.ndarray) -> Bytes:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def _luma(rgb: Bytes) -> Bytes:
    # Pillow and OpenCV approximate the weights, and differ from this formula by one level for some
    # colours.
    grey = np.empty(rgb.size // 3, np.uint8)
    for i in range(grey.size):
        weighted = np.uint32(299 * rgb[3 * i] + 587 * rgb[3 * i + 1] + 114 * rgb[3 * i + 2] + 500)
        grey[i] = weighted // np.uint32(1000)
    return grey
