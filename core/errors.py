"""Errors that a user can act on. The command line prints them as one sentence."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from .signed_urls import without_secrets


class LookalikeError(Exception):
    """Base of every error that Lookalike raises on purpose."""

    def __str__(self) -> str:
        return without_secrets(super().__str__())


class UsageError(LookalikeError, ValueError):
    """An argument is wrong, whatever the state of the data."""


class ImageError(LookalikeError):
    """The content is not a picture that can be decoded whole."""


class ReadError(LookalikeError):
    """The bytes could not be fetched, which says nothing about the picture."""


class MissingFileError(ReadError):
    """The file does not exist."""


class SourceError(LookalikeError):
    """A folder or table cannot be listed."""


class MissingSourceError(SourceError):
    """The folder or table does not exist."""


class StoreError(LookalikeError):
    """The store is unreachable, or refused or failed a request."""


class NoCollectionError(StoreError):
    """The store lacks a collection, which was dropped or never created."""


class DamagedStoreError(StoreError):
    """The files of one collection are damaged. `collection` is its name."""

    def __init__(self, collection: str, cause: str = "its files cannot be read") -> None:
        super().__init__(collection, cause)
        self.collection, self.cause = collection, cause

    def __str__(self) -> str:
        return (
            f"The collection {self.collection} is damaged: {self.cause}. "
            "Run `lookalike check --repair`."
        )


class NoIndexError(StoreError):
    """Nothing has been indexed under this name."""


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the picture in a decoder's errors, which give only the cause."""
    try:
        yield
    except (ImageError, ReadError) as error:
        raise type(error)(f"Cannot read {name}: {error}.") from None


def unknown(kind: str, given: object, known: Iterable[str]) -> UsageError:
    """Build the error for a name that is not among `known`, suggesting the nearest.

    >>> str(unknown("distance", "chi", ["chi2", "d1"]))
    "Unknown distance 'chi'. Did you mean 'chi2'? Choose from: chi2, d1."
    """
    names = list(known)
    nearest = get_close_matches(str(given).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f" Choose from: {', '.join(names)}." if names else " There are none."
    return UsageError(f"Unknown {kind} {given!r}.{hint}{choices}")


def require_range(name: str, value: float, low: float, high: float | None = None) -> None:
    """Refuse a number outside `low`..`high`, both included."""
    if not (value >= low and (high is None or value <= high)):
        allowed = f"at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise UsageError(f"{name} must be {allowed}, not {value}.")
