"""Keypoints: the maxima of the Hessian's determinant over position and scale, spread over the picture."""

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.features.kernel import kernel, subroutine
from lookalike_indexer.features.local.pyramid import Pyramid, level_of, sigma_of

FAINTEST = 0.15  # the response of a blob about one and a half grey levels deep
MAX_ELONGATION = 12.0  # the ratio of principal curvatures beyond which a point slides along its edge
DIFFERENCING_BLUR = 0.15  # the variance that taking differences adds to a level's own, in its pixels
CELLS = 36  # that the picture is divided into, to spread the points


def detect(pyramid: Pyramid, count: int, size_bias: float = 1.0) -> Matrix:
    """Up to `count` rows of x, y and sigma in the picture's pixels, best first.

    A point's merit is its response times its sigma to the power `size_bias`. It falls with the number of
    better ones nearby, so that bold lettering leaves room for the rest.
    """
    found = np.empty((len(pyramid.values) // 32, 4), np.float32)
    found = found[: _maxima(*pyramid, found)]
    strengths = found[:, 3] * found[:, 2] ** size_bias
    order = np.argsort(-strengths)
    _, height, width, _ = pyramid.levels[0]
    cell = float(np.sqrt(height * width / CELLS))
    columns, rows = (found[:, :2].T / cell).astype(np.int64)
    places = rows * int(width / cell + 1) + columns
    ranks = _repeats(places[order], np.zeros(places.max(initial=0) + 1, np.float32))
    merits = strengths[order] / (1 + ranks * (CELLS / count)) ** 4
    return np.asarray(found[order[np.argsort(-merits)[:count]], :3])


@kernel
def _repeats(places: NDArray[np.int64], counts: Vector) -> Vector:
    """How often each value has come before."""
    repeats = np.empty(len(places), np.float32)
    for index in range(len(places)):
        repeats[index] = counts[places[index]]
        counts[places[index]] += 1
    return repeats


@kernel
def _maxima(values: Vector, levels: NDArray[np.int64], found: Matrix) -> int:
    """Fill `found` with rows of x, y, sigma and response, and count them."""
    count = 0
    if len(levels) < 4:
        return count
    scratch = np.empty((3, levels[0, 1] * levels[0, 2]), np.float32)
    flags, columns = np.empty(levels[0, 2], np.uint8), np.empty(levels[0, 2], np.uint32)
    first = int(np.int64(1))  # numba would compile anew for each literal number
    below = _responses(values, levels, first, scratch[1])
    here = _responses(values, levels, first + 1, scratch[2])
    for level in range(2, len(levels) - 1):
        above = _responses(values, levels, level + 1, scratch[(level + 1) % 3])
        image, step = level_of(values, levels, level), levels[level, 3]
        to_below, to_above = step / levels[level - 1, 3], step / levels[level + 1, 3]
        for row in range(2, len(here) - 2):
            for index in range(_peaks(here, row, flags, columns)):
                column = columns[index]
                if below[np.uint32(row * to_below), np.uint32(column * to_below)] > here[row, column]:
                    continue  # most fail here, before any interpolation
                x, y = _subpixel_peak(here, row, column)
                finer, coarser = (
                    _interpolated(below, x * to_below, y * to_below),
                    _interpolated(above, x * to_above, y * to_above),
                )
                response = _interpolated(here, x, y)
                if response <= max(finer, coarser) or _is_edge(image, row, column) or count == len(found):
                    continue
                sigma = sigma_of(level + _vertex(finer, response, coarser))
                found[count, 0], found[count, 1] = x * step, y * step
                found[count, 2], found[count, 3] = sigma, response
                count += 1
        below, here = here, above
    return count


@subroutine
def _responses(values: Vector, levels: NDArray[np.int64], level: int, space: Vector) -> Matrix:
    """The Hessian's determinant, scaled so that a blob responds alike at every size."""
    image = level_of(values, levels, level)
    height, width = image.shape
    responses = space[: image.size].reshape((height, width))
    variance = (sigma_of(level) / levels[level, 3]) ** 2 + DIFFERENCING_BLUR
    gain = np.float32(variance**2)
    for x in range(width):
        responses[0, x] = responses[height - 1, x] = 0
    for row in range(1, height - 1):
        up, here, down, out = image[row - 1], image[row], image[row + 1], responses[row]
        out[0] = out[width - 1] = 0
        for x in range(width - 2):
            twice = here[x + 1] + here[x + 1]
            xy = (up[x] - up[x + 2] - down[x] + down[x + 2]) * np.float32(0.27)
            out[x + 1] = gain * (
                (here[x] + here[x + 2] - twice) * (up[x + 1] + down[x + 1] - twice) - xy * xy
            )
    return responses


@subroutine
def _peaks(responses: Matrix, row: int, flags: NDArray[np.uint8], columns: NDArray[np.uint32]) -> int:
    """List the row's local maxima in `columns`, and count them. Neither loop branches."""
    up, here, down = responses[row - 1], responses[row], responses[row + 1]
    width = len(here) - 4
    for x in range(width):
        value = here[x + 2]
        over = (value > up[x + 1]) & (value > up[x + 2]) & (value > up[x + 3]) & (value > here[x + 1])
        under = (value >= down[x + 1]) & (value >= down[x + 2]) & (value >= down[x + 3])
        flags[x] = over & under & (value >= here[x + 3]) & (value > np.float32(FAINTEST))
    count = np.uint32(0)
    for x in range(width):
        columns[np.uint32(count)] = x + 2
        count += flags[x]
    return int(count)


@subroutine
def _vertex(before: float, peak: float, after: float) -> float:
    """How far from the middle of three samples the parabola through them peaks."""
    return (after - before) / (2 * (2 * peak - before - after))


@subroutine
def _subpixel_peak(responses: Matrix, row: int, column: int) -> tuple[float, float]:
    peak = responses[row, column]
    return (
        column + _vertex(responses[row, column - 1], peak, responses[row, column + 1]),
        row + _vertex(responses[row - 1, column], peak, responses[row + 1, column]),
    )


@subroutine
def _interpolated(plane: Matrix, x: float, y: float) -> float:
    """Interpolate at (x, y) by a parabola along each axis, which unlike a line keeps the height of a peak."""
    column = min(max(int(x + 0.5), 1), plane.shape[1] - 2)
    row = min(max(int(y + 0.5), 1), plane.shape[0] - 2)
    dx, dy, middle = x - column, y - row, plane[row, column]
    left, right = plane[row, column - 1] - middle, plane[row, column + 1] - middle
    up, down = plane[row - 1, column] - middle, plane[row + 1, column] - middle
    return float(
        middle + (dx * (right - left + dx * (right + left)) + dy * (down - up + dy * (down + up))) / 2
    )


@subroutine
def _is_edge(image: Matrix, row: int, column: int) -> bool:
    twice = 2 * image[row, column]
    xx = image[row, column - 1] + image[row, column + 1] - twice
    yy = image[row - 1, column] + image[row + 1, column] - twice
    falling = image[row - 1, column - 1] + image[row + 1, column + 1]
    xy = (falling - image[row - 1, column + 1] - image[row + 1, column - 1]) / 4
    return bool((xx + yy) ** 2 * MAX_ELONGATION > (xx * yy - xy * xy) * (MAX_ELONGATION + 1) ** 2)
