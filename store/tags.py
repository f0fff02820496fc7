"""Numbers that a record carries, so that Qdrant can pick out the few records that a run needs.

Reading every record of a large index would cost more than a small run's own work. A tag is a hash,
so it may also pick out a record that is not needed, which does no harm.
"""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from zlib import crc32

from .base import Filter

TAGS = "tags"
"""The payload key."""


def source_tag(source: str) -> int:
    """The tag of the images that a source lists."""
    return _unique(source)


def part_tag(source: str, part: str) -> int:
    """The tag of the images in one folder or table file."""
    return _unique(f"{source}\0{part}")


def name_tag(source: str, name: str) -> int:
    """The tag of the image that has this id or place in a source."""
    return _short(f"{source}\0{name}")


def file_tag(uri: str) -> int:
    """The tag of the images with this file name, whichever source lists them."""
    return _short(uri.rpartition("/")[2].rpartition("#")[2])


def content_tag(content: str) -> int:
    """The tag of the images with this content hash."""
    return _short(content)


def tagged(tags: Iterable[int]) -> Filter:
    """The filter for the records that have any of the tags."""
    return {"must": [{"key": TAGS, "match": {"any": sorted(tags)}}]}


@lru_cache(maxsize=1024)
def _unique(text: str) -> int:
    """63 bits, so that no two sources or parts share one."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest()) >> 1


def _short(text: str) -> int:
    return crc32(text.encode(errors="replace"))
