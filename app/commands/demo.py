"""`lookalike demo`"""

import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ...core.errors import LookalikeError, UsageError
from ..console import say
from .evaluating import print_scores
from .searching import print_hits, print_matches

if TYPE_CHECKING:
    from ...search import Searcher

_SEARCHES = 6


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the index and the pages go.")] = Path(
        "lookalike-demo"
    ),
    images: Annotated[
        str | None, Option(metavar="FOLDER", help="Use your own images instead of the samples.")
    ] = None,
) -> None:
    """Index, search, match and evaluate some sample images. It needs no download."""
    from ...core.entries import point_key
    from ...evaluation.demo_images import write_demo_images
    from ...pipeline import index_images
    from ...pipeline.sources import resolve_source
    from ...search import Searcher

    if out.is_file():
        raise UsageError(f"--out takes a folder, and {out} is a file.")
    source = images or str(write_demo_images(out / "images"))
    # Each source has a store of its own, so that a second demo never mixes with the first.
    store = out / (f"store-{point_key(resolve_source(images).uri)[:8]}" if images else "store")
    say(f"1. Indexing {source}")
    say(index_images(source, store, descriptors="default", allow_removals=True))
    with Searcher(store) as searcher:
        sheet = _search(searcher, out / "search.html")
        matched = _match(searcher, out)
        report = _evaluate(searcher, out / "report")
    say()
    say(f"Match: {matched.resolve()}")
    say(f"{'Searches' if report else 'Report'}: {sheet.resolve()}")
    if report:
        say(f"Report: {report.resolve()}")
    say("To search these images in your browser, run:")
    say(f"  {shlex.join([*_program(), 'serve', '--store', str(store.resolve())])}")


def _search(searcher: "Searcher", path: Path) -> Path:
    from ...search.sheet import write_contact_sheet

    entries, _ = searcher.snapshot().page(None, 1000)
    if not entries:
        raise LookalikeError("There are no images to search.")
    one_of_each = list({entry.label or entry.key: entry for entry in entries}.values())
    results = searcher.search_many(one_of_each[:_SEARCHES], k=11)
    say()
    print_hits(results[0], f"2. Searching for {results[0].query}", 0)
    return write_contact_sheet(results, path)


def _match(searcher: "Searcher", folder: Path) -> Path:
    from ...evaluation.demo_images import write_edited_copy
    from ...search.sheet import write_contact_sheet

    # A plain sky or wall cannot be recognised, so take the most detailed of a few images.
    entries, _ = searcher.snapshot().page(None, _SEARCHES)
    own = [hit for hits in searcher.match_many(entries, k=1) for hit in hits]
    original = max(own, key=lambda hit: hit.inliers, default=entries[0])
    matches = searcher.match(write_edited_copy(original.uri, folder / "edited.jpg"), k=3)
    say()
    print_matches(matches, f"3. Matching {matches.query}, an edited copy of {original.id}", 0)
    return write_contact_sheet([matches], folder / "match.html")


def _evaluate(searcher: "Searcher", folder: Path) -> Path | None:
    from ...evaluation import NothingToEvaluateError, Scores, evaluate

    say()
    say("4. Evaluating the descriptors, one by one and fused")
    try:
        fused = evaluate(searcher, fuse=True)
    except NothingToEvaluateError:
        say("Skipped: that needs two images with one label. Put each class in a folder of its own.")
        return None
    alone = evaluate(searcher, list(fused.protocol.weights)) if fused.protocol.weights else []
    scores = Scores([*alone, *fused], fused.protocol)
    print_scores(scores)
    return scores.write_report(folder)


def _program() -> list[str]:
    """How to start this installation from the user's shell, where it may not be on the path."""
    script = shutil.which("lookalike", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-m", "lookalike.app"]
