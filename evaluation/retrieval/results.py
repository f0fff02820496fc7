"""What `evaluate` returns."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..reports.score_tables import all_measures, summary
from ..reports.tables import Table
from .scores import ScoreRows

if TYPE_CHECKING:
    import pyarrow


class Scores(ScoreRows):
    """One `Score` for each descriptor and distance, as a list that can present itself.

    Example:
        `evaluate(searcher).table().to_markdown()`
    """

    def to_arrow(self) -> "pyarrow.Table":
        """A table with a column for each measure, such as `map` and `precision@10`."""
        return all_measures(self).to_arrow()

    def table(self) -> Table:
        """The main measures, ready for `to_csv`, `to_markdown` and `to_latex`."""
        return summary(self)

    def write_report(self, folder: str | os.PathLike[str]) -> Path:
        """Write one HTML page in `folder`, with its figures and tables beside it. Return the page.

        Example:
            `evaluate(searcher).write_report("report")`
        """
        from ..reports.score_report import write_report  # It loads Matplotlib.

        return write_report(self, folder)

    def _repr_html_(self) -> str:
        return self.table().to_html()
