"""Place a candidate by matching corners: the slow way, for what no guess foresees."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.search.copies.alignment import Placement, to_pixels
from lookalike_indexer.arrays import Matrix

CORNERS = 400
MIN_INLIERS = 7
RATIO = 0.85  # a match counts when the runner-up is this much further


class Keypoints(NamedTuple):
    points: NDArray[np.float32]  # (count, 2), in pixels
    codes: NDArray[np.uint8]
    grid: Placement  # from fractions about the centre to those pixels


def keypoints(grey: Matrix, mirrored: bool = False) -> Keypoints:
    levels = (grey[:, ::-1] if mirrored else grey).astype(np.uint8)
    grid = to_pixels(*grey.shape) * [-1 if mirrored else 1, 1, 1]
    detector = cv2.ORB.create(
        CORNERS, 1.3, 5, edgeThreshold=16, fastThreshold=12, scoreType=cv2.ORB_FAST_SCORE
    )
    found, codes = detector.detectAndCompute(levels, None) if min(grey.shape) > 40 else ((), None)
    points = np.array([point.pt for point in found], np.float32).reshape(-1, 2)
    return Keypoints(points, np.asarray(codes if found else [], np.uint8), grid)


def matched(views: Sequence[Keypoints], candidate: Keypoints) -> Placement | None:
    """The shift, zoom and rotation that most matches agree on, in whichever view of the query has most."""
    count, placement = max((consensus(view, candidate) for view in views), key=lambda found: found[0])
    return placement if count >= MIN_INLIERS else None


def consensus(query: Keypoints, candidate: Keypoints) -> tuple[int, Placement | None]:
    if min(len(query.points), len(candidate.points)) < MIN_INLIERS:
        return 0, None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(candidate.codes, query.codes, 2)
    clear = [
        (best.queryIdx, best.trainIdx) for best, second in pairs if best.distance < RATIO * second.distance
    ]
    if len(clear) < MIN_INLIERS:
        return 0, None
    here, there = np.transpose(clear)
    matrix, inliers = cv2.estimateAffinePartial2D(candidate.points[here], query.points[there], maxIters=500)
    if matrix is None:
        return 0, None
    placement = np.linalg.inv(query.grid) @ np.vstack([matrix, [0, 0, 1]]) @ candidate.grid
    return len(set(there[inliers.ravel() > 0])), placement
