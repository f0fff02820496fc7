"""What a run did."""

import logging
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import LookalikeError
from .records import Failure

log = logging.getLogger("lookalike")

_FAILURES_KEPT = 1000


@dataclass
class Summary:
    """Counts of images. In a tiled index each tile counts as one, but for `failed`."""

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

    def fail(self, failure: Failure) -> None:
        """Count and report an image that was skipped."""
        self.failed += 1
        if len(self.failures) < _FAILURES_KEPT:
            self.failures.append(failure)
        log.warning(f"Skipped {failure.uri}: {failure.cause}.")

    def to_json(self) -> dict[str, Any]:
        """The form that the command line prints."""
        seconds = {name: round(getattr(self, name), 3) for name in ("seconds", "graph_seconds")}
        return vars(self) | seconds | {"failures": [vars(failure) for failure in self.failures]}

    def __str__(self) -> str:
        return (
            f"{self.added:,} added, {self.updated:,} updated, {self.removed:,} removed, "
            f"{self.unchanged:,} unchanged, {self.failed:,} failed in {self.seconds:.1f} s"
        )


class IncompleteRunError(LookalikeError):
    """A run did what it safely could, and left the rest. `summary` says what it did."""

    def __init__(self, message: str, summary: Summary | None = None) -> None:
        super().__init__(message)
        self.summary = summary or Summary()
