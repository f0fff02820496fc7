"""Charts, as SVG within a page and as SVG and PDF files beside it."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...core.arrays import Array
from ...search.display.files import write_bytes
from .tables import one_line

Numbers = Sequence[float] | Array

# The colours are distinct from each other, and visible on both a light and a dark page.
_COLOURS = ["#14998a", "#e08f12", "#4c82e0", "#d9534f", "#9a6bd6", "#7da52b", "#8b8f8e"]
_DASHES = [(), (4, 2), (1, 1.5), (6, 2, 1, 2)]
_THEME = {"text": "#1b201f", "quiet": "#5f6765", "line": "#dcdcd6"}
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": _THEME["text"],
    "text.parse_math": False,
    "axes.edgecolor": _THEME["line"],
    "axes.labelcolor": _THEME["quiet"],
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": _THEME["line"],
    "grid.linewidth": 0.6,
    "xtick.color": _THEME["quiet"],
    "ytick.color": _THEME["quiet"],
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "svg.fonttype": "none",
    "svg.hashsalt": "lookalike",
    "pdf.fonttype": 42,
}
_LONGEST_LABEL = 44
_MOST_CLASSES_WITH_NUMBERS = 20


class LegendEntry(NamedTuple):
    """One entry of a legend."""

    name: str
    colour: str
    dashes: tuple[float, ...]


@dataclass(frozen=True)
class Chart:
    """A chart, which is not drawn until `write` is called."""

    name: str
    """The stem of its files."""
    title: str
    size: tuple[float, float]
    """The width and height of the plotting area, in inches."""
    draw: Callable[[Axes], None]
    legend: Sequence[LegendEntry] = ()
    note: str = ""

    def write(self, folder: Path) -> tuple[str, list[Path]]:
        """Write the SVG and PDF files.

        Return an `<svg>` element for a page to embed, which uses the page's CSS colours, and the
        paths of the files.
        """
        with _style():
            figure = Figure(figsize=self.size)
            axes = figure.add_axes((0, 0, 1, 1))
            self.draw(axes)
            outputs = {"svg": _rendered(figure, "svg")}
            element = outputs["svg"].decode()
            # Only the files get a drawn legend. A page shows it as HTML, which can wrap.
            if self.legend:
                names = [_short_label(entry.name) for entry in self.legend]
                handles = axes.containers or axes.lines
                axes.legend(handles, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
                outputs["svg"] = _rendered(figure, "svg")
            outputs["pdf"] = _rendered(figure, "pdf")
        for name, colour in _THEME.items():
            element = element.replace(f": {colour}", f": var(--{name})")
        files = [
            write_bytes(folder / f"{self.name}.{kind}", data) for kind, data in outputs.items()
        ]
        return element[element.index("<svg") :], files


def line_chart(
    name: str,
    title: str,
    series: Mapping[str, tuple[Numbers, Numbers]],
    x_label: str,
    y_label: str,
    note: str = "",
) -> Chart:
    """One line for each series, given as its x and its y values."""
    entries = _legend_entries(list(series))

    def draw(axes: Axes) -> None:
        for entry, (x, y) in zip(entries, series.values(), strict=True):
            marker = "o" if len(x) < 4 else ""
            axes.plot(x, y, color=entry.colour, dashes=entry.dashes, marker=marker, clip_on=False)
        for number, line in enumerate(axes.lines):
            line.set_gid(f"series-{number}-{name}")
        if all(float(value).is_integer() for x, _ in series.values() for value in x):
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.set(xlabel=x_label, ylabel=y_label, xmargin=0)
        axes.set_ylim(bottom=max(0, axes.get_ylim()[0]))
        axes.grid()

    return Chart(name, title, (4.2, 2.6), draw, entries, note)


def bar_chart(
    name: str,
    title: str,
    categories: Sequence[str],
    series: Mapping[str, Numbers],
    label: str,
    intervals: Mapping[str, Sequence[tuple[float, float]]] | None = None,
    note: str = "",
) -> Chart:
    """One horizontal bar for each category and series, with whiskers for any intervals."""
    entries = [entry._replace(dashes=()) for entry in _legend_entries(list(series))]

    def draw(axes: Axes) -> None:
        height = 0.7 / len(series)
        for number, (entry, values) in enumerate(zip(entries, series.values(), strict=True)):
            middles = np.arange(len(categories)) + (number - (len(series) - 1) / 2) * height
            axes.barh(middles, values, height, color=entry.colour)
            if ends := (intervals or {}).get(entry.name):
                axes.hlines(middles, *np.transpose(ends), color=_THEME["text"], linewidth=1)
        axes.set_yticks(range(len(categories)), map(_short_label, categories), color=_THEME["text"])
        axes.set(xlabel=label, ylim=(len(categories) - 0.4, -0.6))
        axes.grid(axis="x")

    size = (3.2, 0.1 + len(categories) * (0.14 + 0.1 * len(series)))
    return Chart(name, title, size, draw, entries if len(series) > 1 else (), note)


def confusion_chart(
    name: str, title: str, classes: Sequence[str], counts: Array, x_label: str, y_label: str
) -> Chart:
    """A confusion matrix, with each row divided by its total.

    `counts` may have more columns than there are classes. Those count towards the totals, but are
    not drawn.
    """
    count = len(classes)
    shares = counts[:, :count] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    numbered = count <= _MOST_CLASSES_WITH_NUMBERS
    cell = 0.36 if numbered else max(0.1, min(0.2, 7 / count))

    def draw(axes: Axes) -> None:
        colormap = LinearSegmentedColormap.from_list("", [to_rgba(_COLOURS[0], a) for a in (0, 1)])
        # The square root makes small fractions visible.
        axes.imshow(np.sqrt(shares), colormap, vmin=0, vmax=1, interpolation="none")
        names, size = list(map(_short_label, classes)), min(9, cell * 65)
        axes.set_xticks(range(count), names, size=size, rotation=90)
        axes.set_yticks(range(count), names, size=size)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.spines[:].set_visible(True)
        for row, column in np.argwhere(shares > 0.005) if numbered else ():
            axes.text(column, row, f"{100 * shares[row, column]:.0f}", ha="center", va="center")

    note = "Each row in per cent." if numbered else "A stronger tint is a larger share of the row."
    return Chart(name, title, (count * cell, count * cell), draw, note=note)


def _legend_entries(names: Sequence[str]) -> list[LegendEntry]:
    styles = zip(names, cycle(product(_DASHES, _COLOURS)), strict=False)
    return [LegendEntry(name, colour, dashes) for name, (dashes, colour) in styles]


def _short_label(text: str) -> str:
    half = _LONGEST_LABEL // 2
    return one_line(text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}")


@contextmanager
def _style() -> Iterator[None]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # SVG keeps text as text, so a browser shows the scripts that Matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def _rendered(figure: Figure, kind: str) -> bytes:
    output = io.BytesIO()
    metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"] if kind == "svg" else [])
    figure.savefig(output, format=kind, bbox_inches="tight", transparent=True, metadata=metadata)
    return output.getvalue()
