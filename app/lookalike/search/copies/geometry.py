"""Measure a placement: its rotation, stretch and skew, and where it puts the corners."""

from typing import NamedTuple

import numpy as np

from lookalike.search.copies.alignment import Placement
from lookalike.search.copies.margins import Box

CORNERS = np.array([[-0.5, 0.5, 0.5, -0.5], [-0.5, -0.5, 0.5, 0.5], [1, 1, 1, 1]])


class Pose(NamedTuple):
    degrees: float  # anticlockwise, after any mirroring from left to right
    stretch: float  # 0 where circles stay round
    skew: float  # 0 for a rotation with a stretch along the axes before it or after it

    @property
    def is_level(self) -> bool:
        """Neither stretched nor tilted, as nearly as can be measured."""
        return abs((self.degrees + 45) % 90 - 45) < 0.07 and self.stretch < 0.006


def pose_of(matrix: Placement) -> Pose:
    """Decompose a 2 x 2 matrix from the candidate's pixels to the query's."""
    longer, shorter = np.linalg.svd(matrix, compute_uv=False)
    cosines = [abs(u @ v) / (np.linalg.norm(u) * np.linalg.norm(v) + 1e-12) for u, v in (matrix, matrix.T)]
    degrees = np.degrees(np.arctan2(*matrix[:, 1]))
    return Pose(float(degrees), float(1 - shorter / (longer + 1e-12)), float(min(cosines)))


def corners_of(placement: Placement) -> Placement:
    return np.asarray(placement[:2] @ CORNERS)


def snap_to(placement: Placement, box: Box) -> tuple[Placement, float]:
    """Snap a placement to fill the box exactly. Also returns how far a corner moves, in sides of the box."""
    relative = np.linalg.inv(box.placement) @ placement
    distance = np.abs(np.abs(corners_of(relative)) - 0.5).max()
    return box.placement @ relative.round(), float(distance)
