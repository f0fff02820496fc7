"""The interface of all table readers, and the rules that give each column its role."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Protocol, cast, get_args

import numpy as np

from ....core.arrays import Floats
from ....core.entries import FieldKind
from ....core.errors import SourceError
from ....store.sources import Source

ListKind = Literal["list of text", "list of integer", "list of boolean", "list of date"]
ColumnKind = FieldKind | ListKind | Literal["image", "vector", "other"]

# In order of preference, and as `plain_name` writes them.
IMAGE_NAMES = ("image", "img", "imagebytes", "jpg", "jpeg", "png", "webp", "bytes", "content")
PATH_NAMES = (
    *("uri", "path", "imageuri", "imagepath", "imgpath", "filepath", "filename", "imagefile"),
    *("file", "image", "img", "url", "imageurl", "imgurl", "imagename"),
)
_LABEL_NAMES = ("label", "labels", "class", "classname", "category", "finelabel", "target")
_ID_NAMES = ("id", "imageid")
VERSION_NAMES = ("version", "etag")
_IMG2DATASET_COLUMNS = {"key", "status", "error_message", "url"}


class Rows(NamedTuple):
    """Consecutive rows of a table."""

    numbers: Sequence[int]
    columns: list[list[Any]]
    """In the order asked for, with None for a missing value."""
    faults: Mapping[int, str]
    """Why a row cannot be used, by its number."""


class Table(Protocol):
    """One shard or list."""

    kinds: dict[str, ColumnKind]
    unparsed_values: dict[str, str]
    """For each text column that looks like numbers or dates, a value that does not parse as one."""
    refers_to_files: set[str]
    """The columns of embedded images in which some rows have a path in place of their bytes."""
    row_word: str
    """What messages call a row: `row` if they are numbered from 0, or `line` if from 1."""

    def rows(self, wanted: Sequence[tuple[str, ColumnKind]]) -> Iterator[Rows]:
        """Read columns, each as its own kind or as text."""
        ...

    def row_count(self) -> int:
        """Count the rows."""
        ...

    def close(self) -> None:
        """Release the file."""


@dataclass(frozen=True)
class Layout:
    """The column that has each role. The others are metadata, if they can be."""

    image: str | None
    """The column of embedded bytes or of paths. None if the table has only vectors."""
    embedded: bool
    label: str | None
    id: str | None
    version: str | None
    """A column whose value changes with the image."""
    vectors: dict[str, str]
    """The columns of precomputed vectors, keyed by the user's spelling of their names."""
    metadata: dict[str, ColumnKind]
    """It includes the label's column if that holds lists, so that all the labels are shown."""
    left_out: list[str]
    from_img2dataset: bool

    @property
    def label_column(self) -> tuple[str, ColumnKind]:
        """The label's column, with the kind that it is read as."""
        return self.label or "", self.metadata.get(self.label or "", "text")

    def fault_of_id(self, id_: str | None) -> str | None:
        """Say why a row with this id cannot be indexed, if it cannot."""
        missing = self.id is not None and not id_
        return f"the row has no value in the id column {self.id!r}" if missing else None

    def columns(self) -> list[tuple[str, ColumnKind]]:
        """What a listing has to read, and as which kind."""
        texts = [self.id, self.version, None if self.embedded else self.image]
        texts += ["key", "status"] if self.from_img2dataset else []
        wanted: list[tuple[str, ColumnKind]] = [(name, "text") for name in texts if name]
        wanted += [self.label_column] if self.label else []
        wanted.extend((name, "vector") for name in self.vectors.values())
        return list(dict.fromkeys([*wanted, *self.metadata.items()]))


def find_layout(
    kinds: Mapping[str, ColumnKind],
    source: Source,
    vector_columns: Sequence[str] = (),
    *,
    with_ids: bool = True,
    more_label_names: Sequence[str] = (),
) -> Layout:
    """Give the columns their roles, or raise SourceError with the columns found.

    Without `with_ids`, columns named as ids and versions are metadata like any other.
    `more_label_names` are preferred to the usual names of a label.
    """
    by_plain_name: dict[str, list[str]] = {}
    for name in kinds:
        by_plain_name.setdefault(plain_name(name), []).append(name)
    scalars = [name for name, kind in kinds.items() if kind in get_args(FieldKind)]
    label_lists = [n for n, kind in kinds.items() if kind in ("list of text", "list of integer")]
    images = [name for name, kind in kinds.items() if kind == "image"]
    texts = [name for name, kind in kinds.items() if kind == "text"]

    def refuse(reason: str) -> SourceError:
        return SourceError(f"{reason}; its columns are {', '.join(map(repr, kinds)) or 'none'}")

    def usual(names: Sequence[str], among: Any) -> str | None:
        matches = (column for name in names for column in by_plain_name.get(name, ()))
        return next((column for column in matches if column in among), None)

    def chosen(name: str, among: Any, holds: str) -> str:
        column = name if name in kinds else usual([plain_name(name)], kinds)
        if column is None:
            raise refuse(f"it has no column {name!r}")
        if column not in among:
            raise refuse(f"its column {column!r} does not hold {holds}")
        return column

    def scalar(name: str | None, names: Sequence[str]) -> str | None:
        if not with_ids:
            return None
        return chosen(name, scalars, "single values") if name else usual(names, scalars)

    lists = [name for name, kind in kinds.items() if kind in ("vector", "list of integer")]
    vectors = {name: chosen(name, lists, "lists of numbers") for name in vector_columns}
    from_img2dataset = kinds.keys() >= _IMG2DATASET_COLUMNS
    id_ = scalar(source.id_column, (*_ID_NAMES, "key") if from_img2dataset else _ID_NAMES)
    if source.uri_column:
        image = chosen(source.uri_column, images + texts, "paths or image bytes")
    else:
        image = usual(IMAGE_NAMES, images) or usual(PATH_NAMES, texts)
        image = image or (images[0] if len(images) == 1 and not vectors else None)
    if image is None and not vectors:
        hint = f", or index its vectors with --descriptors column:name={lists[0]}" if lists else ""
        raise refuse(f"name its column of paths or image bytes with --uri-column{hint}")
    if source.label_column:
        label = chosen(source.label_column, scalars + label_lists, "labels")
    else:
        names = [*map(plain_name, more_label_names), *_LABEL_NAMES]
        label = usual(names, scalars) or usual(names, label_lists)
    version = scalar(source.stamp_column, VERSION_NAMES)
    roles = (image, None if label in label_lists else label, id_, version, *vectors.values())
    others: dict[str, ColumnKind] = {
        name: kind for name, kind in kinds.items() if name not in roles
    }
    metadata: dict[str, ColumnKind] = {
        name: kind for name, kind in others.items() if name in scalars or kind in get_args(ListKind)
    }
    left_out = [name for name in others if name not in metadata]
    return Layout(
        image, image in images, label, id_, version, vectors, metadata, left_out, from_img2dataset
    )


def list_of(kind: ColumnKind) -> ColumnKind:
    """The kind of a column of lists, given that of their elements."""
    if (lists := f"list of {kind}") in get_args(ListKind):
        return cast(ListKind, lists)
    return "vector" if kind == "number" else "other"


def element_kind(kind: ColumnKind) -> FieldKind:
    """The kind that a column of metadata is filtered as, whether or not it holds lists."""
    return cast(FieldKind, kind.removeprefix("list of "))


def as_text(value: object) -> str:
    """Write a label or an id that was stored as something else."""
    if isinstance(value, bool):
        return "true" if value else "false"
    # pandas turns whole numbers into floats as soon as one is missing.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_vector(numbers: Any) -> Floats | None:
    """Return a precomputed vector, or None if it is empty or not finite as 32-bit floats."""
    with np.errstate(over="ignore"):
        vector = np.asarray(numbers, np.float32)
    return vector if len(vector) and np.isfinite(vector).all() else None


def plain_name(column: str) -> str:
    """Reduce a column's name, so that `File Name`, `file_name` and `fileName` match."""
    return re.sub(r"[\s_-]", "", column).casefold()


def date_text(moment: datetime) -> str:
    """Write a moment as RFC 3339 in UTC. One with no zone is taken to be in UTC."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return f"{moment.isoformat()}Z"
