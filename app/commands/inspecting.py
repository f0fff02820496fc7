"""The commands that tell what there is: info and descriptors."""

from inspect import getdoc
from typing import Annotated, Any

from typer import Argument

from ..console import print_json, print_table, say
from ..options import NAME, STORE, Json, Name, Store

_FAILURES_SHOWN = 20


def info(store: Store = STORE, name: Name = NAME, as_json: Json = False) -> None:
    """Show what an index holds, and how its last run went."""
    from ...search import Searcher

    with Searcher(store, name) as searcher:
        about = searcher.snapshot().info()
    if as_json:
        return print_json(about)
    settings = about["settings"]
    say(f"{about['images']:,} images in the index {name!r} of {about['store']}")
    say(f"Largest side: {settings['max_side'] or 'any'}. Tiles: {settings['tile'] or 'none'}.")
    say(f"Filter keys: {', '.join(about['filter_keys'])}.")
    say()
    print_table(
        ["descriptor", "count", "size", "weight", "distances"],
        [
            [spec, each["count"], each["size"], f"{each['weight']:g}", ", ".join(each["distances"])]
            for spec, each in about["descriptors"].items()
        ],
    )
    say()
    print_table(["source", "kind"], [[each["uri"], each["kind"]] for each in about["sources"]])
    if about["building"]:
        say()
        say(f"Unfinished beside the live index: {', '.join(about['building'])}.")
    return _print_run(about["last_run"]) if about["last_run"] else None


def descriptors(
    name: Annotated[str | None, Argument(help="Explain this one in full.")] = None,
    as_json: Json = False,
) -> None:
    """List the descriptors and the distances."""
    from ...core.distances import DISTANCES
    from ...descriptors.specs import descriptor_class, descriptor_names, profile
    from ...descriptors.table import SETS

    names = list(SETS.get(name, [name])) if name else descriptor_names()
    profiles = [profile(each) for each in names]
    if as_json:
        return print_json(profiles)
    if name:
        for each in profiles:
            say(each["name"])
            for line in (
                getdoc(descriptor_class(each["name"].partition(":")[0])) or ""
            ).splitlines():
                say(f"  {line}".rstrip())
            say()
            for option, choices in each["options"].items():
                say(f"  :{option}={'|'.join(choices)}")
        return None
    print_table(
        ["descriptor", "size", "distance", "sees"],
        [[p["name"], p["size"], ",".join(p["distances"]), p["summary"]] for p in profiles],
    )
    say()
    print_table(["set", "holds"], [[each, ", ".join(specs)] for each, specs in SETS.items()])
    say()
    print_table(["distance", "formula"], [[n, each.formula] for n, each in DISTANCES.items()])
    say()
    return say("`lookalike descriptors NAME` explains one, with its options.")


def _print_run(run: dict[str, Any]) -> None:
    names = "added", "updated", "moved", "removed", "unchanged", "failed"
    counts = (f"{run[name]:,} {name}" for name in names)
    say()
    say(f"Last run: {run['started']}, {run['seconds']:.1f} s. {', '.join(counts)}.")
    if run["error"]:
        say(f"It ended with an error: {run['error']}")
    for failure in run["failures"][:_FAILURES_SHOWN]:
        say(f"  {failure['uri']}: {failure['cause']}")
    if run["failed"] > _FAILURES_SHOWN:
        say(f"  … and {run['failed'] - _FAILURES_SHOWN:,} more. --json lists the first thousand.")
