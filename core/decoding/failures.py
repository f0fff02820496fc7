"""Whatever a decoder raises, as an `ImageError`."""

from typing import BinaryIO

from PIL import Image

from ..errors import ImageError, LookalikeError
from .formats import open_picture
from .formats.base import MAX_PIXELS


class _AsImageError:
    """A context manager that turns any exception of a decoding library into an `ImageError`."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, LookalikeError):
            raise ImageError(_cause(error)) from error


as_image_error = _AsImageError()


def check_header(file: BinaryIO) -> None:
    """Refuse a file whose header shows that it cannot be decoded, before the rest is read."""
    with as_image_error:
        open_picture(file)


def _cause(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return f"the picture is over the limit of {MAX_PIXELS:,} pixels"
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    detail = " ".join(str(error).split()) or type(error).__name__
    return f"the picture is damaged or truncated ({detail})"
