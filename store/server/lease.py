"""One writer at a time on a server, which has no locks.

A claim in the catalog tells other runs to wait, until it expires. What keeps a run from writing
after that is in `fencing.py`, so a wrong clock can end a run early but cannot corrupt an index.
"""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import Self

from ...core.errors import StoreError
from ..base import Fence, Store
from ..documents import CATALOG, erase_document, prepare_documents, read_document, write_document
from . import fencing
from .nodes import Nodes
from .retries import seconds_from

log = logging.getLogger("lookalike")


class Lease:
    """The right to write to one index, held for a `with` block and renewed by a thread.

    After a crash, its claim expires in `LOOKALIKE_LEASE_SECONDS`.
    """

    def __init__(
        self, index: str, nodes: Nodes, store_with_fence: Callable[[Fence | None], Store]
    ) -> None:
        self.fence = Fence(index, token_hex(12))
        self._nodes = nodes
        self._store, self._fenced_store = store_with_fence(None), store_with_fence(self.fence)
        self._claim = f"{index}/lease/{self.fence.token}"
        self._seconds = seconds_from("LOOKALIKE_LEASE_SECONDS", 30)
        self._expires = 0.0
        self._lost: fencing.LeaseLostError | None = None
        self._released = threading.Event()

    def __enter__(self) -> Self:
        prepare_documents(self._store)
        self._store.index_fields(CATALOG, {"lease": "keyword"})
        try:
            if not self._try_to_take():
                log.warning(f"Waiting for another run on the index {self.fence.index!r} to end.")
                while not self._try_to_take():
                    time.sleep(random.uniform(0.2, 1))
        except BaseException:
            self.__exit__()
            raise
        threading.Thread(target=self._keep_renewing, name="lookalike-lease", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        if self._expires:
            with suppress(StoreError):
                self._withdraw()

    def check(self) -> None:
        """Raise if another run has taken over, so that no more work is done in vain."""
        if self._lost:
            raise self._lost
        if time.time() > self._expires:
            self._write_claim(self._fenced_store)

    def _try_to_take(self) -> bool:
        """Write a claim and then look for others, so that two runs never both find none."""
        if self._contested():
            return False
        self._write_claim(self._store)
        self._nodes(partial(fencing.create_aliases, fence=self.fence, collections=[CATALOG]))
        with suppress(fencing.LeaseLostError):
            if not self._contested():
                self._nodes(partial(fencing.revoke_others, fence=self.fence))
                for name, expires in self._other_claims().items():
                    if expires < time.time():
                        erase_document(self._store, name)
                return True
        self._withdraw()
        return False

    def _keep_renewing(self) -> None:
        while not (self._lost or self._released.wait(self._seconds / 6)):
            try:
                self._write_claim(self._fenced_store)
            except fencing.LeaseLostError as error:
                self._lost = error
            except StoreError:
                continue  # The run's own requests report an outage, if it lasts.

    def _write_claim(self, store: Store) -> None:
        self._expires = time.time() + self._seconds
        write_document(store, self._claim, self._expires, {"lease": self.fence.index})

    def _withdraw(self) -> None:
        self._nodes(partial(fencing.revoke, fence=self.fence))
        erase_document(self._store, self._claim)

    def _contested(self) -> bool:
        return any(expires > time.time() for expires in self._other_claims().values())

    def _other_claims(self) -> dict[str, float]:
        """When each of the other claims on the index expires."""
        claims = {"must": [{"key": "lease", "match": {"value": self.fence.index}}]}
        pages = self._store.scan(CATALOG, fields=["name"], where=claims)
        names = {payload["name"] for page in pages for payload in page.payloads} - {self._claim}
        return {name: read_document(self._store, name) or 0 for name in names}
