"""A table of results as CSV, Markdown, LaTeX, HTML or Arrow, with text escaped for each."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...search.display.files import write_text

if TYPE_CHECKING:
    import pyarrow

TEMPLATES = Path(__file__).with_name("templates")

Cell = str | int | float | None

# What a spreadsheet would run as a formula, or rewrite as a number or a date: 007, 1e5, 3/4.
_NEEDS_APOSTROPHE = re.compile(r"[\t\r]|\s*[-+=@]|(?!(0|[1-9]\d{0,10})$)[\d.][-+\d.,:/%eE ]*$")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After the end of a row, LaTeX would read [ or * as an argument.
    | {"[": "{[}", "]": "{]}", "*": "{*}", "·": r"$\cdot$", "±": r"$\pm$", "–": "--"}
    | {
        character: f"\\text{name}{{}}"
        for character, name in zip(
            "\\~^<>|",
            ["backslash", "asciitilde", "asciicircum", "less", "greater", "bar"],
            strict=True,
        )
    }
)


class FormattedNumber(str):
    """A number that is already formatted, such as `<0.001`. It is right-aligned like a number."""


@dataclass(frozen=True)
class Table:
    """A table of results, which a notebook displays and which converts to several formats.

    Args:
        name: The stem of its files.
        title: Its heading in a report.
        header: The names of the columns.
        rows: The cells. None is shown as a dash.
        note: A remark to show under it.
        digits: How many decimals a float shows. CSV and Arrow keep them all.
        bold: The row and column of each cell to set in bold.
        shaded: Whether HTML shades each float from 0 to 1 by its value, as in a heat map.

    >>> table = Table("scores", "Scores", ["descriptor", "mAP"], [["lbp", 0.51234]], bold=[(0, 1)])
    >>> print(table.to_markdown(), end="")
    | descriptor | mAP |
    | :-- | --: |
    | lbp | **0.512** |
    """

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    digits: int = 3
    bold: Collection[tuple[int, int]] = ()
    shaded: bool = False

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        return [
            any(isinstance(row[column], int | float | FormattedNumber) for row in self.rows)
            for column in range(len(self.header))
        ]

    def text(self, cell: Cell) -> str:
        """Write a cell out, on one line."""
        if isinstance(cell, float):
            return f"{cell:.{self.digits}f}"
        if isinstance(cell, int):
            return f"{cell:,}"
        return "–" if cell is None else one_line(cell)

    def to_csv(self) -> str:
        """Return CSV. Text that a spreadsheet would evaluate or convert gets a leading `'`."""
        output = io.StringIO()
        csv.writer(output, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(
            [f"'{c}" if isinstance(c, str) and _NEEDS_APOSTROPHE.match(c) else c for c in row]
            for row in [self.header, *self.rows]
        )
        return output.getvalue()

    def to_markdown(self) -> str:
        """A GitHub table."""
        header, *rows = self._marked_up(
            lambda text: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text), "**{}**"
        )
        rule = ["--:" if numeric else ":--" for numeric in self.numeric]
        return "".join(f"| {' | '.join(line)} |\n" for line in [header, rule, *rows])

    def to_latex(self) -> str:
        """A `tabular` for the package booktabs."""
        lines = self._marked_up(lambda text: text.translate(_LATEX), "\\textbf{{{}}}")
        header, *rows = (f"{' & '.join(line)} \\\\\n" for line in lines)
        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        return (
            f"\\begin{{tabular}}{{{columns}}}\n\\toprule\n{header}\\midrule\n{''.join(rows)}"
            "\\bottomrule\n\\end{tabular}\n"
        )

    def to_html(self) -> str:
        """A fragment with no styles of its own, for a notebook."""
        from ...search.display.pages import render

        return render(TEMPLATES / "table.html", table=self)

    _repr_html_ = to_html

    def to_arrow(self) -> "pyarrow.Table":
        """The same columns, unrounded."""
        import pyarrow as pa

        columns = [[row[column] for row in self.rows] for column in range(len(self.header))]
        return pa.table(columns, names=list(self.header))

    def write(self, folder: Path) -> list[Path]:
        """Write it as CSV, Markdown and LaTeX."""
        text = self.to_csv()
        # Without a byte order mark, Excel reads UTF-8 as the local code page.
        forms = {"csv": text if text.isascii() else f"\ufeff{text}"}
        forms |= {"md": self.to_markdown(), "tex": self.to_latex()}
        return [write_text(folder / f"{self.name}.{kind}", form) for kind, form in forms.items()]

    def _marked_up(self, escape: Callable[[str], str], strong: str) -> list[list[str]]:
        return [
            [
                (strong if (row, column) in self.bold else "{}").format(escape(self.text(cell)))
                for column, cell in enumerate(line)
            ]
            for row, line in enumerate([self.header, *self.rows], -1)
        ]


def one_line(text: str) -> str:
    """Replace line breaks and other control characters with spaces."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text)
