"""What an audit returns."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.entries import Entry
from ..core.names import natural_order
from ..search.display.thumbnails import Card, Strip
from .dataset import Dataset

_SHOWN_IN_A_NOTEBOOK = 10

ISSUES = {
    "blank": "Nothing, or next to nothing, is shown.",
    "tiny": "Far smaller than the collection's other pictures.",
    "dark": "Even the lightest parts are dark.",
    "bright": "Washed out, or largely burnt out to white.",
    "blurry": "Even the strongest edges are soft.",
    "duplicate": "A copy of another image, which is the one to keep.",
    "leak": "A copy of an image in an earlier split, such as a test image in the training set.",
    "outlier": "Unlike the rest of the collection.",
    "mislabelled": "Looks like the images of another label.",
}
"""Each kind of finding with its meaning, in the order in which they are looked for and listed."""


class Flag(NamedTuple):
    """A finding as a check gives it, with images as rows of the dataset."""

    row: int
    issue: str
    score: float
    reason: str
    certain: bool = False
    suggested: str | None = None
    original: int | None = None
    conclusive: bool = True
    """If not, the later checks look at the image too."""


@dataclass(frozen=True, kw_only=True)
class Finding(Entry):
    """An image, and one thing that is wrong with it."""

    issue: str
    """One of `ISSUES`."""
    score: float
    """From 0 to 1. Within one issue, a higher score is a clearer case."""
    reason: str
    certain: bool
    """Whether nothing is lost by leaving the image out."""
    suggested: str | None
    """The label that a mislabelled image seems to have."""
    original: Entry | None
    """The image that a duplicate or a leak is a copy of."""

    def to_json(self) -> dict[str, Any]:
        """The form that the command line prints."""
        names = "id", "uri", "issue", "score", "reason", "label", "key", "certain", "suggested"
        original = self.original and {n: getattr(self.original, n) for n in ("id", "uri", "key")}
        return {name: getattr(self, name) for name in names} | {"original": original}


class LabelCount(NamedTuple):
    """How many images have a label as their first."""

    label: str | None
    images: int
    splits: Mapping[str, int]


class Findings(list[Finding]):
    """A list of findings, by issue and then with the clearest first."""

    def __init__(
        self, findings: Iterable[Finding], dataset: Dataset, points: Array, notes: list[str]
    ) -> None:
        super().__init__(findings)
        self.dataset = dataset
        """The images that were audited."""
        self.points = points
        """Their vectors, as `embed` gives them."""
        self.notes = notes
        """What could not be checked, and why."""

    @property
    def counts(self) -> dict[str, int]:
        """The number of findings of each of `ISSUES`."""
        return dict.fromkeys(ISSUES, 0) | Counter(finding.issue for finding in self)

    @property
    def flagged(self) -> int:
        """The number of images with a finding."""
        return len({finding.key for finding in self})

    def of(self, issue: str) -> list[Finding]:
        """Return the findings of one `issue`, as in `findings.of("blurry")`."""
        return [finding for finding in self if finding.issue == issue]

    def balance(self) -> list[LabelCount]:
        """Count each label's images, the commonest first. It is empty if there are no labels."""
        labels, splits = self.dataset.labels, self.dataset.splits
        pairs, sizes = np.unique([labels.codes, splits.codes], axis=1, return_counts=True)
        counts: dict[int, dict[int, int]] = {}
        for (label, split), size in zip(pairs.T.tolist(), sizes.tolist(), strict=True):
            counts.setdefault(label, {})[split] = size
        found = [
            LabelCount(
                labels.name(label),
                sum(by_split.values()),
                {splits.names[split]: n for split, n in by_split.items() if splits.name(split)},
            )
            for label, by_split in counts.items()
        ]
        found.sort(key=lambda each: (-each.images, natural_order(each.label or "")))
        return found if labels.names else []

    def to_json(self) -> dict[str, Any]:
        """The form that the command line prints."""
        about = {"images": len(self.dataset), "counts": self.counts, "notes": self.notes}
        return about | {"findings": [finding.to_json() for finding in self]}

    def _repr_html_(self) -> str:
        from ..search.display.sheet import notebook_html

        strips = []
        for issue, count in self.counts.items():
            if shown := self.of(issue)[:_SHOWN_IN_A_NOTEBOOK]:
                cards = [Card(each, each.id.rpartition("/")[2], each.reason) for each in shown]
                strips.append(Strip(f"{issue.capitalize()}: {count:,}", None, cards))
        nothing = Strip("", None, [], if_empty="Nothing was found wrong.")
        return notebook_html(strips or [nothing], len(self))


def rows_of(mask: Array) -> Iterable[int]:
    """The rows at which a mask is true."""
    return np.flatnonzero(mask).tolist()
