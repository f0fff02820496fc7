"""A progress bar on standard error, or in a notebook."""

import sys
from typing import Any, Self


class Progress:
    """Shows one stage at a time. By default it shows only where a person is watching."""

    def __init__(self, shown: bool | None) -> None:
        self._bar: Any = None
        if shown or (shown is None and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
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
                refresh_per_second=5,
            )

    def stage(self, description: str, total: int | None = None) -> None:
        """Begin a stage of `total` images, or of unknown length."""
        if self._bar:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(description, total=total)
            self._bar.refresh()

    def advance(self, images: int) -> None:
        """Count images as done."""
        if self._bar:
            self._bar.advance(self._bar.task_ids[0], images)

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
