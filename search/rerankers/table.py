"""Every reranker by name. Search, evaluation and the web app all read this."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from ...core.errors import unknown

if TYPE_CHECKING:
    from .base import Reranker


class Listed(NamedTuple):
    """A reranker that has not been imported yet."""

    target: str
    """Its `module:class`."""
    summary: str
    needs: str | None = None
    """A descriptor that the index must have."""


RERANKERS = {
    "diffusion": Listed(
        "lookalike.search.rerankers.diffusion:Diffusion",
        "Also rank by the candidates' likeness to each other.",
    ),
    "geometry": Listed(
        "lookalike.search.rerankers.geometry:Geometry",
        "Put first the images that show the very same picture, object or place.",
        needs="keypoints",
    ),
}


def find_reranker(name: str | None) -> "type[Reranker] | None":
    """Read the option `rerank`, refusing a name that is not known."""
    if name is None:
        return None
    if not isinstance(name, str) or name not in RERANKERS:
        raise unknown("way to rerank", str(name), RERANKERS)
    return resolve_name(RERANKERS[name].target)
