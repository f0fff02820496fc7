"""Making an export into an index again, without decoding anything."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..core.errors import SourceError, UsageError
from ..core.progress import Progress
from ..store.base import Layout, Store
from ..store.catalog import Catalog, Generation, read_catalog
from ..store.collection import Encoding
from ..store.documents import decode_arrays, erase_arrays
from . import generations
from .exporting import CATALOG_KEY, STATE_KEY, export_file, is_export
from .known_shards import known_shards_name
from .sources import Source
from .summary import Summary
from .target import Request


def find_export(sources: Sequence[Source]) -> str | None:
    """Return the file, if the sources are an export rather than a list of images."""
    for source in sources:
        chosen_columns = source.uri_column or source.label_column or source.id_column
        uri = export_file(source.uri)
        if source.kind == "table" and not chosen_columns and is_export(uri):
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
    exported = Catalog.from_json(json.loads(metadata[CATALOG_KEY]), uri)
    states = json.loads(metadata[STATE_KEY])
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
