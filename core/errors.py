"""Errors that a user can act on. The command line prints them as one sentence."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from .reading.signed_urls import without_secrets


class LookalikeError(Exception):
    """Base of every error that Lookalike raises on purpose.

    Its message is one sentence for the user, with the secrets of any signed URL removed.

    >>> from lookalike.descriptors import describe
    >>> try:
    ...     describe(b"not a picture", "lbp")
    ... except LookalikeError as error:
    ...     print(f"{type(error).__name__}: {error}")
    ImageError: not an image in a supported format
    """

    def __str__(self) -> str:
        return without_secrets(super().__str__())


class UsageError(LookalikeError, ValueError):
    """An argument is wrong, whatever the state of the data: an unknown descriptor, or `k=0`."""


class ImageError(LookalikeError):
    """The bytes are not a picture that can be decoded whole: a text file, or a truncated JPEG."""


class ReadError(LookalikeError):
    """The bytes could not be fetched, as after a timeout. The picture itself may be fine."""


class MissingFileError(ReadError):
    """The file does not exist."""


class SourceError(LookalikeError):
    """A folder or table cannot be listed: it is missing, unreadable or lacks a needed column."""


class MissingSourceError(SourceError):
    """The folder or table does not exist."""


class StoreError(LookalikeError):
    """The store is unreachable, or refused or failed a request."""


class NoCollectionError(StoreError):
    """The store lacks a collection, which was dropped or never created."""


class DamagedStoreError(StoreError):
    """The files of one collection are damaged.

    Args:
        collection: The name of the Qdrant collection.
        cause: What is wrong with it, as a clause.

    >>> print(DamagedStoreError("lbp", "a file is missing"))
    The collection lbp is damaged: a file is missing. Run `lookalike check --repair`.
    """

    def __init__(self, collection: str, cause: str = "its files cannot be read") -> None:
        super().__init__(collection, cause)
        self.collection, self.cause = collection, cause

    def __str__(self) -> str:
        return (
            f"The collection {self.collection} is damaged: {self.cause}. "
            "Run `lookalike check --repair`."
        )


class NoIndexError(StoreError):
    """The store has no index of this name, as when a search comes before any indexing."""


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Add the image's name to any `ImageError` or `ReadError` that is raised inside the block."""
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
