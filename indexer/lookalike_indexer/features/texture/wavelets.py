"""Energies and colour covariances of the detail bands of a wavelet transform."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.features.texture.treatments import Features, Plane

WAVELET = "bior6.8"
LEVELS = 4


def detail_bands(plane: Plane) -> Iterator[Plane]:
    """Horizontal, vertical and diagonal details at each level, finest first."""
    import pywt

    coarse = plane.astype(np.float32)
    for _ in range(LEVELS):
        # Symmetric padding would outweigh a small tile: the filters are 18 pixels long.
        coarse, details = pywt.dwt2(coarse, WAVELET, mode="periodization")
        yield from details


def wavelet_energies(plane: Plane) -> Features:
    """The root of each detail band's summed squares, (..., 12)."""
    return np.stack([np.linalg.norm(band, axis=(-2, -1)) for band in detail_bands(plane)], axis=-1)


def covariance_signatures(pixels: Pixels) -> Features:
    """For each detail band, the summed products of RR, RG, RB, GG, GB and BB, (..., 72)."""
    products = [
        (first * second).sum(axis=(-2, -1))
        for band in detail_bands(np.moveaxis(pixels, -1, 0))
        for first, second in combinations_with_replacement(band, 2)
    ]
    return np.stack(products, axis=-1)
