"""From sources to an index: plan the changes, describe on Dask workers, write to Qdrant."""

from .exporting import export_index
from .indexing import index_images, reindex
from .manifest import write_manifest
from .removal import remove_images
from .repair import check_index
from .summary import IncompleteRunError, Summary
from .writer import Writer

__all__ = [
    "IncompleteRunError",
    "Summary",
    "Writer",
    "check_index",
    "export_index",
    "index_images",
    "reindex",
    "remove_images",
    "write_manifest",
]
