"""Names for the array shapes that pass between modules."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # (height, width, 3): upright 8-bit sRGB, C-contiguous, maybe read-only
Vector = NDArray[np.float32]  # (size,)
Matrix = NDArray[np.float32]  # (count, size)
Ids = NDArray[np.int64]
