"""A script that opens a shard in a process of its own. `shard_process.py` runs it.

The engine holds the GIL while it works, so the process that runs it can notice nothing. A second
process therefore supervises: it kills the first when told to, or when the caller has died.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

_POLL_SECONDS = 0.02
_PAGE = 256


def has_died(parent: int) -> bool:
    """Whether the process that started this one has ended."""
    return os.name == "posix" and os.getppid() != parent


def supervise(caller: int, job: str) -> int:
    """Run the job until it ends, the caller dies, or anything arrives on standard input."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__, job], stdin=subprocess.DEVNULL
    ) as worker:

        def kill_when_told() -> None:
            os.read(0, 1)
            worker.kill()

        threading.Thread(target=kill_when_told, daemon=True).start()
        while worker.poll() is None:
            if has_died(caller):
                worker.kill()
            time.sleep(_POLL_SECONDS)
    return worker.returncode


def work(folder: str, indexes: dict[str, str], optimize: bool, copy_to: str | None) -> None:
    """Open the shard, which replays its log; do what is asked; read a sample; close it."""
    import qdrant_edge as edge

    shard = edge.EdgeShard.load(folder)
    if copy_to:
        copy_points(shard, copy_to)
    if optimize:
        shard.optimize()
    for path, schema in indexes.items():
        kind = getattr(edge.PayloadSchemaType, schema.title())
        shard.update(edge.UpdateOperation.create_field_index(path, kind))
    # Empty writes make the engine record where its log ends, for `log_is_behind` to read.
    for _ in range(2):
        shard.update(edge.UpdateOperation.delete_points([]))
    shard.flush()
    _read_sample(shard, Path(folder))
    shard.close()


def _read_sample(shard: Any, folder: Path) -> None:
    """Read and search a sample, so that damaged files fail here and not in the caller."""
    import qdrant_edge as edge

    request = edge.ScrollRequest(limit=_PAGE, with_payload=True, with_vector=True)
    records, _ = shard.scroll(request)
    for name in json.loads((folder / "edge_config.json").read_bytes())["vectors"]:
        if any(name not in (record.vector or ()) for record in records):
            sys.exit("Inconsistent storage: a point has lost its vector")
        for record in records[:1]:
            query = edge.Query.Nearest(record.vector[name], name)
            shard.query(edge.QueryRequest(_PAGE, query=query))


def copy_points(source: Any, folder: str) -> None:
    """Write the points of an open shard to the closed one in a folder."""
    import qdrant_edge as edge

    target, start = edge.EdgeShard.load(folder), None
    try:
        while True:
            page = edge.ScrollRequest(start, _PAGE, with_payload=True, with_vector=True)
            records, start = source.scroll(page)
            points = [edge.Point(record.id, record.vector, record.payload) for record in records]
            target.update(edge.UpdateOperation.upsert_points(points))
            if start is None:
                break
        target.flush()
    finally:
        target.close()


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(supervise(int(sys.argv[1]), sys.argv[2]))
    else:
        work(**json.loads(sys.argv[1]))
