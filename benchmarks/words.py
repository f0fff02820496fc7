"""How well `meaning` and `smart` rank. It needs the extra `meaning`, and --data."""

from lookalike.evaluation import evaluate
from lookalike.search import Searcher

_SETS = ["wang", "holidays", "ukbench", "eth80", "coil20", "orl", "covers"]
_RANKED = "covariance,hsv,meaning"


def smart(inputs):
    """mAP of the set `smart`, of its parts, and of the same weights without the cap."""
    if not inputs.data:
        raise SystemExit("This is measured on the benchmark sets. Name their folder in --data.")
    yield "Set", "`default`", "`meaning`", "`smart`", "Without the cap"
    for name in _SETS:
        # As two sources, a cover's shots and its reference get the cover as their label.
        folders = (
            sorted((inputs.data / name).iterdir()) if name == "covers" else [inputs.data / name]
        )
        store = inputs.index(f"smart-{name}", *folders, "--descriptors", _RANKED)
        with Searcher(store) as searcher:
            choices = (
                ("covariance,hsv", [3, 1]),
                ("meaning", None),
                (None, None),
                (_RANKED, [3, 1, 36]),
            )
            rows = (evaluate(searcher, specs, fuse=True, weights=each) for specs, each in choices)
            yield name, *(f"{scores[0].map:.3f}" for scores in rows)


PARTS = [smart]
