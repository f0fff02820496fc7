"""Solving the small least-squares problem of one step of aligning two pictures."""

from ...core.arrays import Array
from ...core.compiled import inlined


@inlined
def solve_in_place(equations: Array, ridges: tuple[float, ...]) -> None:
    """Solve for six unknowns by Gauss-Jordan elimination, leaving them in the seventh column.

    Each of `ridges` is added to its unknown's pivot. That holds still an edge that nothing in the
    picture pins down.
    """
    for i in range(6):
        pivot = equations[i, i] + ridges[i]
        for j in range(7):
            equations[i, j] /= pivot
        for row in range(6):
            factor = equations[row, i] * (row != i)
            for j in range(7):
                equations[row, j] -= factor * equations[i, j]
