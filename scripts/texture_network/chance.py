"""Random numbers that the surfaces and their shots share."""

import numpy as np
from numpy.random import Generator


def between(random: Generator, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
