"""Turning a picture upright, by the eight orientations of EXIF."""

from PIL import Image

_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = range(5, 9)


def is_upright(orientation: int) -> bool:
    """Whether an EXIF orientation needs no rotation or flip. An invalid value needs none."""
    return orientation not in _TRANSPOSITIONS


def apply_orientation(picture: Image.Image, orientation: int) -> Image.Image:
    """Rotate or flip a picture that is stored in this EXIF orientation, so that it is upright."""
    return picture if is_upright(orientation) else picture.transpose(_TRANSPOSITIONS[orientation])


def upright_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """Return the width and height that a picture has once it is turned."""
    return (size[1], size[0]) if orientation in _SIDEWAYS else size
