"""The `lookalike` command."""

import gc
import io
import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from ..core.errors import LookalikeError, UsageError
from .commands import (
    auditing,
    classifying,
    demo,
    duplicates,
    evaluating,
    indexing,
    inspecting,
    reproducing,
    searching,
    serve,
)
from .console import WarningPrinter, say, warn

app = typer.Typer(
    name="lookalike",
    no_args_is_help=True,
    add_completion=False,
    # Rich's help takes longer to load than the rest of the command.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    demo.demo,
    indexing.index,
    indexing.reindex,
    searching.search,
    searching.match,
    duplicates.duplicates,
    auditing.audit,
    serve.serve,
    evaluating.evaluate,
    classifying.classify,
    reproducing.reproduce,
    inspecting.info,
    indexing.check,
    inspecting.descriptors,
    indexing.manifest,
    indexing.export,
    indexing.remove,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"lookalike {version('lookalike')}")
        raise typer.Exit


@app.callback()
def _lookalike(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find images that look like a given one, and measure how well that works.

    Start with `lookalike demo`, or with `lookalike index FOLDER`.
    """


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status: 0 done, 1 failed, 2 wrong usage."""
    log, printer = logging.getLogger("lookalike"), WarningPrinter()
    log.addHandler(printer)
    try:
        app(list(arguments), prog_name="lookalike")
    except SystemExit as done:
        return int(done.code or 0)
    except LookalikeError as error:
        warn(f"Error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    finally:
        log.removeHandler(printer)
    return 0


def main() -> None:
    """The console script."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.filterwarnings("ignore", module="PIL")  # Damaged EXIF is no failure.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Searching the libraries' many objects for cycles would take a quarter of a short command.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
