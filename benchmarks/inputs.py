"""Seeded collections of any size, cut from real photographs and made only once."""

import io
import shutil
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from lookalike.core.threads import in_parallel
from lookalike.evaluation.demo_images import write_demo_images

from .timing import lookalike

SHARD = 10_000


class Inputs:
    def __init__(self, data, work, photographs=("wang",)):
        """`photographs` names the sets in `data` that crops are cut from."""
        self.data, self.work, self._sets = data, work, photographs
        work.mkdir(parents=True, exist_ok=True)

    @cached_property
    def untuned(self):
        """Inputs cut from Holidays and UKBench, since searches were tuned on crops of Wang."""
        return Inputs(self.data, self.work, photographs=("holidays", "ukbench"))

    @cached_property
    def wang(self):
        """Wang's 1,000 photographs, or as many stand-ins of their size."""
        if self.data:
            return self.data / "wang"
        return self.folder("stand-in", 1000, size=(384, 256))

    @cached_property
    def _photographs(self):
        if self.data:
            paths = [path for name in self._sets for path in sorted(self.data.glob(f"{name}/*/*"))]
        else:
            paths = sorted(write_demo_images(self.work / "demo").glob("*/*"))
        return [(path.parent.name, Image.open(path).convert("RGB")) for path in paths]

    def crop(self, seed, least=0.5, size=None, format="JPEG"):
        """Return the label and file of a crop. Its sides are `least` to 2·`least` of the whole."""
        random = np.random.default_rng(seed)
        label, photograph = self._photographs[random.integers(len(self._photographs))]
        width, height = (int(side * least * random.uniform(1, 2)) for side in photograph.size)
        spare = np.subtract(photograph.size, (width, height))
        left, top = (int(random.integers(each + 1)) for each in spare)
        picture = photograph.crop((left, top, left + width, top + height))
        if size and size[0] > 1000:
            # Enlarged pixels would decode faster than a camera's, so the crop is repeated instead.
            repeats = size[1] // height + 1, size[0] // width + 1, 1
            picture = Image.fromarray(np.tile(picture, repeats)[: size[1], : size[0]])
        elif size:
            picture = picture.resize(size)
        encoded = io.BytesIO()
        picture.save(encoded, format, **{"quality": 85} if format == "JPEG" else {})
        return label, encoded.getvalue()

    def folder(self, name, count, **options):
        def write(folder):
            for number in range(count):
                label, content = self.crop((1, number), **options)
                (folder / label).mkdir(exist_ok=True)
                (folder / label / f"{number}.{options.get('format', 'jpg')}").write_bytes(content)

        return self.once(name, write)

    def shards(self, name, count, per_shard=SHARD, per_group=1000, least=0.25):
        """Parquet with embedded crops. `half` is 0 for 50% of the rows, and `rare` for 0.1%."""

        def write(folder):
            def shard(start):
                ids = np.arange(start, min(count, start + per_shard))
                labels, images = zip(*(self.crop((2, n), least) for n in ids), strict=True)
                table = {"id": ids, "image": images, "label": labels, "half": ids % 2}
                path = folder / f"{start // per_shard:05}.parquet"
                pq.write_table(pa.table(table | {"rare": ids % 1000}), path, per_group)

            self._photographs  # noqa: B018  Loaded before the threads start.
            list(in_parallel(shard, range(0, count, per_shard)))

        return self.once(name, write)

    def queries(self, count, least=0.25):
        """Crops that are in no collection."""
        return [self.crop((3, number), least)[1] for number in range(count)]

    def index(self, name, source, *options):
        return self.once(name, lambda store: lookalike("index", source, *options, "--store", store))

    def fresh(self, name="scratch"):
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def once(self, name, write):
        """Return a folder of the work folder, which `write` fills if it is not there yet."""
        folder = self.work / name
        if not folder.exists():
            (draft := self.fresh(f"{name}.draft")).mkdir()
            write(draft)
            draft.rename(folder)
        return folder
