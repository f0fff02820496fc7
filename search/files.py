"""Writing the files that a user asked for."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..core.errors import LookalikeError


def write_text(path: str | os.PathLike[str], text: str | Iterable[str]) -> Path:
    """Write UTF-8, whole or in pieces, creating the folder."""
    path = Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.writelines([text] if isinstance(text, str) else text)
    except OSError as error:
        cause = "its folder is a file" if isinstance(error, FileExistsError) else error.strerror
        raise LookalikeError(f"Cannot write {path}: {cause}.") from error
    return path
