"""Telling a data set's splits from the names of its folders and shards, as Hugging Face does."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

_SPLIT_OF_KEYWORD = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_SEPARATORS = re.compile(r"[-._ 0-9]+")
_HUB_SHARD = re.compile(r".*/data/(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*")


def split_named(name: str) -> str | None:
    """Return the split that a name stands for, if it has a keyword of exactly one.

    >>> [split_named(name) for name in ("val2017", "seg_Train", "trainers", "train_val")]
    ['validation', 'train', None, None]
    """
    splits = {_SPLIT_OF_KEYWORD.get(word) for word in _SEPARATORS.split(name.lower())} - {None}
    return splits.pop() if len(splits) == 1 else None


def shard_split(uri: str, folder: str, name: str) -> str | None:
    """Return the split of a shard, which lies in a `folder` of its source.

    >>> shard_split("/set/data/extra-00000-of-00002.parquet", "data", "...")
    'extra'
    >>> shard_split("/set/dev/0.tar", "dev", "0.tar"), shard_split("/test.csv", "", "test.csv")
    ('validation', 'test')
    """
    if (match := _HUB_SHARD.fullmatch(uri)) and match[1] != "data":
        return match[1]
    names = [each for each in folder.split("/") if "=" not in each]
    return next(filter(None, map(split_named, [*names, name])), None)


class FolderRoles(NamedTuple):
    """Which level of a tree of folders names the splits, and which the classes. The top is 0."""

    split_level: int | None = None
    class_level: int | None = 0

    def split(self, folder: str) -> str | None:
        """Return the split of the images in a folder."""
        name = _name_at(folder.split("/"), self.split_level)
        return name and (split_named(name) or name)

    def label(self, folder: str) -> str | None:
        """Return the class of the images in a folder."""
        names, level = folder.split("/"), self.class_level
        # Unpacking `train.zip` into a folder of its own gives `train/train/cat`.
        if level and level - 1 == self.split_level and len(names) > level:
            level += names[level] == names[level - 1] and len(names) > level + 1
        return _name_at(names, level)


def find_roles(folders: Collection[str]) -> FolderRoles:
    """Decide the roles from all the folders that hold images.

    >>> find_roles(["train/cat", "train/dog", "test/cat"])
    FolderRoles(split_level=0, class_level=1)
    >>> find_roles(["bus", "test", "train"])
    FolderRoles(split_level=None, class_level=0)
    """
    paths = [folder.split("/") for folder in folders if folder]
    for level in range(max(map(len, paths), default=0)):
        deep = [path for path in paths if len(path) > level]
        inner: dict[str, set[str]] = defaultdict(set)
        for path in deep:
            inner[path[level]].update(path[level + 1 : level + 2])
        one_parent = len({tuple(path[:level]) for path in deep}) == 1
        if not _are_splits(inner, alone=one_parent and len(deep) == len(paths)):
            continue
        if one_parent and (any(inner.values()) or len(deep) == len(paths)):
            return FolderRoles(level, level + 1)
        return FolderRoles(level, 0)  # As in `cat/train` and `dog/test`.
    return FolderRoles()


def _are_splits(inner: dict[str, set[str]], alone: bool) -> bool:
    """Whether the folders at one level of the tree are splits, such as `train` and `test`.

    `inner` maps each folder's name to its subfolders' names. `alone` means that the folders have
    one parent, outside which there are no images.
    """
    named = {name: split for name in inner if (split := split_named(name))}
    if len(set(named.values())) < 2:
        # `train_station` beside `bullet_train` are two classes.
        return alone and len(inner) == 1 and next(iter(inner)).lower() in _SPLIT_OF_KEYWORD
    if len(named) == len(inner):
        return True
    # Beside other folders, such as `extra`, they must be the majority and have a class in common.
    classes = [each for name in named for each in inner[name]]
    return 2 * len(named) > len(inner) and len(set(classes)) < len(classes)


def _name_at(names: list[str], level: int | None) -> str | None:
    return names[level] or None if level is not None and level < len(names) else None
