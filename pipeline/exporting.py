"""A whole index as one Parquet file."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from ..core.entries import Entry
from ..core.errors import LookalikeError, UsageError
from ..core.remote import any_filesystem
from ..core.uris import canonical_uri
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.catalog import require_catalog
from ..store.documents import encode_arrays
from ..store.gallery import scan_galleries
from ..store.index import Index

if TYPE_CHECKING:
    import pyarrow as pa

CATALOG_KEY = b"lookalike.catalog"
STATE_KEY = b"lookalike.state"


def export_index(
    out: str | os.PathLike[str], store: StoreAddress = None, *, name: str = DEFAULT_NAME
) -> tuple[str, int]:
    """Write an index to `out`, a `.parquet` file or a folder. Return the file and its row count.

    The columns are `id`, `uri`, `label`, a struct `metadata`, one list of floats per descriptor,
    and the point's `key` and `payload`. The catalog is in the file's own metadata.
    """
    import pyarrow.parquet as pq

    uri = export_file(canonical_uri(out))
    files, path = any_filesystem(uri)
    folder, _, file_name = path.rpartition("/")
    draft = f"{folder}/.{file_name}.partial"
    rows = 0
    with open_store(store) as opened:
        index = Index(opened, require_catalog(opened, name))
        schema = _schema(index)
        try:
            if files.exists(path) and not is_export(uri):
                raise UsageError(f"{uri} is not an export, so it is not overwritten.")
            files.makedirs(folder, exist_ok=True)
            # Vectors hardly repeat, so a dictionary for them would only cost time.
            with (
                files.open(draft, "wb") as file,
                pq.ParquetWriter(file, schema, use_dictionary=False) as writer,
            ):
                for table in _tables(index, schema):
                    writer.write_table(table)
                    rows += len(table)
            files.mv(draft, path)
        except OSError as error:
            raise LookalikeError(f"Cannot write {uri}: {error.strerror or error}.") from error
        finally:
            with suppress(OSError):
                files.rm_file(draft)
    return uri, rows


def is_export(uri: str) -> bool:
    """Whether a file exists and was written by `export_index`."""
    from ..core.shards import shard_schema

    schema = shard_schema(uri)
    return CATALOG_KEY in (schema.metadata or {}) and {"key", "payload"} <= set(schema.names)


def export_file(uri: str) -> str:
    """The file that a URI stands for, which may be a folder."""
    return uri if uri.lower().endswith(".parquet") else f"{uri}/index.parquet"


def _schema(index: Index) -> "pa.Schema":
    import pyarrow as pa

    types = {
        ("integer",): pa.int64(),
        ("number",): pa.float64(),
        ("integer", "number"): pa.float64(),
        ("boolean",): pa.bool_(),
    }
    fields = index.catalog.fields.items()
    metadata = [(key, types.get(tuple(kinds), pa.string())) for key, kinds in fields]
    collections = [index.collection(spec) for spec in index.descriptors]
    return pa.schema(
        [
            *((column, pa.string()) for column in ("id", "uri", "label")),
            *([("metadata", pa.struct(metadata))] if metadata else []),
            *((each.spec, pa.list_(pa.float32(), each.info.size)) for each in collections),
            *((column, pa.string()) for column in ("key", "payload")),
        ],
        {
            CATALOG_KEY: json.dumps(asdict(replace(index.catalog, pending=None, retired={}))),
            STATE_KEY: json.dumps({each.spec: encode_arrays(each.state) for each in collections}),
        },
    )


def _tables(index: Index, schema: "pa.Schema") -> Iterator["pa.Table"]:
    import pyarrow as pa

    texts = set()
    if "metadata" in schema.names:
        texts = {field.name for field in schema.field("metadata").type if field.type == pa.string()}
    for page in scan_galleries(list(map(index.collection, index.descriptors)), fields=True):
        entries = list(map(Entry.from_payload, page.keys, page.payloads))
        columns: dict[str, Any] = {
            column: [getattr(entry, column) for entry in entries]
            for column in ("id", "uri", "label", "key")
        }
        columns["payload"] = list(map(json.dumps, page.payloads))
        columns["metadata"] = [
            {key: str(value) if key in texts else value for key, value in entry.metadata.items()}
            for entry in entries
        ]
        for spec, vectors in zip(index.descriptors, page.vectors, strict=True):
            columns[spec] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        yield pa.table({column: columns[column] for column in schema.names}, schema)
