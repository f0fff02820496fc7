"""One study's run on one collection, with a store of its own."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ...core.entries import Entry, point_key
from ...core.errors import LookalikeError
from ...pipeline import index_images
from ...pipeline.sources import list_source, resolve_source
from ...search import Searcher
from .data_sets import DataSet


@dataclass(frozen=True)
class Trial:
    """What a study is given."""

    data: str
    images: list[Entry]
    """The images that have a label, in order of id."""
    data_set: DataSet | None
    """The benchmark set that the images were recognised as, if it is one of the study's."""
    scratch: Path
    """A temporary folder."""
    progress: bool | None

    @classmethod
    def listed(
        cls, data: str, data_sets: Sequence[DataSet], scratch: Path, progress: bool | None
    ) -> Self:
        """List a source, and refuse one that has no classes to tell apart."""
        rows = (row for page in list_source(resolve_source(data)) for row in page.rows if row.label)
        images = [Entry(point_key(r.uri), r.id or r.uri, r.uri, r.label, r.metadata) for r in rows]
        if len({image.label for image in images}) < 2:
            raise LookalikeError(
                f"{data} has fewer than two classes of images. Give a folder with a subfolder for "
                "each class, or a table with a label column."
            )
        images.sort(key=lambda image: image.id)
        data_set = next((each for each in data_sets if each.matches(images)), None)
        return cls(data, images, data_set, scratch, progress)

    @property
    def class_sizes(self) -> Counter[str]:
        """How many images each label has."""
        return Counter(str(image.label) for image in self.images)

    def indexed(
        self, descriptors: Iterable[str], source: Path | None = None, **settings: Any
    ) -> Searcher:
        """Index the data, or another source, and open the index."""
        store = self.scratch / "store"
        index_images(
            source or self.data, store, descriptors=descriptors, progress=self.progress, **settings
        )
        return Searcher(store)
