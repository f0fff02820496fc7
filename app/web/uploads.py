"""The limits on a picture that a request brings."""

from fastapi import UploadFile

from ...core.decoding import picture_size
from ...core.errors import ImageError, reading

MAX_UPLOAD_BYTES = 64_000_000
MAX_UPLOAD_PIXELS = 120_000_000

TOO_LARGE = f"The upload is over the limit of {MAX_UPLOAD_BYTES // 1_000_000} MB."


class TooLargeError(ImageError):
    """An upload has more pixels than the server decodes."""


def upload_name(upload: UploadFile) -> str:
    """What to call an upload in results and errors. It is never opened."""
    return upload.filename or "the upload"


def read_upload(upload: UploadFile) -> tuple[bytes, tuple[int, int]]:
    """Return a picture's bytes and size, judging it by its header."""
    data = upload.file.read()
    with reading(upload_name(upload)):
        width, height = picture_size(data)
    if width * height > MAX_UPLOAD_PIXELS:
        raise TooLargeError(
            f"{width} × {height} pixels is over the limit of {MAX_UPLOAD_PIXELS:,}."
        )
    return data, (width, height)
