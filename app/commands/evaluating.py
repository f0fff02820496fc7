"""`lookalike evaluate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from ...core.errors import UsageError
from ..console import print_json, print_table, say, warn
from ..options import NAME, STORE, Descriptors, Json, Name, Rerank, Store, Weights, Where, numbers

if TYPE_CHECKING:
    from ...evaluation import Scores
    from ...evaluation.reports.tables import Table

Format = Literal["text", "csv", "markdown", "latex"]


def evaluate(
    descriptors: Descriptors = None,
    distances: Annotated[
        str | None, Option(metavar="X,Y", help="By default, each descriptor's own.")
    ] = None,
    fuse: Annotated[
        bool, Option("--fuse", help="Score the descriptors together, not one by one.")
    ] = False,
    weights: Weights = None,
    rerank: Rerank = None,
    include_self: Annotated[
        bool, Option("--include-self", help="Count the query among its own results.")
    ] = False,
    depth: Annotated[
        int | None,
        Option(metavar="N", help="Score the top N of real searches. 0 ranks every image."),
    ] = None,
    queries: Annotated[
        int | None, Option(metavar="N", help="Draw this many queries. 0 uses all.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The seed of that draw.")] = 0,
    at: Annotated[
        str | None, Option(metavar="K,K", help="Cut-offs. By default, 1 to 10 and 20 to 100.")
    ] = None,
    group_by: Annotated[
        str | None,
        Option(metavar="KEY", help="Leave out all images that share this key with the query."),
    ] = None,
    where: Where = None,
    query_where: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Take the queries from the indexed images that match."),
    ] = None,
    query_set: Annotated[
        str | None, Option(metavar="SOURCE", help="Take the queries from this folder or table.")
    ] = None,
    text: Annotated[
        bool, Option("--text", help="Take the labels' names as text queries, one for each.")
    ] = False,
    qrels: Annotated[
        Path | None, Option(metavar="FILE", help="Take relevance from a TREC file, not labels.")
    ] = None,
    per_class: Annotated[bool, Option("--per-class", help="Print a row for each class.")] = False,
    form: Annotated[Format, Option("--format", help="How to print the table.")] = "text",
    trec: Annotated[
        Path | None, Option(metavar="DIR", help="Also write TREC runs and their qrels.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a page, with charts and tables.")
    ] = None,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Measure how well searches find images with the query's label.

    Each image is a query, is left out of its own results, and ranks all the others. Above 50,000
    images the default is 1,000 queries at depth 100.
    """
    from ... import evaluation
    from ...evaluation.retrieval.trec import RUN_DEPTH
    from ...search import Searcher

    cutoffs = numbers(at, "--at")
    if cutoffs and not all(k.is_integer() and k > 0 for k in cutoffs):
        raise UsageError(f"--at takes whole numbers from 1 up, not {at!r}.")
    if as_json and form != "text":
        raise UsageError(f"Choose --json or --format {form}, not both.")
    if report and report.is_file():
        raise UsageError(f"--report takes a folder, and {report} is a file.")
    with Searcher(store, name) as searcher:
        scores = evaluation.evaluate(
            searcher,
            descriptors,
            distances,
            fuse=fuse,
            weights=numbers(weights, "--weights"),
            rerank=rerank,
            include_self=include_self,
            depth=depth,
            queries=queries,
            seed=seed,
            at=[int(k) for k in cutoffs] if cutoffs else None,
            group_by=group_by,
            where=where,
            query_where=query_where,
            query_set=query_set,
            text=text,
            qrels=qrels,
            trec=trec,
        )
    if as_json:
        print_json(scores.to_json())
    else:
        print_scores(scores, per_class, form)
    if trec:
        cut = not scores.protocol.depth and scores.protocol.images > RUN_DEPTH
        warn(f"Wrote qrels and runs{f' of the top {RUN_DEPTH:,}' * cut} to {trec}.")
    if report:
        warn(f"Wrote {scores.write_report(report)}.")


def print_scores(scores: "Scores", per_class: bool = False, form: Format = "text") -> None:
    """Print the protocol and the table. A table for another program gets standard output alone."""
    from ...evaluation.reports import score_tables

    for topic, fact in scores.protocol.describe().items():
        (say if form == "text" else warn)(f"{topic + ':':<11}{fact}")
    if per_class:
        table = score_tables.per_class(scores)
    else:
        table = score_tables.all_measures(scores) if form == "csv" else scores.table()
    _print(table, form)


def _print(table: "Table", form: Format) -> None:
    if form != "text":
        for line in getattr(table, f"to_{form}")().rstrip("\n").split("\n"):
            say(line)
        return
    say()
    print_table(table.header, table.rows)
    if table.note:
        say()
        say(table.note)
