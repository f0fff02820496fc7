"""Adding to new collections the pictures that a `Writer` added while they were being built.

A `Writer` takes no lease, and writes only to the live collections. So a rebuild catches up just
before it makes its collections live, and once more afterwards for any write in between.
"""

from ...core.chunks import chunks
from ...store.base import Store
from ...store.catalog import Catalog, Generation
from ...store.collection import Encoding
from ...store.pictures import FROM_WRITER, WRITER, writer_uri
from ...store.records import image_of
from ...store.sources import Source
from ...store.tags import source_tag, tagged
from ...store.verification import ConsistencyCheck
from ..planning.changes import Change, Update
from .extraction import Job, extract

_BATCH = 64


def catch_up(
    store: Store, catalog: Catalog, generation: Generation, encodings: list[Encoding]
) -> None:
    """Add and remove points until the generation has exactly the writers' current pictures."""
    source = Source(writer_uri(store.address, catalog.name), "writer")
    records, tile = generation.open_records(store), generation.settings.tile
    job, todo = Job(generation.settings, encodings), (1 << len(encodings)) - 1
    checks = [ConsistencyCheck(store, name, tile) for name in generation.of_descriptors]
    for page in records.pages(tagged([source_tag(WRITER)])):
        for outdated in chunks({key for each in checks for key in each.outdated(page)}, _BATCH):
            updates = {
                key: Update(page[key], source.uri_of(page[key].listings[0].place), None, page[key])
                for key in outdated
            }
            changes = [Change(key, todo, update.pack()) for key, update in updates.items()]
            extract(job, changes).write_to(records, tile)
    for name in generation.of_descriptors:
        for points in store.scan(name, fields=["tile"], where={"must": [FROM_WRITER]}):
            images = [image for image, _ in map(image_of, points.keys, points.payloads)]
            present = records.fetch(list(set(images)))
            pairs = zip(points.keys, images, strict=True)
            if removed := [key for key, image in pairs if image not in present]:
                store.delete(name, removed)
