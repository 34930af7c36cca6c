"""The few colours that a picture mostly has, for showing."""

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.features.palette import color_points, nearest_of, squared_distances, subsampled

MAX_DOMINANT = 6
MIN_DOMINANT_SHARE = 0.01
MIN_DOMINANT_DISTANCE = 0.8


def dominant_colors(pixels: Pixels) -> list[tuple[str, float]]:
    """Up to six colours as `#rrggbb`, each with its share of the picture, largest first."""
    colors = subsampled(pixels).reshape(-1, 3)
    groups = _group(color_points(colors))
    found = []
    for group in np.unique(groups):
        members = colors[groups == group]
        found.append(
            ("#" + np.median(members, axis=0).astype(np.uint8).tobytes().hex(), len(members) / len(colors))
        )
    return sorted(found, key=lambda color: -color[1])


def _group(points: Matrix) -> NDArray[np.intp]:
    """Group the points by K-means with no random start, adding centres until a new one is not distinct."""
    trials = points[::31]
    to_trials = squared_distances(points, trials)
    centres, groups = points.mean(axis=0, keepdims=True), np.zeros(len(points), np.intp)
    while len(centres) < MAX_DOMINANT:
        errors = ((points - centres[groups]) ** 2).sum(axis=1, keepdims=True)
        gains = np.maximum(errors - to_trials - MIN_DOMINANT_DISTANCE**2 / 4, 0).sum(axis=0)
        centres = np.vstack([centres, trials[gains.argmax()]])
        for _ in range(6):
            regrouped = nearest_of(points, centres)
            counts = np.bincount(regrouped, minlength=len(centres))
            centres = np.stack([np.bincount(regrouped, axis, len(centres)) for axis in points.T], axis=1)
            centres /= np.maximum(counts, 1)[:, None]
        gaps = squared_distances(centres, centres)[np.triu_indices(len(centres), 1)]
        if gaps.min() < MIN_DOMINANT_DISTANCE**2 or counts.min() < MIN_DOMINANT_SHARE * len(points):
            break
        groups = regrouped
    return groups
