"""Writing the files that a user asked for."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...core.errors import LookalikeError


def write_bytes(path: str | os.PathLike[str], data: bytes | Iterable[bytes]) -> Path:
    """Write a file, whole or in pieces, creating its folder."""
    path = Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
    except OSError as error:
        cause = "its folder is a file" if isinstance(error, FileExistsError) else error.strerror
        raise LookalikeError(f"Cannot write {path}: {cause}.") from error
    return path


def write_text(path: str | os.PathLike[str], text: str | Iterable[str]) -> Path:
    """Likewise, as UTF-8."""
    pieces = [text] if isinstance(text, str) else text
    return write_bytes(path, (piece.encode(errors="backslashreplace") for piece in pieces))
