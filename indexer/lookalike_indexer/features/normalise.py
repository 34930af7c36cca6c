"""Rescalings that descriptors and rankings share."""

import numpy as np
from numpy.typing import NDArray


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scale to length 1 along the last axis. Zeros stay zeros."""
    scaled: NDArray[np.float32] = vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
    return scaled


def signed_root(values: NDArray[np.float32]) -> NDArray[np.float32]:
    rooted: NDArray[np.float32] = np.copysign(np.sqrt(np.abs(values)), values)
    return rooted
