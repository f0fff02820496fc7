"""A whole index as one Parquet file, and back again without decoding anything."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from ..core.entries import Entry
from ..core.errors import LookalikeError, ReadError, SourceError, UsageError
from ..core.progress import Progress
from ..core.uris import canonical_uri, local_path
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.base import Layout, Store
from ..store.catalog import Catalog, Generation, read_catalog, require_catalog
from ..store.collection import Encoding
from ..store.documents import decode_arrays, encode_arrays, erase_arrays
from ..store.gallery import scan_galleries
from ..store.index import Index
from . import generations
from .known_shards import known_shards_name
from .sources import Source
from .summary import Summary
from .target import Request

if TYPE_CHECKING:
    import pyarrow as pa

FILE_NAME = "index.parquet"
"""What an export into a folder is called."""

_CATALOG = b"lookalike.catalog"
_STATE = b"lookalike.state"


def export_index(
    out: str | os.PathLike[str], store: StoreAddress = None, *, name: str = DEFAULT_NAME
) -> tuple[str, int]:
    """Write an index to `out`, a `.parquet` file or a folder. Return the file and its row count.

    The columns are `id`, `uri`, `label`, a struct `metadata`, one list of floats per descriptor,
    and the point's `key` and `payload`. The catalog is in the file's own metadata.
    """
    import fsspec
    import pyarrow.parquet as pq

    uri = canonical_uri(out)
    uri = uri if uri.lower().endswith(".parquet") else f"{uri}/{FILE_NAME}"
    files, path = fsspec.url_to_fs(local_path(uri) or uri)
    folder, _, file_name = path.rpartition("/")
    draft = f"{folder}/.{file_name}.partial"
    rows = 0
    with open_store(store) as opened:
        index = Index(opened, require_catalog(opened, name))
        schema = _schema(index)
        try:
            if files.exists(path) and not _is_export(uri):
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


def find_export(sources: Sequence[Source]) -> str | None:
    """Return the file, if the sources are an export rather than a list of images."""
    for source in sources:
        chosen_columns = source.uri_column or source.label_column or source.id_column
        uri = source.uri if source.uri.lower().endswith(".parquet") else f"{source.uri}/{FILE_NAME}"
        if source.kind == "table" and not chosen_columns and _is_export(uri):
            if len(sources) > 1:
                raise UsageError(f"{uri} is a whole index. Read it in a run of its own.")
            return uri
    return None


def restore(
    uri: str,
    store: Store,
    name: str,
    request: Request,
    progress: Progress,
    check_lease: Callable[[], None],
    summary: Summary,
) -> None:
    """Make an export the index `name`, with its settings, sources and change stamps."""
    import pyarrow as pa

    from ..core.shards import open_shard

    shard = open_shard(uri)
    metadata = shard.schema_arrow.metadata
    exported = Catalog.from_json(json.loads(metadata[_CATALOG]), uri)
    states = json.loads(metadata[_STATE])
    settings = request.applied_to(replace(exported.live.settings, layout=Layout()))
    specs = request.descriptors or list(exported.live.collections)
    if (
        replace(settings, layout=exported.live.settings.layout) != exported.live.settings
        or request.distances
        or not set(specs) <= exported.live.collections.keys()
    ):
        raise UsageError(f"{uri} brings its own settings. Read it as it is, and then reindex.")
    old = read_catalog(store, name)
    if old and not request.rebuild:
        raise UsageError(
            f"The index {name!r} exists. Add --rebuild to replace it with the export, or choose "
            "another --name."
        )
    generations.sweep(store, name, old)

    encodings = []
    for position, spec in enumerate(specs):
        collection = generations.collection_name(name, old, position, spec)
        info = replace(exported.live.collections[spec], name=collection)
        encodings.append(Encoding(spec, info, decode_arrays(states[spec])))
        generations.create_collection(store, encodings[-1], settings.layout)
    generation = Generation(settings, {encoding.spec: encoding.info for encoding in encodings})
    catalog = old or Catalog(name, generation)
    catalog.sources, catalog.fields = exported.sources, exported.fields
    catalog.generation += 1
    generations.index_filters(store, catalog, generation)

    progress.stage("Reading the export", shard.metadata.num_rows)
    try:
        for batch in shard.iter_batches(512, columns=["key", "payload", *specs]):
            check_lease()
            keys = batch["key"].to_pylist()
            payloads = list(map(json.loads, batch["payload"].to_pylist()))
            for encoding in encodings:
                vectors = batch[encoding.spec].flatten().to_numpy().reshape(len(keys), -1)
                store.upsert(encoding.info.name, keys, encoding.encode(vectors), payloads)
            progress.advance(len(keys))
    except (pa.ArrowException, OSError) as error:
        raise SourceError(f"{uri} is damaged: {error}. The index was not changed.") from error
    finally:
        shard.close(force=True)
    generations.build_graphs(store, catalog, generation, progress.stage)
    erase_arrays(store, known_shards_name(name))
    generations.switch(catalog, generation)
    check_lease()
    catalog.save(store)
    summary.added = shard.metadata.num_rows


def _is_export(uri: str) -> bool:
    from ..core.shards import open_shard

    try:
        shard = open_shard(uri)
    except (ReadError, OSError):
        return False
    metadata, columns = shard.schema_arrow.metadata or {}, shard.schema_arrow.names
    shard.close(force=True)
    return _CATALOG in metadata and {"key", "payload"} <= set(columns)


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
            _CATALOG: json.dumps(asdict(replace(index.catalog, pending=None, retired={}))),
            _STATE: json.dumps({each.spec: encode_arrays(each.state) for each in collections}),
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
