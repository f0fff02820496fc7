"""Imports point one way, and each command loads only what it uses."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "descriptors", "store", "pipeline", "search", "audit", "evaluation", "app"]


def imports(layer):
    for path in (ROOT / layer).rglob("*.py"):
        package = ".".join(["lookalike", *path.relative_to(ROOT).parts[:-1]])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((path, f"{module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_up_the_list_of_layers(layer):
    forbidden = [f"lookalike.{later}." for later in LAYERS[LAYERS.index(layer) + 1 :]]
    if layer == "search":
        forbidden += ["lookalike.pipeline.", "dask.", "distributed."]
    assert not [found for found in imports(layer) if f"{found[1]}.".startswith(tuple(forbidden))]


def test_no_modules_import_each_other_in_a_circle():
    """Imports within functions, and those only for type checking, count too."""
    files = [path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]
    names = {path: ".".join(["lookalike", *path.relative_to(ROOT).parts]) for path in files}
    names = {path: re.sub(r"(\.__init__)?\.py$", "", name) for path, name in names.items()}
    graph = {name: set() for name in names.values()}
    for path, imported in (found for layer in LAYERS for found in imports(layer)):
        module = imported if imported in graph else imported.rpartition(".")[0]
        if module in graph:
            graph[names[path]].add(module)
    assert sum(map(len, graph.values())) > 500
    TopologicalSorter(graph).prepare()  # It raises a CycleError that lists the circle.


def loaded_by(*arguments):
    script = "import sys; from lookalike.app.cli import run; run(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert not done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_numerical_library():
    assert not loaded_by("--help") & {"numpy", "numba", "PIL", "rich"}


def test_a_search_loads_nothing_that_only_indexing_or_evaluation_needs(embedded, photos):
    embedded.index(photos)
    loaded = loaded_by("search", photos / "sky/0.png", *embedded.options)
    assert not loaded & {"dask", "distributed", "pyarrow", "sklearn", "qdrant_client", "matplotlib"}
