"""Keeping a data frame as a Parquet file, so that it is a source like any other.

A frame is gone when its program ends. From the file, later runs can list and read its images again.
"""

import filecmp
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

from ..core.errors import LookalikeError, SourceError, UsageError
from ..core.reading.files import content_hash, read_many
from ..core.reading.signed_urls import without_secrets
from ..core.reading.timeouts import read_deadline, read_error
from ..core.reading.uris import canonical_uri, local_path, local_uri
from ..descriptors.specs import parse_descriptor
from ..store.base import Store
from ..store.catalog import Catalog, require_valid_name
from ..store.sources import Source
from .planning.guards import too_many
from .planning.target import Request, choose_target
from .sources import list_source

_MARK = b"lookalike.frame"
_EMBEDDED_GROUP = 256
"""Rows in a row group of embedded images, of which a worker reads only the groups that it needs."""
_PATHS_GROUP = 65_536


class ArrowFrame(Protocol):
    """An Arrow table, a pandas or Polars frame, or any other that can stream itself as Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class DaskFrame(Protocol):
    """A Dask frame."""

    @property
    def columns(self) -> Any: ...

    def to_delayed(self) -> Any: ...


Frame = ArrowFrame | DaskFrame


def is_frame(source: object) -> bool:
    """Whether this is a frame, without importing any library that it could be of."""
    kind = type(source)
    streams = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "to_delayed")
    # A single column can stream itself too, and stands for the paths that it holds.
    return streams and (hasattr(kind, "columns") or hasattr(kind, "schema"))


@dataclass(frozen=True)
class KeptFrame:
    """A frame, and the source that it becomes. A later frame in the same file takes its place."""

    frame: Any
    source: Source
    in_store: bool

    @classmethod
    def of(
        cls,
        frame: Any,
        store: Store,
        name: str,
        save_as: str | os.PathLike[str] | None,
        columns: Mapping[str, Any],
    ) -> Self:
        """Choose the file: `save_as`, or else one in an embedded store."""
        require_valid_name(name)
        if save_as is None and store.shared:
            raise UsageError(
                "A frame is kept as a Parquet file for later runs, and a Qdrant server has no "
                "place for it. Name a file with save_as, where the workers can read it."
            )
        uri = canonical_uri(save_as or os.path.join(store.address, "frames", f"{name}.parquet"))
        if local_path(uri) is None or not uri.lower().endswith(".parquet"):
            raise UsageError(
                f"save_as must be a local .parquet file, not {save_as}. For an object store, "
                "write the frame there yourself and index that."
            )
        source = Source(uri, "table", **columns)
        if save_as and _path(source).exists() and not _is_kept_frame(uri):
            raise UsageError(f"{uri} was not saved from a frame, so it is not overwritten.")
        return cls(frame, source, save_as is None)

    def save(self, catalog: Catalog | None, request: Request, allow_removals: bool) -> None:
        """Write the file. The caller holds the index's lease."""
        vectors = list(choose_target(catalog, request).columns.values())
        with self._drafted(catalog, vectors) as draft:
            if self._is_same(draft):
                return
            if catalog and (old := self._known(catalog)) and not allow_removals:
                _refuse_loss(old, draft, catalog, vectors)
            _move(_path(draft), _path(self.source))

    @contextmanager
    def previewed(self, catalog: Catalog | None, request: Request) -> Iterator[Source]:
        """Give a source that a dry run can plan for, without touching the file."""
        vectors = list(choose_target(catalog, request).columns.values())
        with self._drafted(catalog, vectors) as draft:
            if self._known(catalog) and not self._is_same(draft):
                raise UsageError(
                    f"A dry run cannot plan a changed frame without replacing {self.source.uri}."
                )
            yield self.source if self._is_same(draft) else draft

    @contextmanager
    def _drafted(self, catalog: Catalog | None, vectors: list[str]) -> Iterator[Source]:
        import pyarrow as pa

        source = replace(self._known(catalog) or self.source, **self.source.columns)
        with tempfile.TemporaryDirectory(prefix="lookalike-") as folder:
            draft = os.path.join(os.path.realpath(folder), "frame.parquet")
            try:
                _write(_batches(self.frame, folder), draft, source, vectors, self.in_store)
            except (pa.ArrowException, SourceError) as error:
                cause = "; ".join(map(str, error.args))
                raise SourceError(f"Cannot use the frame: {cause}.") from error
            yield replace(source, uri=local_uri(draft))

    def _known(self, catalog: Catalog | None) -> Source | None:
        sources = catalog.sources if catalog else ()
        return next((each for each in sources if each.uri == self.source.uri), None)

    def _is_same(self, draft: Source) -> bool:
        file = _path(self.source)
        return file.exists() and filecmp.cmp(_path(draft), file, shallow=False)


def _refuse_loss(old: Source, new: Source, catalog: Catalog, vectors: list[str]) -> None:
    """Guard the images before the file is replaced, since it may have the only copy of them."""
    known = {name for names in _names(new, vectors) for name in names}
    columns = (parse_descriptor(spec).column for spec in catalog.live.collections)
    try:
        lost = Counter(known.isdisjoint(each) for each in _names(old, list(filter(None, columns))))
    except SourceError:  # The file is missing or damaged, and this frame is what can mend it.
        return
    if lost[True] and too_many(lost[True], lost.total(), old.uri, nothing_left=not lost[False]):
        raise SourceError(
            f"The frame lacks {lost[True]:,} of the {lost.total():,} images of the one that it "
            "would replace, so nothing was changed. To keep both, give it a file of its own with "
            "save_as. To replace the other, set allow_removals."
        )


def _move(draft: Path, file: Path) -> None:
    """Put the draft in the file's place, in one step."""
    partial = file.with_name(f".{file.name}.partial")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, partial)
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(file)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise LookalikeError(f"Cannot write {file}: {read_error(error)}.") from error


def _batches(frame: Any, folder: str) -> Any:
    """Stream a frame as Arrow, with one partition of a Dask frame in memory at a time."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyarrow.dataset import dataset

    if not hasattr(type(frame), "to_delayed"):
        return pa.RecordBatchReader.from_stream(_with_paths_as_text(frame))
    files = []
    for number, partition in enumerate(frame.to_delayed()):
        files.append(os.path.join(folder, f"{number}.parquet"))
        pq.write_table(
            pa.table(_with_paths_as_text(partition.compute())).replace_schema_metadata(), files[-1]
        )
    # A column of objects has no type in a partition where all its values are missing.
    schema = pa.unify_schemas(list(map(pq.read_schema, files)), promote_options="permissive")
    tables = (dataset(file, schema).to_table() for file in files)
    batches = (batch for table in tables for batch in table.to_batches())
    return pa.RecordBatchReader.from_batches(schema, batches)


def _with_paths_as_text(frame: Any) -> Any:
    """A column of pandas may hold `Path` objects, for which Arrow has no type."""
    if not hasattr(type(frame), "select_dtypes"):
        return frame
    frame = frame.copy(deep=False)
    for name in frame.columns[frame.dtypes == "object"]:
        if any(isinstance(cell, os.PathLike) for cell in frame[name]):
            frame[name] = [os.fspath(x) if isinstance(x, os.PathLike) else x for x in frame[name]]
    return frame


def _write(reader: Any, path: str, source: Source, vectors: list[str], in_store: bool) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from .sources.tables.arrow import column_kinds, has_paths
    from .sources.tables.columns import find_layout

    schema = reader.schema
    kinds = column_kinds(schema)
    layout = find_layout(kinds, source, vectors)
    texts = [name for name, kind in kinds.items() if kind in ("text", "list of text")]
    place = schema.get_field_index(layout.image) if layout.image else None
    if place is not None and not layout.embedded:
        schema = schema.set(place, pa.field(layout.image, pa.string()))
    schema = schema.with_metadata({**(schema.metadata or {}), _MARK: b"1"})
    with pq.ParquetWriter(path, schema, write_page_checksum=True) as writer:
        for batch in reader:
            columns = batch.columns
            for name in texts if in_store else ():
                _refuse_secrets(name, batch.column(name).to_pylist())
            if place is not None and (not layout.embedded or has_paths(columns[place].type)):
                cells = list(map(_absolute, columns[place].to_pylist()))
                columns[place] = pa.array(cells, schema.field(place).type)
            rows = _EMBEDDED_GROUP if layout.embedded else _PATHS_GROUP
            writer.write_batch(pa.record_batch(columns, schema), rows)
    if not pq.read_metadata(path).num_rows:
        raise SourceError("it has no rows")


def _absolute(cell: Any) -> Any:
    """A frame's relative path starts at the working folder, and a file's at the file's own."""
    if isinstance(cell, dict) and cell["bytes"] is None:
        return cell | {"path": _absolute(cell["path"])}
    if isinstance(cell, str) and cell and local_path(cell) == cell:
        return os.path.join(os.getcwd(), os.path.expanduser(cell))
    return cell


def _refuse_secrets(column: str, values: list[Any]) -> None:
    texts = (each for value in values for each in (value if isinstance(value, list) else [value]))
    if any(isinstance(text, str) and without_secrets(text) != text for text in texts):
        raise SourceError(
            f"its column {column!r} has signed URLs, whose secrets are never kept in a store; "
            "name a file of your own for it with save_as"
        )


def _names(source: Source, vectors: list[str]) -> Iterator[list[str]]:
    """Yield what each row could be recognised by: its id, and its path or else its content."""
    for page in list_source(source, vector_columns=vectors, quiet=True):
        embedded = [row.uri for row in page.rows if row.uri and not row.stamp]
        contents = dict(
            zip(embedded, map(_hash, read_many(embedded, read_deadline())), strict=True)
        )
        for row in page.rows:
            own = b"".join(vector.tobytes() for vector in (row.vectors or {}).values())
            content = contents.get(row.uri) or without_secrets(row.uri) or content_hash(own)
            yield [content, f"id {row.id}"] if row.id else [content]


def _hash(data: bytes | LookalikeError) -> str | None:
    return content_hash(data) if isinstance(data, bytes) else None


def _is_kept_frame(path: str) -> bool:
    from ..core.reading.table_files import shard_schema

    return _MARK in (shard_schema(path).metadata or {})


def _path(source: Source) -> Path:
    return Path(local_path(source.uri) or source.uri)
