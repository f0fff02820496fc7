"""What a run did."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..core.errors import LookalikeError
from ..core.reading.signed_urls import without_secrets
from .sources.rows import Failure

log = logging.getLogger("lookalike")

MOST_LISTED = 1000
"""How many failures, and how many steps of a plan, a summary holds."""


class Step(NamedTuple):
    """One line of a plan, as `--dry-run` prints it."""

    action: Literal["add", "update", "move", "remove"]
    uri: str
    was: str | None = None
    """The previous URI of an image that has moved."""


@dataclass
class Summary:
    """What a run of `index_images` or `reindex` did, as counts of images.

    In a tiled index the counts are of tiles, except `failed`.

    Attributes:
        added, updated, removed, unchanged: How the index changed.
        failed: Images that were skipped. `failures` gives the causes.
        seconds: The run's wall-clock time.

    Example:
        `for failure in index_images("photos").failures: print(failure.uri, failure.cause)`
    """

    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    failed: int = 0
    seconds: float = 0.0
    graph_seconds: float = 0.0
    """The part of `seconds` that went on building search graphs."""
    failures: list[Failure] = field(default_factory=list, repr=False)
    """The first thousand, each with its cause. All are logged."""
    moved: int = 0
    """Images that were recognised at another place, and so not described again."""
    plan: list[Step] | None = field(default=None, repr=False)
    """In a dry run, the first thousand steps. The counts are then of what a run would do."""

    def count(self, counts: Counter[str]) -> None:
        """Add to the counts of what has changed."""
        for name in ("added", "updated", "moved", "removed"):
            setattr(self, name, getattr(self, name) + counts[name])

    def fail(self, failure: Failure) -> None:
        """Count and report an image that was skipped."""
        failure = Failure(without_secrets(failure.uri), without_secrets(failure.cause))
        self.failed += 1
        if len(self.failures) < MOST_LISTED:
            self.failures.append(failure)
        log.warning(f"Skipped {failure.uri}: {failure.cause}.")

    def to_json(self) -> dict[str, Any]:
        """The form that the command line prints."""
        seconds = {name: round(getattr(self, name), 3) for name in ("seconds", "graph_seconds")}
        document = vars(self) | seconds | {"failures": [vars(each) for each in self.failures]}
        del document["plan"]
        if self.plan is not None:
            document["plan"] = [step._asdict() for step in self.plan]
        return document

    @property
    def counts(self) -> str:
        """The counts in words."""
        moved = f"{self.moved:,} moved, " if self.moved else ""
        return (
            f"{self.added:,} added, {self.updated:,} updated, {moved}{self.removed:,} removed, "
            f"{self.unchanged:,} unchanged, {self.failed:,} failed"
        )

    def __str__(self) -> str:
        return f"{self.counts} in {self.seconds:.1f} s"


class IncompleteRunError(LookalikeError):
    """Raised when a run did what it safely could, and left the rest undone.

    Args:
        message: What was left undone, and why.
        summary: What was done. It is kept as the attribute `summary`.

    Example:
        `except IncompleteRunError as error: print(error, error.summary.added)`
    """

    def __init__(self, message: str, summary: Summary | None = None) -> None:
        super().__init__(message)
        self.summary = summary or Summary()
