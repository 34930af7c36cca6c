"""Haralick's features of co-occurring edge classes (CGM) or grey levels (SGLDM)."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.features import cooccurrence
from lookalike_indexer.features.cooccurrence import Floats
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.texture.treatments import Bytes, Features, Plane, as_bytes

DISTANCES = (2, 4)
NO_EDGE = 8  # levels a pixel: a gentler slope is no edge. The paper gives no threshold.


class Form(NamedTuple):
    """A way to reduce a byte plane to a few levels."""

    reduce: Callable[[Bytes], Bytes]
    levels: int


def cooccurrence_features(plane: Plane, form: Form) -> Features:
    """f1 to f12 at each distance, (..., 24). A float plane is first stretched to bytes."""
    levels = form.reduce(as_bytes(plane))
    return _features(levels, levels, form.levels)


def cross_cooccurrence_features(pixels: Pixels, form: Form) -> Features:
    """The same, with a pixel read from one band and its neighbour from another: RG, RB, GB, (..., 72)."""
    bands = form.reduce(np.moveaxis(pixels, -1, 0))
    return np.concatenate([_features(*pair, form.levels) for pair in combinations(bands, 2)], axis=-1)


def edge_classes(plane: Bytes, no_edge: float = NO_EDGE) -> Bytes:
    """0 for no edge; 1 to 4 for a Sobel gradient along 0, 45, 90 or 135 degrees (rightwards to downwards)."""
    flat = plane.reshape(-1, *plane.shape[-2:])
    across, down = (
        np.stack([cv2.Sobel(one, cv2.CV_32F, *order, scale=1 / 8) for one in flat])
        for order in ((1, 0), (0, 1))
    )
    direction = np.rint(np.arctan2(down, across) * (4 / np.pi)).astype(np.int8) & 3
    is_edge = across**2 + down**2 >= no_edge**2
    return np.asarray((direction + 1) * is_edge, np.uint8).reshape(plane.shape)


def igs_levels(plane: Bytes) -> Bytes:
    """16 levels by improved grey-scale quantisation, in which each pixel's remainder carries to the next."""
    rows = np.array(plane, order="C").reshape(-1, plane.shape[-2] * plane.shape[-1])
    _quantise(rows)
    return rows.reshape(plane.shape)


@kernel
def _quantise(rows: Bytes) -> None:
    for row in range(rows.shape[0]):
        total = 0
        for x in range(rows.shape[1]):
            total = rows[row, x] + (total & 15 if rows[row, x] < 240 else 0)
            rows[row, x] = total >> 4


CGM = Form(edge_classes, 5)
SGLDM = Form(igs_levels, 16)


def haralick(shares: Floats) -> Floats:
    """f1 to f12 of Haralick, Shanmugam and Dinstein (1973), (..., 12), for symmetric matrices that sum to 1.

    Levels count from 0, and entropies are in bits.
    """
    size = shares.shape[-1]
    first, second = np.indices((size, size)).reshape(2, -1, 1)
    cells = shares.reshape(*shares.shape[:-2], -1)
    marginal = shares.sum(axis=-1)
    sums = cells @ (first + second == np.arange(2 * size - 1))
    differences = cells @ (np.abs(first - second) == np.arange(size))
    entropy, marginal_entropy = _entropy(cells), _entropy(marginal)
    features = [
        cooccurrence.energy(shares),
        cooccurrence.contrast(shares),
        cooccurrence.correlation(shares),
        _variance(marginal),
        cooccurrence.homogeneity(shares),
        sums @ np.arange(2 * size - 1),
        _variance(sums),
        _entropy(sums),
        entropy,
        _variance(differences),
        _entropy(differences),
        (entropy - 2 * marginal_entropy) / np.maximum(marginal_entropy, cooccurrence.FLAT),
    ]
    return np.stack(features, axis=-1)


def _features(first: Bytes, second: Bytes, levels: int) -> Features:
    """Haralick's features at each distance, from one matrix that pools 0, 45 and 90 degrees."""
    shape = (-1, *first.shape[-2:])
    counts = [
        [
            cooccurrence.count_pairs(one, levels, [(0, far), (-far, far), (-far, 0)], other)
            for far in DISTANCES
        ]
        for one, other in zip(first.reshape(shape), second.reshape(shape), strict=True)
    ]
    features = haralick(cooccurrence.symmetric_shares(np.array(counts)))
    return features.reshape(*first.shape[:-2], -1).astype(np.float32)


def _variance(shares: Floats) -> Floats:
    values = np.arange(shares.shape[-1])
    return np.asarray(shares @ values**2 - (shares @ values) ** 2)


def _entropy(shares: Floats) -> Floats:
    return np.asarray(-(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1))
