"""Writes the files beside it. Run it with the first release installed, commit 3ba5a91.

The store has an index `images` of a folder, a list with ids and a shard; `tiles`; and `vectors`.
Its files are sparse, and the archive keeps them so.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

HERE = Path(__file__).resolve().parent
PROJECT = Path("/srv/project")
"""Where the sources were. It does not exist when the tests run."""

SEARCHES = {
    "fused": {},
    "filtered": {"where": ["year>=2021", "label=kept"]},
    "by source": {"where": {"source": str(PROJECT / "shard.parquet")}},
    "fitted": {"descriptors": "fisher:words=2", "exact": True},
}


def write_sources(project):
    """The same bytes and modification times, wherever and whenever they are written."""
    from support.encoding import encoded
    from support.pictures import CLASSES, picture

    for number, label in enumerate([*CLASSES] * 4):
        folder = project / ("photos" if number < 9 else "loose") / label
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(number, label)).save(folder / f"{number}.bmp")
        os.utime(folder / f"{number}.bmp", (1.7e9, 1.7e9))
    rows = ["path,id,label,year", "loose/coral/9.bmp,a,kept,2020", "loose/moss/10.bmp,b,kept,2021"]
    rows += ["loose/sky/11.bmp,c,kept,2022", "photos/sky/2.bmp,twice,kept,2023"]
    (project / "list.csv").write_text("\n".join(rows))
    images = [encoded(picture(20 + number), "BMP") for number in range(3)]
    table = {"image": images, "id": ["x", "y", "z"], "clip": [[1.0, 0], [1, 1], [0, 1]]}
    pq.write_table(pa.table(table), project / "shard.parquet")


def answers(store):
    """What searches of each index give."""
    from lookalike.search import Searcher
    from support.pictures import picture

    found = {}
    with Searcher(store) as searcher:
        for name, options in SEARCHES.items():
            found[name] = searcher.search(picture(99, "moss"), k=99, **options)
        for id_ in ("b", "y", str(PROJECT / "photos/sky/5.bmp")):
            found[id_] = searcher.search(id_, k=3)
    with Searcher(store, "tiles") as searcher:
        image = str(PROJECT / "photos/moss/1.bmp")
        found["tiles"] = searcher.search(picture(99, "moss"), k=5)
        found["one image's tiles"] = searcher.search(
            f"{image}#xywh=32,0,32,32", where={"image": image}
        )
    with Searcher(store, "vectors") as searcher:
        found["vectors"] = searcher.search("x")
    return {name: hits.to_json()["hits"] for name, hits in found.items()}


def main():
    from lookalike.pipeline import export_index, index_images

    PROJECT.mkdir(parents=True)
    try:
        write_sources(PROJECT)
        os.chdir(PROJECT)
        index_images(["photos", "list.csv", "shard.parquet"], descriptors="lbp,hsv,fisher:words=2")
        index_images("photos", name="tiles", descriptors="hsv", tile=32)
        index_images("shard.parquet", name="vectors", descriptors="column:name=clip")
        (HERE / "hits.json").write_text(json.dumps(answers(".lookalike")) + "\n")
        export_index(HERE / "export.parquet")
        archive = [
            "tar",
            "--sparse",
            "--numeric-owner",
            "-cJf",
            HERE / "store.tar.xz",
            ".lookalike",
        ]
        subprocess.run(archive, check=True)
    finally:
        shutil.rmtree(PROJECT)


if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parents[1]))
    main()
