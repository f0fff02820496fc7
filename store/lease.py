"""One writer at a time on a server, which has no locks."""

import json
import logging
import os
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ..core.errors import StoreError
from .base import Store
from .documents import CATALOG, erase_document, prepare_documents, read_document, write_document

log = logging.getLogger("lookalike")


class _Claim:
    """A contender writes its claim and then looks for others, so two never both find none."""

    def __init__(self, store: Store, index: str) -> None:
        self.store, self.index = store, index
        self.seconds = float(os.environ.get("LOOKALIKE_LEASE_SECONDS", 30))
        self.name = f"{index}/lease/{uuid.uuid4()}"
        self.expires = 0.0
        self.lost = False
        self.lock = threading.RLock()

    def stake(self) -> bool:
        """Write or renew the claim, and return whether it is the only live one."""
        expires = time.time() + self.seconds
        write_document(self.store, self.name, expires, {"lease": self.index})
        self.expires = expires
        return not self.contested()

    def contested(self) -> bool:
        claims = {"must": [{"key": "lease", "match": {"value": self.index}}]}
        for points in self.store.scan(CATALOG, fields=True, where=claims):
            for payload in points.payloads:
                if payload["name"] == self.name:
                    continue
                if json.loads(payload["json"]) > time.time():
                    return True
                erase_document(self.store, payload["name"])
        return False

    def renew(self) -> None:
        with self.lock:
            # Whoever takes over erases the claims that have expired. One that is still there
            # outlived an outage during which nobody else could write either.
            if time.time() > self.expires and not self._stands():
                self.lost = True
            if not self.lost:
                lapsed = time.time() > self.expires
                self.lost = not self.stake() and lapsed

    def check(self) -> None:
        if time.time() > self.expires:
            self.renew()
        if self.lost:
            raise StoreError(
                f"Another run took over the index {self.index!r} while this one was out of touch "
                "with the server. Run again to resume."
            )

    def _stands(self) -> bool:
        return read_document(self.store, self.name) is not None


@contextmanager
def expiring_lease(store: Store, index: str) -> Iterator[Callable[[], None]]:
    """Hold a lease that a thread renews, and that lapses `LOOKALIKE_LEASE_SECONDS` after a crash.

    The writers' clocks have to agree to within a fraction of that time.
    """
    prepare_documents(store)
    store.index_fields(CATALOG, {"lease": "keyword"})
    claim = _Claim(store, index)
    done = threading.Event()

    def keep_renewing() -> None:
        while not done.wait(claim.seconds / 6):
            with suppress(StoreError), claim.lock:
                if not done.is_set():
                    claim.renew()

    try:
        told = False
        while claim.contested() or not claim.stake():
            erase_document(store, claim.name)
            if not told:
                log.warning(f"Waiting for another run on the index {index!r} to end.")
                told = True
            time.sleep(random.uniform(0.2, 1))
        threading.Thread(target=keep_renewing, name="lookalike-lease", daemon=True).start()
        yield claim.check
    finally:
        done.set()
        with suppress(StoreError), claim.lock:
            erase_document(store, claim.name)
