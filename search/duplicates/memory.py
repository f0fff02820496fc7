"""What earlier searches for duplicates found out, kept in the store by content hash."""

import logging
from contextlib import suppress
from zipfile import BadZipFile

import numpy as np

from ...core.arrays import Array, State
from ...core.errors import LookalikeError
from ...store.documents import erase_arrays, read_arrays, write_arrays
from ...store.index import Index
from .holdings import Holdings
from .proposing.suspects import Suspects
from .verifying.comparison import Likeness
from .verifying.frames import Side
from .verifying.margins import Margin

log = logging.getLogger("lookalike")

_NAME = "duplicates"
_VERSION = 2
"""Raise it whenever the same files could give other suspects or verdicts."""
_SIDE_VALUES = len(Side._fields)
_VERDICT_VALUES = 11 + 2 * _SIDE_VALUES
_LOOKUP_COST = 50
"""Looking up one new image in Qdrant takes about as long as going through this many."""

Pair = tuple[int, int]


class Memory:
    """The suspects and verdicts of earlier searches, as far as they concern these holdings.

    It is only a cache. If it is missing, damaged or cannot be written, the work is done again.
    """

    def __init__(self, holdings: Holdings, specs: list[str], whole_index: bool) -> None:
        self._holdings, self._whole_index = holdings, whole_index
        self._place = holdings.index.store, _NAME
        self._collection = holdings.index.catalog.live.documents
        collections = holdings.index.catalog.live.collections
        self._routes = np.array([collections[spec].name for spec in specs])
        self._stored = stored = self._read()
        self.new = np.ones(len(holdings), bool)
        """Which contents have yet to be searched for suspects."""
        self.suspects = Suspects.joined()
        """Those among the other contents."""
        self.verdicts: dict[Pair, Likeness | None] = {}
        """By pair of contents, the lower first."""
        if "pairs" in stored:
            pairs = holdings.numbers_of(stored["pairs"])
            self._elsewhere = (pairs < 0).any(1)
            here = map(tuple, pairs[~self._elsewhere].tolist())
            verdicts = map(_verdict, stored["verdicts"][~self._elsewhere])
            self.verdicts = dict(zip(here, verdicts, strict=True))
        self._known = len(self.verdicts)
        if whole_index and np.array_equal(stored.get("routes", ()), self._routes):
            self._recall_suspects()

    def save(self, suspects: Suspects) -> None:
        """Store the verdicts, and the suspects too if they are those of the whole index."""
        # After an interruption, threads may still be adding verdicts.
        hashes, stored, verdicts = self._holdings.hashes, self._stored, self.verdicts.copy()
        if len(verdicts) == self._known and not (self._whole_index and self.new.any()):
            return
        arrays = dict(stored) | {
            "version": np.array(_VERSION),
            "pairs": hashes[np.array(list(verdicts), int).reshape(-1, 2)],
            "verdicts": np.reshape(list(map(_values, verdicts.values())), (-1, _VERDICT_VALUES)),
        }
        if self._whole_index and self._holdings.all_have_vectors():
            arrays |= {"routes": self._routes, "searched": hashes, **suspects._asdict()}
        elif not self._whole_index and "pairs" in stored:
            for name in ("pairs", "verdicts"):
                arrays[name] = np.concatenate([arrays[name], stored[name][self._elsewhere]])
        try:
            write_arrays(*self._place, arrays, self._collection)
        except LookalikeError as error:
            log.debug(f"What was compared is not kept for next time. {error}")

    def _read(self) -> State:
        # Two searches that wrote at once may have left pieces of each, which fail their checksum.
        with suppress(BadZipFile, ValueError, EOFError, OSError):
            stored = read_arrays(*self._place, self._collection)
            if stored.get("version") == _VERSION:
                return stored
        return {}

    def _recall_suspects(self) -> None:
        numbers = self._holdings.numbers_of(self._stored["searched"])
        searched = numbers[numbers >= 0]
        if _LOOKUP_COST * (len(self.new) - len(searched)) <= len(self.new):
            self.new[searched] = False
            stored = Suspects(*(self._stored[name] for name in Suspects._fields))
            self.suspects = stored.renumbered(numbers)


def forget(index: Index) -> None:
    """Delete all that is kept, so that the next search starts afresh."""
    erase_arrays(index.store, _NAME, index.catalog.live.documents)


def _values(verdict: Likeness | None) -> list[float]:
    if not verdict:
        return [np.nan] * _VERDICT_VALUES
    placement, distance, first, second, same_bytes = verdict
    return [*placement.ravel().tolist(), distance, same_bytes, *first, *second]


def _verdict(values: Array) -> Likeness | None:
    if np.isnan(values[0]):
        return None
    first, second = (
        Side(Margin(int(margin)), share, pixels, bool(grey), *others)
        for margin, share, pixels, grey, *others in values[11:].reshape(2, -1).tolist()
    )
    return Likeness(values[:9].reshape(3, 3), float(values[9]), first, second, bool(values[10]))
