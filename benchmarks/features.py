"""Every feature through Python, the command line and the web API, on a small and a large index."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import httpx

from lookalike.audit import audit
from lookalike.core.distances import DISTANCES
from lookalike.descriptors.specs import descriptor_class, descriptor_names
from lookalike.evaluation import cross_validate, evaluate
from lookalike.pipeline import check_index, export_index, index_images, reindex
from lookalike.search import Searcher, Text
from lookalike.search.duplicates.memory import forget

from .indexing import index
from .searching import default_index, large_index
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


def _post(client, image, fields=None, verb="search"):
    return client.post(f"api/{verb}", files={"image": image}, data=fields).raise_for_status()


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


def _search_in_each_way(store, query, searches, verb="search"):
    """Return each search's time in Python, through the web API as an upload, and as a command."""
    image = query.read_bytes()
    with Searcher(store) as searcher:
        calls = (partial(getattr(searcher, verb), image, **options) for options in searches)
        in_python = side_by_side(*calls, rounds=3)
    with _serving(store) as client:
        posts = (partial(_post, client, image, options, verb) for options in searches)
        on_the_web = side_by_side(*posts, rounds=3)
    commands = [lookalike(verb, query, *_flags(o), "--store", store).seconds for o in searches]
    return [map(spelt, spans) for spans in zip(in_python, on_the_web, commands, strict=True)]


def _query(inputs):
    return sorted(inputs.wang.glob("*/*"))[500]


def searches(inputs):
    """One search with the default descriptors."""
    yield "Images", "Search", "Python", "Web API", "Command"
    for size, store in _indexes(inputs).items():
        with Searcher(store) as searcher:
            hits = searcher.search(_query(inputs))
        kinds = {
            "fused": {},
            "one descriptor": {"descriptors": "hsv"},
            "filtered": {"where": f"label={hits[0].label}"},
            "feedback": {"like": [hit.id for hit in hits[1:4]], "unlike": [hits[9].id]},
            "diffusion": {"rerank": "diffusion"},
            "geometry": {"rerank": "geometry"},
            "a later page": {"offset": 50},
            "exact": {"exact": True},
        }
        spans = _search_in_each_way(store, _query(inputs), kinds.values())
        yield from ((size, kind, *row) for kind, row in zip(kinds, spans, strict=True))
        yield size, "match", *_search_in_each_way(store, _query(inputs), [{}], "match")[0]


def words(inputs):
    """A search by words, in 128 pictures. It needs the extra `meaning`."""
    yield "Python", "Web API", "Command"
    pictures = inputs.folder("pictures-128", 128, size=(384, 256))
    store, text = inputs.index("meaning-128", pictures, "--descriptors", "meaning"), "a red bus"
    with Searcher(store) as searcher, _serving(store) as client:
        spans = side_by_side(
            partial(searcher.search, Text(text)),
            lambda: client.post("api/search", data={"text": text}).raise_for_status(),
            partial(lookalike, "search", "--text", text, "--store", store),
            rounds=3,
        )
    yield tuple(map(spelt, spans))


def descriptors(inputs):
    """Indexing Wang with each descriptor, fitting included, and one search of that index."""
    yield "Descriptor", "Index: Python", "Command", "Search: Python", "Web API", "Command"
    for name in descriptor_names():
        if descriptor_class(name).neural or not descriptor_class(name).distances:
            continue
        build = partial(index_images, descriptors=name, progress=False)
        build(inputs.folder("ten", 10), inputs.fresh())
        in_python, _ = timed(partial(build, inputs.wang, inputs.fresh()))
        run, _ = index(inputs.wang, store := inputs.fresh(), name)
        [spans] = _search_in_each_way(store, _query(inputs), [{}])
        yield f"`{name}`", spelt(in_python), spelt(run.seconds), *spans


def distances(inputs):
    """One search of `lbp` in 100,000 crops. Spaces are stored for `chi2` and `d1` alone."""
    yield "Distance", "Python", "Web API", "Command"
    each = [{"descriptors": "lbp", "distance": name} for name in DISTANCES]
    spans = _search_in_each_way(large_index(inputs), _query(inputs), each)
    yield from ((f"`{name}`", *row) for name, row in zip(DISTANCES, spans, strict=True))


def _in_the_background(store, route):
    with _serving(store) as client:
        start = time.perf_counter()
        while client.get(f"api/{route}").raise_for_status().json()["pending"]:
            time.sleep(0.2)
        return time.perf_counter() - start


def _forget_duplicates(store):
    with Searcher(store) as searcher:
        forget(searcher.snapshot())


def whole_index(inputs):
    """Work over a whole index with the default descriptors.

    What `duplicates` and `audit` remember of earlier searches is deleted before each.
    """
    yield "Images", "Work", "Python", "Web API", "Command", "Its peak memory"
    out, batch = inputs.work / "export.parquet", sorted(inputs.wang.glob("*/*"))
    arguments = {"export": [out], "search": batch}
    for size, store in _indexes(inputs).items():
        for words, call in {
            "info": lambda searcher: searcher.snapshot().info(),
            "reindex": lambda _, store=store: reindex(store),
            "reindex --dry-run": lambda _, store=store: reindex(store, dry_run=True),
            "check": lambda _, store=store: check_index(store),
            "search": lambda searcher: searcher.search_many(batch),
            "evaluate --fuse": partial(evaluate, fuse=True),
            "classify --descriptor hsv": partial(cross_validate, descriptor="hsv"),
            "duplicates": Searcher.duplicates,
            "audit": audit,
            "export": lambda _, store=store: export_index(out, store),
        }.items():
            with Searcher(store) as searcher:
                seconds, _ = timed(partial(call, searcher))
            web = ""
            if words in ("duplicates", "audit"):
                _forget_duplicates(store)
                web = spelt(_in_the_background(store, words))
                _forget_duplicates(store)
            run = lookalike(*words.split(), *arguments.get(words, []), "--store", store)
            if web:
                _forget_duplicates(store)
            work = f"`{words}`{' by 1,000 pictures' * (words == 'search')}"
            yield size, work, spelt(seconds), web, spelt(run.seconds), f"{run.megabytes:,.0f} MB"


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


PARTS = [start_up, searches, words, descriptors, distances, whole_index, crowd]
