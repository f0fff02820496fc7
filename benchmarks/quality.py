"""Print the figures of docs/quality.md, measured through the product. It times nothing.

    python -m benchmarks.quality DATA [--only sets,crowd,feedback,neural] [--work DIR]

DATA holds wang/, brodatz/, eth80/, orl/ and coil20/, each with one folder per class.
"""

import argparse
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lookalike.evaluation import evaluate
from lookalike.pipeline import index_images
from lookalike.search import Searcher

from .quality_images import write_crops

COLLECTIONS = {
    "wang": {},
    "brodatz": {"tile": 128, "max_side": 0},
    "eth80": {},
    "orl": {},
    "coil20": {},
}
QUERIES = 100
"""A seeded sample, where each query needs a graph or a search of its own."""
JUDGED = 20


def row(*cells):
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def heading(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


@contextmanager
def indexed(work, name, sources, descriptors, **settings):
    store = work / "stores" / name
    index_images(sources, store, descriptors=descriptors, progress=False, **settings)
    with Searcher(store) as searcher:
        yield searcher


def scored(searcher, descriptors, **protocol):
    return evaluate(searcher, descriptors, fuse=True, progress=False, **protocol)[0]


def with_and_without_diffusion(searcher, descriptors, **protocol):
    queries = QUERIES if searcher.snapshot().count() > 1000 else None
    plain, diffused = (
        scored(searcher, descriptors, rerank=rerank, queries=queries, at=[1], **protocol)
        for rerank in (None, "diffusion")
    )
    return plain.queries, plain.map, diffused.map, plain.precision[1], diffused.precision[1]


DIFFUSION_TITLES = "Queries", "mAP", "with diffusion", "P@1", "with diffusion"


def sets(data, work):
    compared = ["hsv", "hsv,ltridp", "covariance", "default", "best"]
    diffusion = []
    heading("Collection", "Images", *compared)
    for name, settings in COLLECTIONS.items():
        with indexed(work, name, data / name, "best,ltridp", **settings) as searcher:
            row(name, searcher.snapshot().count(), *(scored(searcher, s).map for s in compared))
            diffusion += [(name, s, *with_and_without_diffusion(searcher, s)) for s in compared[3:]]
    heading("Collection", "Set", *DIFFUSION_TITLES)
    for cells in diffusion:
        row(*cells)


def crowd(data, work):
    others = write_crops([data / name for name in COLLECTIONS if name != "wang"], work / "crowd")
    heading("Wang among 10,000", *DIFFUSION_TITLES)
    with indexed(work, "crowd", [data / "wang", others], "default") as searcher:
        row("default", *with_and_without_diffusion(searcher, None, query_where="label!=other"))


def feedback(data, work):
    heading("Marks given", "mAP of the images not judged")
    with indexed(work, "wang", data / "wang", "best,ltridp") as searcher:
        entries = list(searcher.snapshot().entries())
        rounds = [one_round(searcher, query, len(entries)) for query in entries[:QUERIES]]
    for marks in rounds[0]:
        row(marks, float(np.mean([each[marks] for each in rounds])))


def one_round(searcher, query, count):
    def ranking(**marks):
        hits = searcher.search(query, descriptors="default", k=count, **marks)
        return [hit for hit in hits if hit.key != query.key]

    first = ranking()
    like = [hit for hit in first[:JUDGED] if hit.label == query.label]
    unlike = [hit for hit in first[:JUDGED] if hit.label != query.label]
    unjudged = {hit.key for hit in first[JUDGED:]}

    def average_precision(hits):
        ranks = np.flatnonzero([hit.label == query.label for hit in hits if hit.key in unjudged])
        return np.mean(np.arange(1, len(ranks) + 1) / (ranks + 1))

    return {
        "none": average_precision(first),
        "likes and unlikes": average_precision(ranking(like=like, unlike=unlike)),
        "likes only": average_precision(ranking(like=like)),
        "unlikes only": average_precision(ranking(unlike=unlike)),
    }


def neural(data, work):
    heading("Wang", *DIFFUSION_TITLES)
    for number, spec in enumerate(["dinov2", "dinov2:float32=true"]):
        with indexed(work, f"neural-{number}", data / "wang", spec) as searcher:
            row(spec, *with_and_without_diffusion(searcher, spec))


SECTIONS = {section.__name__: section for section in (sets, crowd, feedback, neural)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="sets,crowd,feedback")
    parser.add_argument("--work", type=Path, help="where to keep the indexes for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only.split(","):
            SECTIONS[name](arguments.data, arguments.work or Path(scratch))


if __name__ == "__main__":
    main()
