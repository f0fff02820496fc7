"""The conditions that scores were measured under."""

from dataclasses import dataclass

LARGE = 50_000
"""Above this many images, the default is a sample of queries and real searches."""
LARGE_QUERIES = 1000
LARGE_DEPTH = 100


@dataclass(frozen=True)
class Protocol:
    """Everything that a reader needs in order to compare a figure with another."""

    images: int
    """The size of the gallery."""
    classes: int
    unlabelled: int
    queries: int
    eligible: int
    """How many could have been queries, of which `queries` were drawn with `seed`."""
    without_relevant: int
    """How many could not be queries, since no image is relevant to them."""
    seed: int
    depth: int | None
    """How many hits were scored, or None where every image was ranked."""
    include_self: bool
    group_by: str | None
    rerank: str | None
    weights: dict[str, float] | None
    where: str | None
    query_where: str | None
    query_set: str | None
    qrels: str | None
    text: bool = False
    """Whether the queries were the names of the labels."""
    exact: bool = True
    """Whether each query was compared with every image, and not with Qdrant's candidates."""

    @property
    def map_name(self) -> str:
        """`mAP`, or `mAP@depth` if the rankings were truncated."""
        return f"mAP@{self.depth}" if self.depth else "mAP"

    def describe(self) -> dict[str, str]:
        """State it as a few sentences, by topic."""
        return {
            "Images": self._images(),
            "Queries": self._queries(),
            "Relevance": self._relevance(),
            "Ranking": self._ranking(),
        }

    def _images(self) -> str:
        matching = f" that match {self.where}" if self.where else ""
        classes = f", in {self.classes:,} {'class' if self.classes == 1 else 'classes'}"
        unlabelled = f" ({self.unlabelled:,} with no label)" if self.unlabelled else ""
        return f"{self.images:,}{matching}{classes + unlabelled if self.classes else ''}."

    def _queries(self) -> str:
        origin = " of those images"
        if self.query_set or self.query_where:
            origin = f" from {self.query_set or f'the images that match {self.query_where}'}"
        if self.text:
            origin = " of the labels' names, as text"
        text = f"{self.queries:,}{origin}"
        if self.queries < self.eligible:
            text += f", drawn from {self.eligible:,} with seed {self.seed}"
        if self.without_relevant:
            text += f". Not used, for want of a relevant image: {self.without_relevant:,}"
        return f"{text}."

    def _relevance(self) -> str:
        relevant = (
            f"As judged in {self.qrels}" if self.qrels else "A label in common with the query"
        )
        if self.text:
            return f"{relevant if self.qrels else 'The label that the query names'}."
        if self.include_self:
            return f"{relevant}. The query counts among its own results."
        group = f", with all that share its {self.group_by}" if self.group_by else ""
        return f"{relevant}. The query is left out of its own results{group}."

    def _ranking(self) -> str:
        text = "Every image, by exact distance"
        if not self.exact:
            text = f"The top {self.depth:,} of a search of the store, reranked by exact distance"
        elif self.depth:
            text = f"The top {self.depth:,} of every image, by exact distance"
        if self.weights:
            weights = ", ".join(f"{spec} {weight:.3g}" for spec, weight in self.weights.items())
            text += f" (fused as {weights})"
        return f"{text}, then by {self.rerank}." if self.rerank else f"{text}."
