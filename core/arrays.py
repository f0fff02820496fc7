"""Names for the arrays that pass between layers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

State = Mapping[str, Array]
"""What was fitted on a sample of images: codebooks, scales. Stored as raw arrays."""
