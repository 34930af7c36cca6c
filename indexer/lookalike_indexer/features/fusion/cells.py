"""What the square holds in each of its 32 x 32 cells. Every block of `fusion` is built from these maps."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.features.descriptor import SQUARE_SIDE
from lookalike_indexer.features.kernel import kernel

Maps = NDArray[np.float32]  # (channels, rows, columns)

GRID = 32
CELL = SQUARE_SIDE // GRID
RATIO_OFFSET = 8  # added to both bands of a ratio; with the paper's 1, noise rules in the shadows

_LOGS = np.log(np.arange(256, dtype=np.float32) + RATIO_OFFSET)


class Cells(NamedTuple):
    """The planes are lightness (0..2) and two band ratios: log R/G, and the mean of log R/B and log G/B.

    The eight directions of the gradient turn from rightwards towards downwards.
    """

    means: Maps  # of each plane
    deviations: Maps  # of each plane
    fine_edges: Maps  # the mean gradient of lightness in each direction
    coarse_edges: Maps  # the same at half the resolution


def measure_cells(square: Pixels) -> Cells:
    planes = np.empty((3, SQUARE_SIDE, SQUARE_SIDE), np.float32)
    _convert(square.reshape(-1), _LOGS, planes.reshape(3, -1))
    means, deviations = np.empty((2, 3, GRID, GRID), np.float32)
    _moments(planes, means, deviations)
    halved = cv2.resize(planes[0], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return Cells(means, deviations, _edges(planes[0]), _edges(np.asarray(halved, np.float32)))


def _edges(plane: NDArray[np.float32]) -> Maps:
    edges = np.empty((8, GRID, GRID), np.float32)
    _pool_directions(np.asarray(cv2.copyMakeBorder(plane, 1, 1, 1, 1, cv2.BORDER_REPLICATE)), edges)
    return edges


@kernel
def _convert(rgb: Pixels, logs: NDArray[np.float32], planes: NDArray[np.float32]) -> None:
    for i in range(SQUARE_SIDE * SQUARE_SIDE):
        red, green, blue = rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]
        planes[0, i] = np.float32(299 * red + 587 * green + 114 * blue) * np.float32(2 / 255_000)
        planes[1, i] = logs[red] - logs[green]
        planes[2, i] = (logs[red] + logs[green]) * np.float32(0.5) - logs[blue]


@kernel
def _moments(planes: Maps, means: Maps, deviations: Maps) -> None:
    for plane in range(3):
        for row in range(GRID):
            for column in range(GRID):
                corner = planes[plane, row * CELL, column * CELL]  # so that a flat cell gives exactly 0
                total = squares = np.float32(0)
                for y in range(CELL):
                    for x in range(CELL):
                        value = planes[plane, row * CELL + y, column * CELL + x] - corner
                        total += value
                        squares += value * value
                mean = total / np.float32(CELL * CELL)
                variance = squares / np.float32(CELL * CELL) - mean * mean
                means[plane, row, column] = corner + mean
                deviations[plane, row, column] = np.sqrt(max(variance, np.float32(0)))


@kernel
def _pool_directions(padded: NDArray[np.float32], edges: Maps) -> None:
    """Splits each gradient between the two directions on either side of it, which needs no arc tangent."""
    side = len(padded) - 2
    cell = side // GRID
    zero, diagonal = np.float32(0), np.float32(np.sqrt(2))
    sums = np.empty((8, SQUARE_SIDE), np.float32)
    for row in range(GRID):
        sums[:] = 0
        for y in range(row * cell, (row + 1) * cell):
            above, level, below = padded[y], padded[y + 1], padded[y + 2]
            for x in range(side):
                right, down = level[x + 2] - level[x], below[x + 1] - above[x + 1]
                sums[0, x] += max(right - abs(down), zero)
                sums[1, x] += max(min(right, down), zero) * diagonal
                sums[2, x] += max(down - abs(right), zero)
                sums[3, x] += max(min(-right, down), zero) * diagonal
                sums[4, x] += max(-right - abs(down), zero)
                sums[5, x] += max(min(-right, -down), zero) * diagonal
                sums[6, x] += max(-down - abs(right), zero)
                sums[7, x] += max(min(right, -down), zero) * diagonal
        for direction in range(8):
            for column in range(GRID):
                total = zero
                for x in range(cell):
                    total += sums[direction, np.uint32(column * cell + x)]
                edges[direction, row, column] = total / np.float32(cell * cell)
