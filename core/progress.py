"""A progress bar on standard error, or in a notebook."""

import html
import sys
import time
from typing import Any, Self

_REFRESHES_PER_SECOND = 5


class Progress:
    """Shows one stage at a time. By default it shows only where a person is watching."""

    def __init__(self, shown: bool | None) -> None:
        self._bar: _TerminalBar | _NotebookBar | None = None
        if shown is not False and _in_a_notebook():
            self._bar = _NotebookBar()
        elif shown or (shown is None and sys.stderr.isatty()):
            self._bar = _TerminalBar()

    def stage(self, description: str, total: int | None = None) -> None:
        """Begin a stage of `total` images, or of unknown length."""
        if self._bar:
            self._bar.stage(description, total)

    def advance(self, images: int) -> None:
        """Count images as done."""
        if self._bar:
            self._bar.advance(images)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.erase()


class _TerminalBar:
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn("{task.completed:,} of {task.total:,}"),
            progress.TimeRemainingColumn(compact=True),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=_REFRESHES_PER_SECOND,
        )

    def stage(self, description: str, total: int | None) -> None:
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        self._bar.add_task(description, total=total)
        self._bar.start()
        self._bar.refresh()

    def advance(self, images: int) -> None:
        self._bar.advance(self._bar.task_ids[0], images)

    def erase(self) -> None:
        self._bar.stop()


class _NotebookBar:
    """One output that is updated in place. Rich's bar would need the package ipywidgets."""

    def __init__(self) -> None:
        self._output: Any = None
        self._description, self._done, self._total, self._shown_at = "", 0, None, 0.0

    def stage(self, description: str, total: int | None) -> None:
        self._description, self._done, self._total = description, 0, total
        self._refresh()

    def advance(self, images: int) -> None:
        self._done += images
        if time.monotonic() - self._shown_at > 1 / _REFRESHES_PER_SECOND:
            self._refresh()

    def erase(self) -> None:
        if self._output:
            self._output.update({"text/html": ""}, raw=True)

    def _refresh(self) -> None:
        done, total, self._shown_at = self._done, self._total, time.monotonic()
        bar = "<progress></progress>"
        if total:
            bar = f'<progress value="{done}" max="{total}"></progress> {done:,} of {total:,}'
        content = {"text/html": f"{html.escape(self._description)} {bar}"}
        if self._output:
            self._output.update(content, raw=True)
        else:
            display = sys.modules["IPython.display"].display
            self._output = display(content, raw=True, display_id=True)


def _in_a_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
