"""The outline that two pictures share, once a homography lays the one over the other."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from lookalike.search.objects.geometry import Homography, Points, project
from lookalike_types.replies import Corners

SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])  # clockwise from the top left


def extent_of(shape: Sequence[int]) -> tuple[float, float]:
    """The width and height, in longest sides, of a picture with this height and width in pixels."""
    height, width = shape[:2]
    return width / max(height, width), height / max(height, width)


def to_pixels(size: Sequence[int], shape: Sequence[int]) -> Homography:
    """From longest sides about the centre of a picture of this `shape`, to its pixels at another `size`."""
    (height, width), (across, down) = size[:2], extent_of(shape)
    return np.array([[width / across, 0, (width - 1) / 2], [0, height / down, (height - 1) / 2], [0, 0, 1]])


def shared_corners(homography: Homography) -> tuple[Corners, Corners]:
    """Four corners of what both pictures show: clockwise in the candidate, and the same four in the query.

    Unlike those in `geometry`, this `homography` is between fractions of each side, measured from the centre.
    """
    polygon = SQUARE
    for edge in (homography[0], -homography[0], homography[1], -homography[1]):
        polygon = _clip_polygon(polygon, homography[2] / 2 - edge)
    if len(polygon) < 4:
        corners = np.resize(polygon, (4, 2)) if len(polygon) else SQUARE
    else:
        fours = polygon[list(combinations(range(len(polygon)), 4))]
        first, second = fours[:, 2] - fours[:, 0], fours[:, 3] - fours[:, 1]
        corners = fours[np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]).argmax()]
    corners = np.roll(corners, -corners.sum(axis=1).argmin(), axis=0)
    here, there = (np.array([corners, project(corners, homography)]) + 0.5).clip(0, 1).round(4).tolist()
    return here, there


def nearest_affine(homography: Homography) -> tuple[Homography, float]:
    """The affine map nearest to a homography on the shared corners, and the most that it misses one by."""
    here, there = np.array(shared_corners(homography)) - 0.5
    points = np.column_stack([here, np.ones(4)])
    affine = np.linalg.lstsq(points, there)[0]
    return np.vstack([affine.T, [0, 0, 1]]), float(np.abs(points @ affine - there).max())


def _clip_polygon(polygon: Points, line: NDArray[np.float64]) -> Points:
    """The part of a convex polygon where `line` times (x, y, 1) is not negative."""
    depths, kept = (polygon @ line[:2] + line[2] + 1e-9).tolist(), []
    for index, here in enumerate(depths):
        if ((before := depths[index - 1]) < 0) != (here < 0):
            kept.append(polygon[index] + (polygon[index - 1] - polygon[index]) * (here / (here - before)))
        if here >= 0:
            kept.append(polygon[index])
    return np.array(kept).reshape(-1, 2)
