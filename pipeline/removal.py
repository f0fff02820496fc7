"""Dropping images, or a whole source, on purpose."""

import os
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from itertools import chain

from ..core.chunks import chunks
from ..core.errors import UsageError
from ..core.uris import canonical_uri
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.catalog import require_catalog
from ..store.index import Index
from .changes import point_keys
from .ledger import Ledger
from .ownership import owner_of
from .sources import Source


def remove_images(
    what: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    store: StoreAddress = None,
    *,
    name: str = DEFAULT_NAME,
) -> int:
    """Drop images, by path or id, and sources, from an index. Return how many images that was.

    No file is touched. A source is forgotten too, but an image that its source still lists comes
    back with the next run. If anything named is not in the index, nothing is dropped.
    """
    references = [str(each) for each in ([what] if isinstance(what, str | os.PathLike) else what)]
    with open_store(store) as opened:
        require_catalog(opened, name)
        with opened.lease(name) as check_lease:
            catalog = require_catalog(opened, name)
            index = Index(opened, catalog)
            sources = [Source(**source) for source in catalog.sources]
            numbers = {source.uri: number for number, source in enumerate(sources)}
            dropped = {numbers.get(canonical_uri(reference)) for reference in references}
            images = [
                _image(index, reference, list(numbers))
                for reference in references
                if canonical_uri(reference) not in numbers
            ]
            before = index.count()
            collections = [info.name for info in catalog.live.collections.values()]
            with closing(Ledger(cache(lambda uri: owner_of(uri, sources)))) as ledger:
                for collection in collections if dropped - {None} else ():
                    ledger.load(opened, collection, 1)
                owned = (ledger.unlisted(number) for number in dropped if number is not None)
                for chunk in chunks(chain(images, *owned)):
                    check_lease()
                    for collection in collections:
                        opened.delete(collection, point_keys(chunk))
            catalog.sources = [s for s in catalog.sources if numbers[s["uri"]] not in dropped]
            catalog.pending = None
            catalog.save(opened)
            return before - index.count()


def _image(index: Index, reference: str, sources: list[str]) -> tuple[str, int]:
    entry = index.find(reference)
    if entry is None:
        raise UsageError(
            f"{reference} is neither an indexed image nor a source, so nothing was removed. "
            f"The sources are: {', '.join(sources) or 'none'}."
        )
    payload = index.collection(index.descriptors[0]).payloads([entry.key])[entry.key]
    key, tiles = payload.get("tile") or (entry.key, 1)
    return key, tiles
