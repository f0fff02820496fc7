"""A whole index as one Parquet file."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from ..core.arrays import Floats
from ..core.entries import FieldKind, Value
from ..core.errors import DamagedStoreError, LookalikeError, UsageError
from ..core.reading.files import content_hash
from ..core.reading.remote import any_filesystem
from ..core.reading.uris import canonical_uri
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.base import Payload
from ..store.documents import encode_arrays
from ..store.index import Index
from ..store.opening import require_catalog
from ..store.pictures import Pictures, is_from_writer
from ..store.records import Record, image_of, region_of

if TYPE_CHECKING:
    import pyarrow as pa

CATALOG_KEY = b"lookalike.catalog"
STATE_KEY = b"lookalike.state"
CHECKSUM_KEY = b"lookalike.checksum"

_PICTURES_PER_PAGE = 128
_VERSION_FIELDS = ["stamp", "details", "checksums"]


def export_index(
    out: str | os.PathLike[str], store: StoreAddress = None, *, name: str = DEFAULT_NAME
) -> tuple[str, int]:
    """Write an index as one Parquet file, which `index_images` reads back into any store.

    The columns are `id`, `uri`, `label`, a struct `metadata`, one list of floats per descriptor,
    the point's `key` and `payload`, and the image's `record`. The catalog is in the file's own
    metadata. An earlier export is replaced only once every vector has passed its checksum.

    Args:
        out: A `.parquet` file, or a folder; local, or an fsspec URL.
        store: A folder or a Qdrant URL. By default `LOOKALIKE_STORE`, or else `.lookalike`.
        name: The index's name in the store.

    Returns:
        The file's URI, and its number of rows.

    Example:
        `file, rows = export_index("backup.parquet", "store")`
    """
    import pyarrow.parquet as pq

    uri = export_file(canonical_uri(out))
    files, path = any_filesystem(uri)
    folder, _, file_name = path.rpartition("/")
    draft = f"{folder}/.{file_name}.partial"
    rows = 0
    with open_store(store) as opened:
        index = Index(opened, require_catalog(opened, name))
        index.require_whole()
        schema = _schema(index)
        try:
            if files.exists(path) and not is_export(uri):
                raise UsageError(f"{uri} is not an export, so it is not overwritten.")
            files.makedirs(folder, exist_ok=True)
            # Vectors hardly repeat, so a dictionary for them would only cost time.
            with (
                files.open(draft, "wb") as file,
                pq.ParquetWriter(
                    file, schema, use_dictionary=False, write_page_checksum=True
                ) as writer,
            ):
                for table in _tables(index, schema):
                    writer.write_table(table)
                    rows += len(table)
            _require_complete(index, rows)
            files.mv(draft, path)
        except OSError as error:
            raise LookalikeError(f"Cannot write {uri}: {error.strerror or error}.") from error
        finally:
            with suppress(OSError):
                files.rm_file(draft)
    return uri, rows


def is_export(uri: str) -> bool:
    """Whether a file exists and was written by `export_index`."""
    from ..core.reading.table_files import shard_schema

    schema = shard_schema(uri)
    return CATALOG_KEY in (schema.metadata or {}) and {"key", "payload"} <= set(schema.names)


def export_file(uri: str) -> str:
    """The file that a URI stands for, which may be a folder."""
    return uri if uri.lower().endswith(".parquet") else f"{uri}/index.parquet"


def _schema(index: Index) -> "pa.Schema":
    import pyarrow as pa

    lists = _keys_with_lists(index)
    metadata = []
    for key, kinds in index.catalog.fields.items():
        type_ = metadata_type(kinds)
        metadata.append((key, pa.list_(type_) if key in lists else type_))
    collections = [index.collection(spec) for spec in index.descriptors]
    catalog = replace(index.catalog, pending=None, retired={}, store="")
    states = {each.spec: encode_arrays(each.state) for each in collections}
    own = {
        CATALOG_KEY: json.dumps(asdict(catalog)).encode(),
        STATE_KEY: json.dumps(states).encode(),
    }
    return pa.schema(
        [
            *((column, pa.string()) for column in ("id", "uri", "label")),
            *([("metadata", pa.struct(metadata))] if metadata else []),
            *((each.spec, pa.list_(pa.float32(), each.info.size)) for each in collections),
            *((column, pa.string()) for column in ("key", "payload", "record")),
            *([("picture", pa.large_binary())] if index.catalog.has_writer else []),
        ],
        own | {CHECKSUM_KEY: catalog_checksum(own)},
    )


def _keys_with_lists(index: Index) -> set[str]:
    """Find the metadata keys that hold lists. The catalog records only their elements' types."""
    keys: set[str] = set()
    for page in index.records.pages() if index.catalog.fields.keys() - {"folder"} else ():
        for record in page.values():
            if any("[" in listing.metadata for listing in record.listings):
                keys.update(k for k, value in record.metadata.items() if isinstance(value, list))
    return keys


def metadata_type(kinds: Sequence[FieldKind]) -> "pa.DataType":
    """The type of a column that can hold a metadata key's values, or their elements."""
    import pyarrow as pa

    types = {
        ("integer",): pa.int64(),
        ("number",): pa.float64(),
        ("integer", "number"): pa.float64(),
        ("boolean",): pa.bool_(),
    }
    return types.get(tuple(kinds), pa.string())


def fitted(value: Value, type_: "pa.DataType") -> Any:
    """Fit a value to its column, since sources may disagree on the kind of a key."""
    import pyarrow as pa

    if isinstance(type_, pa.ListType):
        elements = value if isinstance(value, list) else [value]
        return [fitted(each, type_.value_type) for each in elements]
    if isinstance(type_, pa.TimestampType):
        return datetime.fromisoformat(str(value))
    return str(value) if type_ == pa.string() else value


def catalog_checksum(metadata: Mapping[bytes, bytes]) -> bytes:
    """Hash the catalog and fitted state. Parquet's own checksums do not cover a file's metadata."""
    return content_hash(metadata[CATALOG_KEY] + metadata[STATE_KEY]).encode()


def _tables(index: Index, schema: "pa.Schema") -> Iterator["pa.Table"]:
    import pyarrow as pa

    fields = schema.field("metadata").type if "metadata" in schema.names else ()
    types = {field.name: field.type for field in fields}
    for keys, payloads, records, vectors in _pages(index):
        entries = list(map(index.entry, keys, records, map(region_of, payloads)))
        columns: dict[str, Any] = {
            column: [getattr(entry, column) for entry in entries]
            for column in ("id", "uri", "label", "key")
        }
        columns["payload"] = list(map(json.dumps, payloads))
        columns["record"] = list(map(json.dumps, records))
        columns["picture"] = list(map(partial(_picture, index), keys, payloads, records))
        columns["metadata"] = [
            {
                key: fitted(value, types[key])
                for key, value in entry.metadata.items()
                if key in types
            }
            for entry in entries
        ]
        for spec, matrix in zip(index.descriptors, vectors, strict=True):
            columns[spec] = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
        yield pa.table({column: columns[column] for column in schema.names}, schema)


def _pages(index: Index) -> Iterator[tuple[list[str], list[Payload], list[Record], list[Floats]]]:
    """Yield the points that every collection has, each with its record, checking every vector."""
    store, collections = index.store, list(map(index.collection, index.descriptors))
    first = collections[0]
    page_size = _PICTURES_PER_PAGE if index.catalog.has_writer else first.page_size
    for page in store.scan(first.info.name, fields=True, page_size=page_size):
        payloads = dict(zip(page.keys, page.payloads, strict=True))
        images = {key: image_of(key, payload)[0] for key, payload in payloads.items()}
        records = index.records.fetch(list(set(images.values())))
        keys = [key for key in page.keys if images[key] in records]
        found = []
        for each in collections:
            points = store.fetch(each.info.name, keys, each.canonical.name, _VERSION_FIELDS)
            if not all(each.intact(points, each.canonical.name)):
                raise DamagedStoreError(each.info.name, "some vectors are not as they were written")
            for key, payload in zip(points.keys, points.payloads, strict=True):
                if not records[images[key]].describes(payload):
                    payloads[key]["stamp"] = ""  # The first run after a restore computes it again.
            present = set(points.keys)
            keys = [key for key in keys if key in present]
            found.append(points)
        if keys:
            vectors = [
                c.decode(p.in_order_of(keys).vectors)
                for c, p in zip(collections, found, strict=True)
            ]
            own = [{f: v for f, v in payloads[key].items() if f != "checksums"} for key in keys]
            yield keys, own, [records[images[key]] for key in keys], vectors


def _picture(index: Index, key: str, payload: Payload, record: Record) -> bytes | None:
    """The bytes that a writer has added, in the row of the image's first point."""
    if not is_from_writer(record) or image_of(key, payload)[0] != key:
        return None
    found = Pictures(index.store, index.catalog.name).read(record.listings[0].place)
    return found[1] if found else None


def _require_complete(index: Index, rows: int) -> None:
    """Refuse to replace an earlier export by one that lacks images."""
    catalog = index.catalog
    if (
        require_catalog(index.store, catalog.name).revision != catalog.revision
        or catalog.unfinished
    ):
        return  # A run is, or was, between two writes of an image.
    # Writers come and go without a revision, so their pictures are not in the catalog's counts.
    expected = (
        catalog.counts[catalog.live.of_descriptors[0]] if catalog.has_writer else index.count()
    )
    if (missing := expected - rows) > 0:
        raise DamagedStoreError(
            catalog.live.records, f"{missing:,} images lack a record or a vector"
        )
