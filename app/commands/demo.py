"""`lookalike demo`"""

import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ...core.errors import UsageError
from ..console import say

if TYPE_CHECKING:
    from ...search import Searcher


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the index and the pages go.")] = Path(
        "lookalike-demo"
    ),
    images: Annotated[
        str | None, Option(metavar="FOLDER", help="Use your own images instead of the samples.")
    ] = None,
) -> None:
    """Show look-alikes, a match and duplicates among sample images. It needs no download."""
    if out.is_file():
        raise UsageError(f"--out takes a folder, and {out} is a file.")
    # Printed before the imports, which take seconds on a first run.
    say(f"1. Indexing {images}" if images else f"1. Indexing sample images in {out / 'images'}")

    from ...evaluation.demo import STEPS, Tour, write_demo_page
    from ...search import Searcher

    source, store = _index(images, out)
    with Searcher(store) as searcher:
        tour, findings = Tour(searcher, source, out), {}
        for number, step in enumerate(STEPS, 2):
            say()
            say(f"{number}. {step.title}: {step.question}")
            findings[step] = step.run(tour)
            say(f"   {findings[step].answer}")
        say()
        say(f"{len(STEPS) + 2}. Measuring how well each descriptor finds look-alikes")
        report = _evaluate(searcher, out / "report")
    page = write_demo_page(out / "demo.html", findings, report)
    say()
    say(f"{'See the pictures' if report else 'Report'}: {page.resolve()}")
    if report:
        say(f"Report: {report.resolve()}")
    say("To search these images in your browser, run:")
    say(f"  {shlex.join([*_program(), 'serve', '--store', str(store.resolve())])}")


def _index(images: str | None, out: Path) -> tuple[str, Path]:
    """Index the user's images or else the samples. Return their source's URI, and the store."""
    from ...core.entries import point_key
    from ...evaluation.demo_images import write_demo_images, write_duplicates
    from ...pipeline import index_images
    from ...pipeline.sources import resolve_source

    if not images:
        write_duplicates(write_demo_images(out / "images"))
    source = images or str(out / "images")
    uri = resolve_source(source).uri
    # Each source has a store of its own, so that a second demo never mixes with the first.
    store = out / (f"store-{point_key(uri)[:8]}" if images else "store")
    say(f"   {index_images(source, store, descriptors='default', allow_removals=True)}")
    return uri, store


def _evaluate(searcher: "Searcher", folder: Path) -> Path | None:
    from ...evaluation import NothingToEvaluateError, Scores, evaluate

    try:
        fused = evaluate(searcher, fuse=True)
    except NothingToEvaluateError:
        say("   Skipped: that needs two images with one label. Give each class its own folder.")
        return None
    alone = evaluate(searcher, list(fused.protocol.weights)) if fused.protocol.weights else []
    say("   Writing the report, which has the scores and charts.")
    return Scores([*alone, *fused], fused.protocol).write_report(folder)


def _program() -> list[str]:
    """How to start this installation from the user's shell, where it may not be on the path."""
    script = shutil.which("lookalike", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-m", "lookalike.app"]
