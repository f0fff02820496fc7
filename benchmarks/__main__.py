"""Time Lookalike beside its alternatives, and print the figures as Markdown tables."""

import argparse
import importlib
import inspect
import os
import platform
import tempfile
from contextlib import ExitStack
from pathlib import Path

from .inputs import Inputs

USUAL = ["kernels", "indexing", "reindexing", "formats", "searching", "beside_faiss", "features"]
ON_REQUEST = [
    *("scale", "embedded", "server", "cluster", "neural", "words"),
    *("matching", "matching_speed", "duplicates", "audit", "papers"),
]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "suites",
    nargs="*",
    default=USUAL,
    metavar="SUITE[.PART]",
    help=f"by default {', '.join(USUAL)}; also {', '.join(ON_REQUEST)}",
)
parser.add_argument(
    "--data",
    type=Path,
    default=os.environ.get("LOOKALIKE_TEST_DATA") or None,
    help="a folder with wang/ and other sets; by default, scikit-image's photographs stand in",
)
parser.add_argument("--work", type=Path, help="where to keep inputs and indexes between runs")
arguments = parser.parse_args()

with ExitStack() as stack:
    work = arguments.work or Path(stack.enter_context(tempfile.TemporaryDirectory()))
    inputs = Inputs(arguments.data, work.resolve())
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for suite, _, chosen in (name.partition(".") for name in arguments.suites):
        if suite not in USUAL + ON_REQUEST:
            parser.error(f"there is no suite {suite}")
        for part in importlib.import_module(f"benchmarks.{suite}").PARTS:
            if chosen in ("", part.__name__):
                print(f"\n### {suite}.{part.__name__}\n\n{inspect.getdoc(part)}\n", flush=True)
                rows = part(inputs)
                header = next(rows)
                print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
                for row in rows:
                    print(f"| {' | '.join(map(str, row))} |", flush=True)
