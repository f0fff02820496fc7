"""Vectors that were computed elsewhere."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from ...core.arrays import Array
from ...core.distances import Values
from ...core.errors import UsageError, require_range
from ...core.pixels import Pixels
from ..base import Descriptor


@dataclass(frozen=True)
class Column(Descriptor):
    """Your own vectors, read from a column of the Parquet source."""

    values: ClassVar[Values] = "signed"
    distances: ClassVar[tuple[str, ...]] = ("cosine",)
    input = "column"
    neural: ClassVar[bool] = True

    name: str = "embedding"
    size: int = 0  # pyright: ignore[reportIncompatibleMethodOverride]
    """Left at 0, it is taken from the data."""

    def __post_init__(self) -> None:
        require_range("The size of column", self.size, 0, 65_536)

    @property
    def column(self) -> str:
        return self.name

    def sized(self, size: int) -> Self:
        return replace(self, size=size)

    def describe(self, pixels: Pixels) -> Array:
        raise UsageError(
            f"The vectors of the column {self.name!r} were computed elsewhere, so a picture cannot "
            "be given one here. Search by the id of an indexed image, or with other descriptors."
        )
