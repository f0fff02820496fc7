"""Every feature through Python, the command line and the web API, on a small and a large index."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import httpx

from lookalike.evaluation import cross_validate, evaluate
from lookalike.pipeline import export_index, reindex
from lookalike.search import Searcher

from .searching import default_index
from .timing import LOOKALIKE, command, lookalike, side_by_side, spelt, timed, times


def _indexes(inputs):
    return {"1,000": inputs.index("wang-default", inputs.wang), "100,000": default_index(inputs)}


@contextmanager
def _serving(store):
    words = [LOOKALIKE, "serve", "--port", "0", "--store", store]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for word in server.stdout.readline().split() if "://" in word)
            with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def _post(client, image, fields=None):
    return client.post("api/search", files={"image": image}, data=fields).raise_for_status()


def _flags(options):
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            yield f"--{name}" if value is True else f"--{name}={value}"


def start_up(inputs):
    """Whole commands, beside importing the libraries that they cannot do without."""
    yield "Command", "Time", "Against", "Its time", "Ratio"
    search = ["search", min(inputs.wang.glob("*/*")), "--store"]
    commands = [("`--help`", ["--help"], "numpy")]
    commands += [
        (f"`search`, {n}", [*search, s], "numba, cv2") for n, s in _indexes(inputs).items()
    ]
    for name, words, modules in commands:
        floor = partial(command, sys.executable, "-c", f"import {modules}")
        ours, theirs = side_by_side(partial(lookalike, *words), floor)
        yield name, spelt(ours), f"`import {modules}`", spelt(theirs), times(ours / theirs)


def searches(inputs):
    """One search with the default descriptors. The web API gets the picture as an upload."""
    yield "Images", "Search", "Python", "Web API", "Command"
    query = sorted(inputs.wang.glob("*/*"))[500]
    image = query.read_bytes()
    for size, store in _indexes(inputs).items():
        with Searcher(store) as searcher, _serving(store) as client:
            hits = searcher.search(image)
            for name, options in {
                "fused": {},
                "one descriptor": {"descriptors": "hsv"},
                "filtered": {"where": f"label={hits[0].label}"},
                "exact": {"exact": True},
                "feedback": {"like": [hit.id for hit in hits[1:4]], "unlike": [hits[9].id]},
                "diffusion": {"rerank": "diffusion"},
            }.items():
                # Not in turns, since only one process at a time has an embedded store open.
                spans = [
                    side_by_side(call, rounds=3)[0]
                    for call in (
                        partial(searcher.search, image, **options),
                        partial(_post, client, image, options),
                    )
                ]
                spans.append(lookalike("search", query, *_flags(options), "--store", store).seconds)
                yield size, name, *map(spelt, spans)


def whole_index(inputs):
    """Work over a whole index with the default descriptors."""
    yield "Images", "Work", "Python", "Command", "Its peak memory"
    out = inputs.work / "export.parquet"
    for size, store in _indexes(inputs).items():
        with Searcher(store) as searcher:
            for words, call in {
                "info": lambda: searcher.snapshot().info(),
                "reindex": partial(reindex, store),
                "evaluate --fuse": partial(evaluate, searcher, fuse=True),
                "classify --descriptor hsv": partial(cross_validate, searcher, "hsv"),
                "duplicates": searcher.duplicates,
                "export": partial(export_index, out, store),
            }.items():
                seconds, _ = timed(call)
                run = lookalike(*words.split(), *[out] * (words == "export"), "--store", store)
                yield (
                    size,
                    f"`{words}`",
                    spelt(seconds),
                    spelt(run.seconds),
                    f"{run.megabytes:,.0f} MB",
                )


def crowd(inputs):
    """16 clients search 100,000 images through the web API for a minute."""
    yield "Searches", "Errors", "Median", "Slowest"
    images = inputs.queries(100)
    with _serving(default_index(inputs)) as client:
        _post(client, images[0])
        end = time.monotonic() + 60

        def keep_asking(number):
            answers = []
            while time.monotonic() < end:
                files = {"image": images[(number + 16 * len(answers)) % len(images)]}
                answers.append(timed(partial(client.post, "api/search", files=files)))
            return answers

        with ThreadPoolExecutor(16) as pool:
            answers = [answer for some in pool.map(keep_asking, range(16)) for answer in some]
    spans = sorted(seconds for seconds, _ in answers)
    errors = sum(not response.is_success for _, response in answers)
    yield f"{len(spans):,}", errors, spelt(spans[len(spans) // 2]), spelt(spans[-1])


PARTS = [start_up, searches, whole_index, crowd]
