"""The sRGB transfer curve."""

import numpy as np
from numpy.typing import NDArray


def linear_light(level: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert sRGB levels to linear light, both from 0 to 1."""
    return np.where(level < 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
