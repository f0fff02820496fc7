"""Making an export into an index again, without decoding anything."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ..core.arrays import Floats
from ..core.errors import SourceError, UsageError
from ..core.progress import Progress
from ..descriptors.weights import default_weights
from ..store.base import Layout, Store
from ..store.catalog import (
    FORMAT,
    Catalog,
    Generation,
    record_collections,
    require_known_format,
    restoring_name,
)
from ..store.collection import Encoding
from ..store.documents import decode_arrays, erase_document, write_document
from ..store.migration import upgraded_catalog, upgraded_payload, upgraded_records
from ..store.pictures import Pictures
from ..store.records import Record, image_of
from .execution import generations
from .exporting import (
    CATALOG_KEY,
    CHECKSUM_KEY,
    STATE_KEY,
    catalog_checksum,
    export_file,
    is_export,
)
from .planning.target import Request
from .sources import Source
from .summary import Summary


def find_export(sources: Sequence[Source]) -> str | None:
    """Return the file, if the sources are an export rather than a list of images."""
    for source in sources:
        uri = export_file(source.uri)
        if source.kind == "table" and not source.columns and is_export(uri):
            if len(sources) > 1:
                raise UsageError(f"{uri} is a whole index. Read it in a run of its own.")
            return uri
    return None


def restore(
    uri: str,
    store: Store,
    name: str,
    old: Catalog | None,
    request: Request,
    progress: Progress,
    summary: Summary,
) -> None:
    """Make an export the index `name`, with its settings, sources and change stamps."""
    import pyarrow as pa

    from ..core.reading.table_files import open_shard

    if old and not request.rebuild:
        raise UsageError(
            f"The index {name!r} exists. Add --rebuild to replace it with the export, or choose "
            "another --name."
        )
    with ExitStack() as stack:
        shard = open_shard(uri)
        stack.callback(shard.close, force=True)
        metadata = shard.schema_arrow.metadata
        exported = _exported_catalog(uri, metadata, "record" in shard.schema_arrow.names)
        generations.drop_unused(store, name, old)
        number = generations.next_generation(store, name, old)
        generation = _generation(uri, exported.live, request, name, number)
        if not old:
            write_document(store, restoring_name(name), True)
        generation.create_records(store)
        if exported.has_writer:
            Pictures(store, name).create(generation.settings.layout)
        states = json.loads(metadata[STATE_KEY])
        encodings = [
            Encoding(spec, info, decode_arrays(states[spec]))
            for spec, info in generation.collections.items()
        ]
        for encoding in encodings:
            generations.create_collection(store, encoding, generation)
        generations.index_filters(store, exported, generation)

        progress.stage("Reading the export", rows := shard.metadata.num_rows)
        try:
            for batch in shard.iter_batches(512):
                _write(Pictures(store, name), exported, generation, encodings, batch)
                progress.advance(batch.num_rows)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise _damaged(uri, " ".join(str(error).split())) from error
    if (count := store.count(generation.of_descriptors[0])) != rows:
        raise _damaged(uri, f"it has {count:,} of its {rows:,} rows")

    catalog = old or Catalog(name, generation)
    catalog.sources, catalog.fields = exported.sources, exported.fields
    catalog.measured = exported.measured
    catalog.generation, catalog.unfinished, catalog.mending = number, exported.unfinished, False
    generations.build_graphs(store, catalog, generation, progress.stage)
    generations.switch(catalog, generation)
    generations.count_points(store, catalog)
    catalog.save(store)
    erase_document(store, restoring_name(name))
    summary.added = rows


def _exported_catalog(uri: str, metadata: dict[bytes, bytes], has_records: bool) -> Catalog:
    try:
        document = json.loads(metadata[CATALOG_KEY])
        require_known_format(document, uri)
        if document["format"] < FORMAT and not has_records:
            return upgraded_catalog(document)
        if metadata[CHECKSUM_KEY] == catalog_checksum(metadata):
            return Catalog.from_json(document, uri)
    except (KeyError, TypeError, ValueError):
        pass
    raise _damaged(uri, "its catalog is not as it was written")


def _generation(
    uri: str, exported: Generation, request: Request, name: str, number: int
) -> Generation:
    """Name the collections that the export's points go to."""
    settings = request.applied_to(replace(exported.settings, layout=Layout()))
    specs = request.descriptors or list(exported.collections)
    if (
        replace(settings, layout=exported.settings.layout) != exported.settings
        or request.distances
        or not set(specs) <= exported.collections.keys()
    ):
        raise UsageError(f"{uri} brings its own settings. Read it as it is, and then reindex.")
    collections = {
        spec: replace(
            exported.collections[spec],
            name=generations.collection_name(name, number, position, spec),
        )
        for position, spec in enumerate(specs)
    }
    weights = default_weights(specs, {}) if request.descriptors else exported.weights
    return Generation(settings, collections, weights, *record_collections(name, number))


def _write(
    pictures: Pictures,
    exported: Catalog,
    generation: Generation,
    encodings: list[Encoding],
    batch: Any,
) -> None:
    store, keys = pictures.store, batch["key"].to_pylist()
    payloads = list(map(json.loads, batch["payload"].to_pylist()))

    def matrix(spec: str) -> Floats:
        return batch[spec].flatten().to_numpy().reshape(len(keys), -1)

    if "record" in batch.schema.names:
        rows = zip(keys, payloads, batch["record"].to_pylist(), strict=True)
        records = {
            image_of(key, payload)[0]: Record.from_json(json.loads(record))
            for key, payload, record in rows
        }
    else:
        points = dict(zip(keys, payloads, strict=True))
        records = upgraded_records(
            exported, points, lambda s: dict(zip(keys, matrix(s), strict=True))
        )
        payloads = list(map(upgraded_payload, payloads))
    if "picture" in batch.schema.names:
        for key, data in zip(keys, batch["picture"].to_pylist(), strict=True):
            if data is not None:
                pictures.write(records[key], data)
    generation.open_records(store).write(records, {})
    for encoding in encodings:
        store.upsert(*encoding.points(keys, matrix(encoding.spec), payloads))


def _damaged(uri: str, cause: str) -> SourceError:
    return SourceError(f"{uri} is damaged: {cause}. The index was not changed.")
