"""An index under test, in either store."""

from dataclasses import dataclass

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
        """Every live point of every collection, to compare two indexes by."""
        with self.searcher() as searcher:
            index = searcher.snapshot()
            return {
                (spec, key): (vector.tobytes(), payload)
                for spec in index.descriptors
                for page in index.collection(spec).scan(fields=True)
                for key, vector, payload in zip(page.keys, page.vectors, page.payloads, strict=True)
            }


def counts(summary):
    """The counts of a run that are not zero."""
    names = ("added", "updated", "removed", "unchanged", "failed")
    return {name: getattr(summary, name) for name in names if getattr(summary, name)}
