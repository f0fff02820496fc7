"""The scheduler and workers of a run's own cluster, which leave nothing open to other users.

This module imports Dask, so it is itself imported only once a cluster is needed.
"""

import sys
import tempfile
from typing import Any

from distributed import Scheduler, Worker


class _PrivateNode:
    """A Dask server with no HTTP port and no scratch folder."""

    local_directory: str

    def __init__(self, *arguments: Any, **options: Any) -> None:
        # Dask makes a scratch folder, by default in a place that all users share, and imports
        # modules from it. Nothing is ever spilled there, and a killed run would leave it behind.
        with tempfile.TemporaryDirectory(prefix="lookalike-") as folder:
            options |= {"local_directory": folder, "needs_workdir": False}
            super().__init__(*arguments, **options)
            sys.path.remove(self.local_directory)

    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Open no port. Dask would open one even with no dashboard, and ask for no credentials."""


class LocalScheduler(_PrivateNode, Scheduler):
    """The scheduler, which runs in the client's process."""


class LocalWorker(_PrivateNode, Worker):
    """A worker, in the client's process or in one of its own."""
