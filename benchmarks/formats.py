"""The same images in each kind of shard and archive."""

import io
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .indexing import index

COUNT, PER_SHARD = 10_000, 2500


def _tar(path, rows):
    """A WebDataset shard, with a `.cls` beside each image."""
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for row in rows:
            for field, content in {"cls": row["label"].encode(), "jpg": row["image"]}.items():
                info = tarfile.TarInfo(f"{row['id']:06}.{field}")
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))


def _zip(method):
    def write(path, rows):
        with zipfile.ZipFile(path, "w", method) as archive:
            for row in rows:
                archive.writestr(f"{row['label']}/{row['id']}.jpg", row["image"])

    return write


def _arrow(path, rows):
    table = pa.Table.from_pylist(rows)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, 100)


FORMATS = {
    "WebDataset tar": ("tar", _tar),
    "Zip, stored": ("zip", _zip(zipfile.ZIP_STORED)),
    "Zip, deflated": ("zip", _zip(zipfile.ZIP_DEFLATED)),
    "Arrow": ("arrow", _arrow),
}


def archives(inputs):
    """`lookalike index --descriptors lbp` on 10,000 JPEG crops in four shards.

    The formats take turns, for the median of three rounds. Start-up is included. The last column
    compares the CPU time of all processes, which a busy machine changes less.
    """
    yield "Format", "Images a second", "Share of Parquet's rate", "The same by CPU time"
    sources = {"Parquet": inputs.shards("formats", COUNT, PER_SHARD, least=0.5)}
    for name, (extension, write) in FORMATS.items():
        (folder := inputs.fresh(name)).mkdir()
        for shard in sources["Parquet"].iterdir():
            rows = pq.read_table(shard, columns=["id", "image", "label"]).to_pylist()
            write(folder / f"{shard.stem}.{extension}", rows)
        sources[name] = folder
    index(inputs.folder("ten", 10), inputs.fresh())
    rounds = [[_seconds(source, inputs.fresh()) for source in sources.values()] for _ in range(3)]
    medians = np.median(rounds, axis=0)
    for name, seconds in zip(sources, medians, strict=True):
        shares = (f"{share:.0%}" for share in medians[0] / seconds)
        yield name, f"{COUNT / seconds[0]:,.0f}", *shares


def _seconds(source, store):
    run, summary = index(source, store)
    assert summary["added"] == COUNT
    return run.seconds, run.cpu_seconds


PARTS = [archives]
