"""What a source lists, gathered in one place."""

from lookalike.pipeline.records import Listing
from lookalike.pipeline.sources import list_source, resolve_source


def listed(location, *, skip=(), vector_columns=(), **columns):
    whole = Listing()
    source = resolve_source(location, **columns)
    for listing in list_source(source, skip=skip, vector_columns=vector_columns):
        whole.records.extend(listing.records)
        whole.failures.extend(listing.failures)
        whole.unlisted.extend(listing.unlisted)
        whole.fields.update(listing.fields)
    return whole


def rows(location, **options):
    """The file name, label and metadata of each image of a source that has no faults."""
    found = listed(location, **options)
    assert not (found.failures or found.unlisted)
    return [(each.uri.rpartition("/")[2], each.label, each.metadata) for each in found.records]
