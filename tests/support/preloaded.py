"""What the fork server does once, so that no forked command has to."""

import gc
from importlib import import_module

import numpy as np

from lookalike.core.pixels import Pixels

for _name in ("app.cli", "pipeline", "pipeline.cluster.local_nodes", "search"):
    import_module(f"lookalike.{_name}")
for _name in ("cv2", "qdrant_client", "support.forks"):
    import_module(_name)
_ = Pixels(np.zeros((1, 1, 3), np.uint8)).grey  # Numba sets itself up at its first kernel.
gc.freeze()
