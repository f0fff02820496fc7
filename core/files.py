"""Fetching the bytes behind a URI."""

from pathlib import Path

from .errors import MissingFileError, ReadError


def read_bytes(uri: str) -> bytes:
    """Read a local file."""
    try:
        return Path(uri).read_bytes()
    except FileNotFoundError:
        raise MissingFileError("no such file") from None
    except OSError as error:
        raise ReadError(error.strerror or str(error)) from error
