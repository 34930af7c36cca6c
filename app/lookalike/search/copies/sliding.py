"""Slide the query over candidates' sketches, for when the middle is cut off or covered."""

import numpy as np
from numpy.typing import NDArray

from lookalike.search.copies.alignment import Placement, Slopes, slopes
from lookalike.search.copies.guesses import orientation
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.fingerprint import SIDE, SKETCH_SIDE, reduced
from lookalike_indexer.features.kernel import kernel

CELLS = (10, 12, 14, 17, 20, SKETCH_SIDE)  # of a sketch that the query may cover, along each axis


def best_windows(grey: Matrix, sketches: NDArray[np.float32]) -> Placement:
    """For each sketch, the placement in which the query, as it is or mirrored, is most like a part of it."""
    fields = np.stack([slopes(sketch) for sketch in sketches], axis=-1)
    best = np.full(len(sketches), -np.inf, np.float32)
    placements = np.zeros((len(sketches), 3, 3))
    small = reduced(grey, SIDE, SIDE)
    for view, turn in ((small, np.eye(3)), (small[:, ::-1], orientation(4)[2])):
        for height in CELLS:
            for width in CELLS:
                scores, corners = slide(slopes(reduced(view, height, width)), fields)
                for index in np.flatnonzero(scores > best):
                    placements[index] = turn @ window_placement(corners[index], height, width)
                best = np.maximum(best, scores)
    return placements


def window_placement(corner: NDArray[np.int64], height: int, width: int) -> Placement:
    top, left = corner - SKETCH_SIDE / 2
    return np.array(
        [
            [SKETCH_SIDE / width, 0, -left / width - 0.5],
            [0, SKETCH_SIDE / height, -top / height - 0.5],
            [0, 0, 1],
        ]
    )


@kernel
def slide(template: Slopes, fields: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Each candidate's best score and its corner. Candidates lie along the last axis, to vectorise."""
    _, height, width = template.shape
    _, rows, columns, count = fields.shape
    best = np.full(count, -np.inf, np.float32)
    corners = np.zeros((count, 2), np.int64)
    scores = np.empty(count, np.float32)
    for top in range(rows - height + 1):
        for left in range(columns - width + 1):
            scores[:] = 0
            for row in range(height):
                for column in range(width):
                    across, down = template[0, row, column], template[1, row, column]
                    first, second = fields[0, top + row, left + column], fields[1, top + row, left + column]
                    for index in range(count):
                        scores[index] += across * first[index] + down * second[index]
            for index in range(count):
                if scores[index] > best[index]:
                    best[index], corners[index, 0], corners[index, 1] = scores[index], top, left
    return best / np.sqrt((template * template).sum() + np.float32(1e-6)), corners
