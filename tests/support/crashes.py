"""Stopping a run at a known point: just before its n-th write to the store."""

from contextlib import contextmanager
from itertools import count

import pytest

from lookalike.store.embedded.store import EmbeddedStore
from lookalike.store.server.store import ServerStore

_WRITES = ("create", "drop", "upsert", "update_payloads", "delete")


class Crash(BaseException):
    """Stands for `kill -9`: nothing in the product catches it, and no later write happens."""


def _raise():
    raise Crash


@contextmanager
def crashing_at(write, crash=_raise, collections=""):
    """Call `crash` before that write, counted from 0, and before each one after it.

    Only writes to collections whose names contain `collections` count.
    """
    writes = count()

    def guarded(method):
        def call(store, collection, *arguments, **options):
            # The lease is not the run's work, and has to be released for the next run.
            is_lease = store.shared and (not store.fence or "/lease/" in repr(arguments))
            if not is_lease and collections in collection and next(writes) >= write:
                crash()
            return method(store, collection, *arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for store in (EmbeddedStore, ServerStore):
            for name in _WRITES:
                patch.setattr(store, name, guarded(getattr(store, name)))
        yield
