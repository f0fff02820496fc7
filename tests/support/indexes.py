"""An index under test, in either store."""

from dataclasses import dataclass

import numpy as np

from lookalike.core.errors import NoIndexError
from lookalike.pipeline import index_images, reindex
from lookalike.search import Searcher


@dataclass(frozen=True)
class Place:
    store: str
    name: str = "images"

    @property
    def options(self):
        return ["--store", self.store, "--name", self.name]

    def index(self, sources, descriptors="lbp,hsv", **options):
        return index_images(sources, self.store, name=self.name, descriptors=descriptors, **options)

    def reindex(self, **options):
        return reindex(self.store, name=self.name, **options)

    def searcher(self):
        return Searcher(self.store, self.name)

    def info(self):
        with self.searcher() as searcher:
            return searcher.snapshot().info()

    def count(self):
        """How many images there are so far, in an index that may not exist yet."""
        try:
            return self.info()["images"]
        except NoIndexError:
            return 0

    def entries(self):
        with self.searcher() as searcher:
            return {entry.id: entry for entry in searcher.snapshot().entries()}

    def contents(self):
        """Every live point of every collection, to compare two indexes by.

        Points go by their image's id, since a key depends on where an image was first seen.
        """
        with self.searcher() as searcher:
            index = searcher.snapshot()
            sources = {source.id: source.uri for source in index.catalog.sources}
            points = []
            for spec in index.descriptors:
                for page in index.collection(spec).scan(fields=True):
                    entries = index.fetch(page.keys)
                    for key, vector, point in zip(
                        page.keys, page.vectors, page.payloads, strict=True
                    ):
                        entry = entries[key]
                        said = {
                            "uri": entry.uri,
                            "label": entry.label,
                            "metadata": entry.metadata,
                            "filtered by": (point["label"], point["metadata"]),
                            "sources": {sources[each] for each in np.atleast_1d(point["source"])},
                        }
                        points.append(((spec, entry.id), (vector.tobytes(), said)))
        assert len(dict(points)) == len(points), "an image is indexed twice"
        return dict(points)


def counts(summary):
    """The counts of a run that are not zero."""
    names = ("added", "updated", "moved", "removed", "unchanged", "failed")
    return {name: getattr(summary, name) for name in names if getattr(summary, name)}
