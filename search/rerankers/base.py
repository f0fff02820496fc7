"""What a reranker is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from ...core.arrays import Floats
from ...core.entries import Region
from ...store.base import Filter
from ..queries import Query
from ..ranking.scoring import Scorer


class Prepared(NamedTuple):
    """What a reranker has worked out for one query, before the shortlist is made."""

    proposals: Sequence[str] = ()
    """The keys of images that belong on the shortlist, however far they are."""
    own: Any = None
    """Whatever else the reranker wants passed from `prepare` to `rerank`."""


class Feedback(NamedTuple):
    """The examples of a single query with relevance feedback, which its distances came from."""

    distances: Floats
    """Shape (examples, images)."""
    combine: Callable[[Floats, Floats], Floats]
    """Maps (examples, images) and (examples, examples) distances to one distance per image."""


@dataclass(frozen=True)
class Shortlist:
    """Some images, and how far they are from one or more queries."""

    keys: Sequence[str]
    distances: Floats
    """Shape (queries, images), with inf for an image that a query must not find."""
    queries: Sequence[Prepared]
    between: Callable[[], Floats]
    """Returns the distances among the images."""
    feedback: Feedback | None = None


class Reranker(ABC):
    """Reorders shortlists for one search or one row of an evaluation, on many threads."""

    depth: ClassVar[int]
    """How many of a query's nearest images its shortlist holds."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer

    def prepare(self, query: Query, region: Region | None, where: Filter | None) -> Prepared:
        """Analyse the query itself, for a reranker that needs more than its distances."""
        return Prepared()

    @abstractmethod
    def rerank(self, shortlist: Shortlist) -> Floats:
        """Return new distances in the shape of the shortlist's. inf stays inf."""
