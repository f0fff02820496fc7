"""Whatever has happened to the sources and the runs, the index ends equal to a clean one.

The model is the files themselves: what the index must hold is worked out from them alone.
"""

import random
import signal
from contextlib import suppress
from itertools import count

import numpy as np
import pytest

from lookalike.descriptors import describe
from lookalike.pipeline import check_index, remove_images
from support.crashes import Crash, crashing_at
from support.encoding import encoded
from support.forks import Fork
from support.pictures import picture
from support.tables import write_table

SPECS = ("hsv", "rgb")


class World:
    """Two folders, a list with ids that names some of their files, and two shards."""

    def __init__(self, root, seed):
        self.chance, self.numbers = random.Random(seed), count()
        self.folders = [root / "one", root / "two"]
        self.list, self.shards = root / "list.csv", root / "shards"
        self.ids, self.rows = {}, [{}, {}]
        self.shards.mkdir()
        for folder in self.folders:
            self.write(folder / "anchor.bmp", self.content())
        self.ids["anchor"] = self.folders[0] / "anchor.bmp"
        self.rows[0]["anchor row"] = self.content()
        for _ in range(6):
            self.add(), self.add_row(), self.list_file()

    @property
    def sources(self):
        return [*self.folders, self.list, self.shards]

    def content(self):
        """Bitmaps of one size, so that only their content tells them apart."""
        return encoded(picture(next(self.numbers), shape=(8, 8)), "BMP")

    def files(self):
        return sorted(path for folder in self.folders for path in folder.glob("*/*.bmp"))

    def vacant(self):
        """Few names, so that old ones come back."""
        while True:
            name = f"{self.chance.choice('abc')}/{self.chance.randrange(6)}.bmp"
            if not (path := self.chance.choice(self.folders) / name).exists():
                path.parent.mkdir(exist_ok=True)
                return path

    def write(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def add(self):
        if len(self.files()) < 20:
            self.write(self.vacant(), self.content())

    def copy(self):
        if len(self.files()) < 20:
            self.write(self.vacant(), self.chance.choice(self.files()).read_bytes())

    def edit(self):
        self.write(self.chance.choice(self.files()), self.content())

    def delete(self):
        if len(self.files()) > 3:
            self.chance.choice(self.files()).unlink()

    def move(self):
        self.chance.choice(self.files()).rename(self.vacant())

    def swap(self):
        paths = self.files() if self.chance.random() < 0.7 else {p.parent for p in self.files()}
        if len(paths) > 1:
            a, b = self.chance.sample(sorted(paths), 2)
            aside = a.rename(self.list.with_name("aside"))
            b.rename(a), aside.rename(b)

    def list_file(self):
        path = self.chance.choice(self.files())
        if path not in self.ids.values():
            self.ids[f"id {self.chance.randrange(5)}"] = path

    def unlist_file(self):
        self.ids.pop(f"id {self.chance.randrange(5)}", None)

    def add_row(self):
        id_ = f"row {self.chance.randrange(8)}"
        content = next(filter(None, (rows.pop(id_, None) for rows in self.rows)), None)
        kept = content if content and self.chance.random() < 0.5 else self.content()
        self.chance.choice(self.rows)[id_] = kept

    def delete_row(self):
        self.chance.choice(self.rows).pop(f"row {self.chance.randrange(8)}", None)

    def change(self):
        """Make a few changes, and write the tables that differ."""
        changes = [self.add, self.copy, self.edit, self.delete, self.move, self.move, self.swap]
        changes += [self.list_file, self.unlist_file, self.add_row, self.delete_row]
        before = [dict(rows) for rows in self.rows]
        for change in self.chance.choices(changes, k=self.chance.randint(1, 5)):
            change()
        self.ids = {id_: path for id_, path in self.ids.items() if path.exists()}
        self.list.write_text("".join(["id,path\n", *(f"{i},{p}\n" for i, p in self.ids.items())]))
        for number, rows in enumerate(self.rows):
            path = self.shards / f"{number}.parquet"
            if not rows:
                path.unlink(missing_ok=True)
            elif list(rows.items()) != list(before[number].items()) or not path.exists():
                write_table(path, id=list(rows), image=list(rows.values()))

    def expected(self):
        """The URI, label and content of each image, by its id."""
        ids = {path: id_ for id_, path in self.ids.items()}
        images = {
            ids.get(path, str(path)): (
                str(path),
                None if path.parent == folder else path.parent.name,
                path.read_bytes(),
            )
            for folder in self.folders
            for path in folder.rglob("*.bmp")
        }
        for number, rows in enumerate(self.rows):
            for row, (id_, content) in enumerate(rows.items()):
                images[id_] = (
                    f"{self.shards}/{number}.parquet#column=image&row={row}",
                    None,
                    content,
                )
        return images


def assert_as_expected(place, world):
    contents, expected = place.contents(), world.expected()
    assert contents.keys() == {(spec, id_) for spec in SPECS for id_ in expected}
    for (spec, id_), (vector, said) in contents.items():
        uri, label, content = expected[id_]
        assert (said["uri"], said["label"], said["filtered by"][0]) == (uri, label, label)
        np.testing.assert_allclose(np.frombuffer(vector, "f4"), describe(content, spec), rtol=1e-5)
    with place.searcher() as searcher:
        assert [searcher.snapshot().lookup(id_).id for id_ in expected] == list(expected)


def live_through(place, world, steps, kill):
    chance = world.chance
    world.change()
    place.index(world.sources, SPECS)
    for _ in range(steps):
        world.change()
        sources = chance.choice([world.sources, [chance.choice(world.sources)]])
        rebuild = chance.random() < 0.2
        match chance.choice(["run", "run", "kill", "kill", "remove"]):
            case "run":
                place.index(sources, None, rebuild=rebuild)
            case "kill":
                kill(sources, rebuild, chance.randrange(20))
            case "remove":
                with suppress(Crash), crashing_at(chance.randrange(20)):
                    removed = chance.choice([each.key for each in place.entries().values()])
                    remove_images(removed, place.store, name=place.name)
        with place.searcher() as searcher:
            assert len(searcher.search(picture(0), k=5)) == 5
        assert not check_index(place.store, name=place.name).faults
        if chance.random() < 0.4:
            place.reindex()
            assert_as_expected(place, world)
    place.reindex()
    assert_as_expected(place, world)


@pytest.mark.parametrize("seed", range(2))
def test_any_history_ends_equal_to_a_clean_index(place, tmp_path, assert_clean, seed):
    def kill(sources, rebuild, write):
        with suppress(Crash), crashing_at(write):
            place.index(sources, None, rebuild=rebuild)

    world = World(tmp_path.resolve(), seed)
    live_through(place, world, 6 if place.store.startswith("http") else 20, kill)
    assert_clean(place, world.sources)


def test_so_it_does_with_real_kills(embedded, tmp_path, assert_clean):
    codes = []

    def kill(sources, rebuild, write):
        options = [*embedded.options, *["--rebuild"] * rebuild]
        with Fork("index", *sources, *options, killed_at=write // 2) as run:
            codes.append(run.finish().code)

    world = World(tmp_path.resolve(), 100)
    live_through(embedded, world, 10, kill)
    assert -signal.SIGKILL in codes and set(codes) <= {0, -signal.SIGKILL}
    assert_clean(embedded, world.sources)
