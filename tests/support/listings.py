"""What a source lists, gathered in one place."""

from lookalike.pipeline.sources import list_source, resolve_source
from lookalike.pipeline.sources.rows import Page


def listed(location, *, skip=(), vector_columns=(), **columns):
    whole = Page()
    source = resolve_source(location, **columns)
    for page in list_source(source, skip=skip, vector_columns=vector_columns):
        whole.rows.extend(page.rows)
        whole.failures.extend(page.failures)
        whole.unlisted.extend(page.unlisted)
        whole.fields.update(page.fields)
    return whole


def rows(location, **options):
    """The file name, label and metadata of each image of a source that has no faults."""
    found = listed(location, **options)
    assert not (found.failures or found.unlisted)
    return [(each.uri.rpartition("/")[2], each.label, each.metadata) for each in found.rows]
