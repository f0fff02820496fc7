"""Taking items a few at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def chunks(items: Iterable[Item], size: int = 2048) -> Iterator[list[Item]]:
    """Yield lists of `size` items, and then what is left."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
