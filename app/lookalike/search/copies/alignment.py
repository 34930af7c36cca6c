"""Lay one picture over another, and improve the fit until their pixels line up.

A placement is a 3 x 3 affine matrix from a candidate's (x, y, 1) to the query's, both measured in
fractions of the picture from its centre: the identity lays the one exactly over the other.
"""

from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.search.copies.margins import Box
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.kernel import kernel, subroutine

Placement = NDArray[np.floating[Any]]
Integral = NDArray[np.float64]  # summed-area table of a picture's lightness
Gradients = NDArray[np.float32]  # (2, height, width): across and down

MIN_CELLS = 30  # an overlap smaller than this says nothing
MIN_GAIN = 0.002  # a step that raises the correlation by less is the last
SQUASH = 0.7  # of the mean gradient: stronger ones count about alike
NOISE = 3  # grey levels: fainter gradients count for little, however flat the picture
DAMPING = 1.0  # keeps a step finite along stripes, where nothing fixes the position


class QueryIntegral(NamedTuple):
    """The compared part of the query as an integral image, which can be resampled at any scale."""

    table: Integral
    size: NDArray[np.int64]  # the whole query's width and height
    area: float  # as a share of the whole query
    from_whole: Placement  # from the whole query to this part


def query_integral(grey: Matrix, box: Box) -> QueryIntegral:
    part = box.cut_from(grey)
    table = cast(Integral, cv2.integral(part, sdepth=cv2.CV_64F))
    size = np.array(grey.shape[::-1])
    return QueryIntegral(table, size, part.size / grey.size, np.linalg.inv(box.placement))


def resample_query(query: QueryIntegral, placement: Placement, candidate: Matrix) -> Matrix:
    """The query's mean lightness under each cell of the candidate; NaN where the query does not reach."""
    return _resample(query.table, query.from_whole @ placement, *candidate.shape)


def refine(
    query: QueryIntegral, candidate: Matrix, placement: Placement, steps: int
) -> tuple[Placement, float]:
    """Improve a placement by up to `steps` Lucas-Kanade steps. Return it, and its correlation in 0..1.

    The gradients' directions are matched, so that tone curves and overlays hardly affect it.
    """
    wanted = squashed_gradients(candidate)
    best, highest = placement, 0.0
    for _ in range(steps):
        resampled = squashed_gradients(resample_query(query, placement, candidate))
        system, correlation = _normal_equations(wanted, resampled)
        gain = correlation - highest
        if gain > 0:
            best, highest = placement, correlation
        if gain < MIN_GAIN:
            break
        step = cv2.solve(system[:, :6], system[:, 6:], flags=cv2.DECOMP_CHOLESKY)[1].reshape(2, 3)
        placement = placement.copy()
        placement[:2] -= placement[:2, :2] @ step
    return best, highest


@kernel
def _resample(table: Integral, placement: Placement, height: int, width: int) -> Matrix:
    """Average the query over each cell of a `height` x `width` grid that the placement lays on it."""
    rows, columns = table.shape[0] - 1, table.shape[1] - 1
    xx, xy = placement[0, 0] * columns / width, placement[0, 1] * columns / height
    yx, yy = placement[1, 0] * rows / width, placement[1, 1] * rows / height
    reach_x, reach_y = max(0.5, np.hypot(xx, xy) / 2), max(0.5, np.hypot(yx, yy) / 2)
    resampled = np.empty((height, width), np.float32)
    for row in range(height):
        for column in range(width):
            across, down = column + 0.5 - width / 2, row + 0.5 - height / 2
            x = xx * across + xy * down + (placement[0, 2] + 0.5) * columns
            y = yx * across + yy * down + (placement[1, 2] + 0.5) * rows
            if not (reach_x / 2 < x < columns - reach_x / 2 and reach_y / 2 < y < rows - reach_y / 2):
                resampled[row, column] = np.nan
                continue
            left, right = max(x - reach_x, 0.0), min(x + reach_x, columns - 1e-6)
            top, bottom = max(y - reach_y, 0.0), min(y + reach_y, rows - 1e-6)
            total = _integral_at(table, right, bottom) - _integral_at(table, left, bottom)
            total -= _integral_at(table, right, top) - _integral_at(table, left, top)
            resampled[row, column] = total / ((right - left) * (bottom - top))
    return resampled


@subroutine
def _integral_at(table: Integral, x: float, y: float) -> float:
    """The summed-area table at a point between pixels."""
    column, row = np.uint32(x), np.uint32(y)
    right, below = np.uint32(column + 1), np.uint32(row + 1)
    upper = table[row, column] + (x - column) * (table[row, right] - table[row, column])
    lower = table[below, column] + (x - column) * (table[below, right] - table[below, column])
    return float(upper + (y - row) * (lower - upper))


@kernel
def squashed_gradients(grey: Matrix) -> Gradients:
    """The gradient between each four cells, squashed so that no edge counts for more than 1."""
    height, width = grey.shape[0] - 1, grey.shape[1] - 1
    gradients = np.empty((2, height, width), np.float32)
    total, count = 0.0, 1
    for row in range(height):
        for column in range(width):
            falling = grey[row + 1, column + 1] - grey[row, column]
            rising = grey[row, column + 1] - grey[row + 1, column]
            gradients[0, row, column], gradients[1, row, column] = falling + rising, falling - rising
            if not np.isnan(falling + rising):
                total += abs(falling) + abs(rising)
                count += 1
    typical = np.float32((SQUASH * total / count) ** 2 + NOISE**2)
    for row in range(height):
        for column in range(width):
            length = np.sqrt(gradients[0, row, column] ** 2 + gradients[1, row, column] ** 2 + typical)
            gradients[0, row, column] /= length
            gradients[1, row, column] /= length
    return gradients


@kernel
def _normal_equations(wanted: Gradients, resampled: Gradients) -> tuple[NDArray[np.float64], float]:
    """The 6 x 7 normal equations of one step, and the correlation, unsigned so that negatives match."""
    _, height, width = wanted.shape
    system = np.zeros((6, 7))
    terms = np.empty(6)
    own = np.zeros(6)
    product, wanted_energy, resampled_energy, cells = 0.0, 1e-6, 1e-6, 0
    for row in range(height):
        above, below = max(row - 1, 0), min(row + 1, height - 1)
        for column in range(width):
            if np.isnan(resampled[0, row, column]):
                continue
            left, right = max(column - 1, 0), min(column + 1, width - 1)
            x, y = (column + 1) / (width + 1) - 0.5, (row + 1) / (height + 1) - 0.5
            cells += 1
            for axis in range(2):
                here, there = wanted[axis, row, column], resampled[axis, row, column]
                product += here * there
                wanted_energy += here * here
                resampled_energy += there * there
                across = (wanted[axis, row, right] - wanted[axis, row, left]) * width / 2
                down = (wanted[axis, below, column] - wanted[axis, above, column]) * height / 2
                terms[0], terms[1], terms[2] = across * x, across * y, across
                terms[3], terms[4], terms[5] = down * x, down * y, down
                for i in range(6):
                    own[i] += terms[i] * here
                    system[i, 6] += terms[i] * there
                    for j in range(6):
                        system[i, j] += terms[i] * terms[j]
    correlation = abs(product) / np.sqrt(wanted_energy * resampled_energy) if cells >= MIN_CELLS else 0.0
    for i in range(6):
        system[i, 6] = system[i, 6] * np.sqrt(wanted_energy / resampled_energy) * np.sign(product) - own[i]
        system[i, i] += DAMPING
    return system, correlation
