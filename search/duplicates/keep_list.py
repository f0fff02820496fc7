"""The list of what to keep."""

from collections.abc import Collection, Iterator
from pathlib import Path

from ...core.reading.uris import container_of, local_path
from ...store.index import Index


def lines_to_keep(index: Index, dropped: Collection[str]) -> Iterator[str]:
    """Yield a line for each file of the index, in order, but those of the `dropped` keys.

    It covers the whole index whatever was compared, so that it is safe to delete what it lacks.
    """
    kept = {
        index.entry(key, record).uri or record.id or key
        for page in index.records.pages()
        for key, record in page.items()
        if key not in dropped
    }
    return (f"{_on_one_line(uri)}\n" for uri in sorted(kept))


def _on_one_line(uri: str) -> str:
    is_odd = len(uri.splitlines()) > 1 or uri != uri.strip()
    if is_odd and (path := local_path(uri)) and not container_of(uri) and Path(path).is_absolute():
        return Path(path).as_uri()
    return uri.replace("\n", "%0A").replace("\r", "%0D")
