"""Lay the query over a candidate's thumbnail, and measure how far their surfaces agree, tile by tile.

Tiles are compared by the correlation of their gradients, which brightness and colour casts do not change.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.search.objects.geometry import Homography
from lookalike.search.objects.outline import to_pixels
from lookalike.search.objects.query_features import QueryFeatures
from lookalike_indexer.arrays import Matrix, Pixels, Vector
from lookalike_indexer.caching import cached_property
from lookalike_indexer.features.kernel import kernel, subroutine

TILES = 13  # across the overlap, if it is square
MIN_TILE = 4  # pixels
FLAT = (0.8, 1.6)  # grey levels a pixel, in a faint picture and in a bold one: a gentler tile is noise
# A tile's correlation counts for nothing below the one, and fully above the other.
CHANCE, CERTAIN = 0.35, 0.8
AGREES = 0.6  # the correlation above which a tile counts as agreeing
SHIFTS = 9  # a tile may be a pixel out of place each way
WITHOUT_SHADE = np.kron(np.eye(2), np.eye(3) - 1 / 3).astype(np.float32)  # takes each colour's mean from it

# Where each kind of plane starts. The candidate's planes of a kind come before the query's.
# Of pixels: 1 in the overlap, the gradients (across, then down) and the colours.
KNOWN, GRADIENTS, QUERY_GRADIENTS, RGB, QUERY_RGB, PLANES = 0, 1, 3, 5, 8, 11
# Of tiles: the same, but in place of the gradients are their strengths, and their correlations
# in place and at the best shift.
STRENGTHS, IN_PLACE, SHIFTED = 1, 3, 4

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class SurfaceComparison:
    """How alike two pictures are where they overlap. The arrays have a value for each tile of the object."""

    centres: NDArray[np.float64]  # (3, count): x, y and 1 in the candidate
    weights: NDArray[np.float32]  # 0 where both pictures are flat, 1 where either has detail
    agreements: NDArray[np.float32]  # from 0 to 1
    median_correlation: float  # of the agreeing tiles, with no shift
    color_error: float  # what is left between the colours once a cast and a change of saturation are allowed
    hue_error: float  # the part of that which neither glare nor fading could make
    color_cast: float  # the distance between the two pictures' mean chromas
    overlap: float  # as a share of the candidate

    def agreement(self, among: NDArray[np.floating] | Mask | float = 1.0) -> float:
        """The share of the detail that both pictures have."""
        weights = self.weights * among
        return float(weights @ self.agreements / (weights.sum() + 1e-6))

    @cached_property
    def middle_agreement(self) -> float:
        """`agreement`, with weights that fall from 1 at the object's centre to about 0.05 at its edges."""
        offsets = self.centres[:2] - self.centres[:2].mean(axis=1, keepdims=True)
        squares = offsets * offsets
        return self.agreement(np.exp(-(1 / (squares.mean(axis=1) + 1e-9)) @ squares))


def compare_surfaces(
    query: QueryFeatures, thumbnail: Pixels, shape: tuple[int, int], homography: Homography, zoom: float
) -> SurfaceComparison | None:
    """Compare the query with a candidate's thumbnail. None if no detail agrees.

    `shape` is the candidate's, and `zoom` the homography's at the keypoints.
    """
    step = zoom * max(query.shape) / max(thumbnail.shape[:2])
    if step < 0.8:  # the query is the coarser
        size = np.maximum(np.multiply(thumbnail.shape[1::-1], step).round(), 1).astype(int)
        thumbnail = np.asarray(cv2.resize(thumbnail, size.tolist(), interpolation=cv2.INTER_AREA))
    from_pixels = np.linalg.inv(to_pixels(thumbnail.shape, shape))
    warped = query.warped(homography @ from_pixels, thumbnail.shape, zoom / max(thumbnail.shape[:2]))
    inside = warped[..., 3] > 250
    overlap = np.count_nonzero(inside)
    side = max(MIN_TILE, round(np.sqrt(overlap) / TILES))
    tiles = _tiles(_planes(thumbnail, warped), side)
    centres, weights, agreements, colors, median_correlation = _object_tiles(tiles, side)
    if np.isnan(median_correlation):
        return None
    differences = _color_difference(colors, agreements)
    return SurfaceComparison(
        from_pixels @ centres.T, weights, agreements, median_correlation, *differences, overlap / inside.size
    )


@kernel
def _object_tiles(tiles: NDArray[np.float32], side: int) -> tuple[Matrix, Vector, Vector, Matrix, float]:
    """The centres in pixels, weights, agreements and colours of the tiles that lie on the object.

    The last value is `median_correlation`, or NaN if none of them agrees.
    """
    details, columns = _details(tiles, side), tiles.shape[2]
    size, count, agreeing = details[0].size, 0, 0
    centres, colors = np.ones((size, 3), np.float32), np.empty((size, 6), np.float32)
    weights, agreements, in_place = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size)
    for at in range(size):
        row, column = divmod(at, columns)
        is_enclosed = _is_enclosed(details[0], row, column) and _is_enclosed(details[1], row, column)
        if tiles[KNOWN, row, column] <= side * side / 3 or not is_enclosed:
            continue
        centres[count, 0], centres[count, 1] = (column + 0.5) * side - 0.5, (row + 0.5) * side - 0.5
        weights[count] = max(details[0, row, column], details[1, row, column])
        agreements[count] = min(max((tiles[SHIFTED, row, column] - CHANCE) / (CERTAIN - CHANCE), 0), 1)
        for color in range(6):
            colors[count, color] = tiles[RGB + color, row, column]
        count += 1
        in_place[agreeing] = tiles[IN_PLACE, row, column]
        agreeing += tiles[SHIFTED, row, column] > AGREES
    return centres[:count], weights[:count], agreements[:count], colors[:count], _median(in_place[:agreeing])


@subroutine
def _details(tiles: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    """How much detail each picture has in each tile, from 0 to 1, once their contrasts are made equal."""
    _, rows, columns = tiles.shape
    strengths, gains, count = np.empty(rows * columns), np.empty(rows * columns), 0
    for row in range(rows):
        for column in range(columns):
            strengths[count] = tiles[STRENGTHS, row, column]
            gains[count] = strengths[count] / tiles[STRENGTHS + 1, row, column]
            count += tiles[KNOWN, row, column] > side * side / 3 and tiles[SHIFTED, row, column] > AGREES
    gain, flat = _median(gains[:count]), min(max(0.45 * _median(strengths[:count]), FLAT[0]), FLAT[1])
    details = np.zeros((2, rows, columns), np.float32)
    for which in range(2):
        for row in range(rows):
            for column in range(columns):
                if tiles[KNOWN, row, column] > side * side / 3:
                    square = (tiles[STRENGTHS + which, row, column] * (gain if which else 1)) ** 2
                    details[which, row, column] = square / (square + flat**2)
    return details


@subroutine
def _is_enclosed(details: Matrix, row: int, column: int) -> bool:
    """Whether a tile has detail on all four sides. A plain ground around a product is no part of it."""
    left = right = above = below = False
    for at in range(details.shape[1]):
        left |= at <= column and details[row, at] > 0.5
        right |= at >= column and details[row, at] > 0.5
    for at in range(len(details)):
        above |= at <= row and details[at, column] > 0.5
        below |= at >= row and details[at, column] > 0.5
    return left and right and above and below


@subroutine
def _median(values: NDArray[np.float64]) -> float:
    """The upper median, or NaN of no values. For so few, counting is quicker than sorting."""
    for candidate in values:
        less = equal = 0
        for at in range(len(values)):
            less += values[at] < candidate
            equal += values[at] == candidate
        if less <= len(values) // 2 < less + equal:
            return float(candidate)
    return np.nan


def _color_difference(colors: Matrix, agreements: Vector) -> tuple[float, float, float]:
    """The `color_error`, `hue_error` and `color_cast` between two pictures' tiles.

    They are taken in logarithms, where shade adds alike to all channels and a cast a constant to each.
    """
    weights = agreements + np.float32(0.3)
    weights /= weights.sum()
    chromas = np.log(colors + np.float32(12)) @ WITHOUT_SHADE
    means = weights @ chromas
    cast = math.dist(means[:3].tolist(), means[3:].tolist())
    return *_color_errors(chromas - means, weights), cast


@kernel
def _color_errors(chromas: Matrix, weights: Vector) -> tuple[float, float]:
    """The `color_error` and `hue_error`, from rows of the one picture's three chromas and the other's."""
    products = np.zeros((len(chromas), 3))  # first by first, first by second, second by second
    shared, own = 0.0, 1e-6
    for tile in range(len(chromas)):
        for channel in range(3):
            first, second = np.float64(chromas[tile, channel]), np.float64(chromas[tile, 3 + channel])
            products[tile, 0] += first * first
            products[tile, 1] += first * second
            products[tile, 2] += second * second
        own += weights[tile] * products[tile, 0]
        shared += weights[tile] * products[tile, 1]
    saturation, error, turn = min(max(shared / own, 0.5), 1.5), 0.0, 0.0
    for tile in range(len(chromas)):
        first, both, second = products[tile]
        error += weights[tile] * np.sqrt(abs(second - 2 * saturation * both + saturation**2 * first))
        turn += weights[tile] * (np.sqrt(min(first, second)) - both / (np.sqrt(max(first, second)) + 1e-6))
    return error, turn


@kernel
def _planes(thumbnail: Pixels, warped: Pixels) -> NDArray[np.float32]:
    """Compute the planes of pixels, with a border of one pixel for the shifts."""
    height, width = thumbnail.shape[:2]
    planes = np.zeros((PLANES, height + 2, width + 2), np.float32)
    light = np.empty((3, height, width), np.float32)
    for y in range(height):
        for x in range(width):
            light[0, y, x] = np.int32(thumbnail[y, x, 0]) + 2 * thumbnail[y, x, 1] + thumbnail[y, x, 2]
            light[1, y, x] = np.int32(warped[y, x, 0]) + 2 * warped[y, x, 1] + warped[y, x, 2]
            light[2, y, x] = warped[y, x, 3] > 250
    for y in range(height - 2):
        for x in range(width - 2):
            known = light[2, y, x] * light[2, y, x + 2] * light[2, y + 2, x] * light[2, y + 2, x + 2]
            planes[KNOWN, y + 2, x + 2] = known
            for channel in range(3):
                planes[RGB + channel, y + 2, x + 2] = known * np.float32(thumbnail[y + 1, x + 1, channel])
                planes[QUERY_RGB + channel, y + 2, x + 2] = known * np.float32(warped[y + 1, x + 1, channel])
        for which in range(2):
            for x in range(width - 2):  # Sobel's filter
                falling = light[which, y + 2, x + 2] - light[which, y, x]
                rising = light[which, y, x + 2] - light[which, y + 2, x]
                across = light[which, y + 1, x + 2] - light[which, y + 1, x]
                down = light[which, y + 2, x + 1] - light[which, y, x + 1]
                gain = planes[KNOWN, y + 2, x + 2] * np.float32(1 / 32)
                planes[GRADIENTS + 2 * which, y + 2, x + 2] = gain * (falling + rising + across + across)
                planes[GRADIENTS + 2 * which + 1, y + 2, x + 2] = gain * (falling - rising + down + down)
    return planes


@kernel
def _tiles(planes: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    """Reduce the planes of pixels to planes of tiles, each `side` pixels square."""
    height, width = planes.shape[1] - 2, planes.shape[2] - 2
    tiles = np.zeros((PLANES, -(-height // side), -(-width // side)), np.float32)
    lines = np.empty((PLANES + 2 * SHIFTS, width), np.float32)
    sums = np.empty(PLANES + 2 * SHIFTS, np.float32)
    for row in range(tiles.shape[1]):
        _sum_rows(planes, row * side, min(height, (row + 1) * side), lines)
        for column in range(tiles.shape[2]):
            for line in range(len(sums)):
                total = np.float32(0)
                for x in range(np.uint32(column * side), np.uint32(min(width, (column + 1) * side))):
                    total += lines[line, x]
                sums[line] = total
            count = max(sums[KNOWN], 1)
            first_x, first_y = sums[GRADIENTS], sums[GRADIENTS + 1]
            second_x, second_y = sums[QUERY_GRADIENTS], sums[QUERY_GRADIENTS + 1]
            first, second = first_x + first_y + 1e-3, second_x + second_y + 1e-3
            tiles[KNOWN, row, column] = sums[KNOWN]
            tiles[STRENGTHS, row, column] = np.sqrt(first / count)
            tiles[STRENGTHS + 1, row, column] = np.sqrt(second / count)
            for color in range(RGB, RGB + 6):
                tiles[color, row, column] = sums[color] / count
            # Each axis must agree by itself, or the lines of any two pages of text would.
            scale = 2 / np.sqrt(first * second)
            across, down = first_x / first + second_x / second, first_y / first + second_y / second
            for shift in range(SHIFTS):
                along_x = (scale * sums[PLANES + 2 * shift] + 0.05) / (across + 0.05)
                along_y = (scale * sums[PLANES + 2 * shift + 1] + 0.05) / (down + 0.05)
                tiles[SHIFTED, row, column] = max(tiles[SHIFTED, row, column], min(along_x, along_y))
                if shift == SHIFTS // 2:
                    tiles[IN_PLACE, row, column] = min(along_x, along_y)
    return tiles


@subroutine
def _sum_rows(planes: NDArray[np.float32], top: int, bottom: int, lines: Matrix) -> None:
    """Sum down each column: the planes (gradients squared), then the gradients' products at each shift."""
    width = lines.shape[1]
    for line in range(len(lines)):
        for x in range(width):
            lines[line, x] = 0
    for y in range(top, bottom):
        for plane in range(PLANES):
            for x in range(width):
                value = planes[plane, y + 1, x + 1]
                lines[plane, x] += value * value if GRADIENTS <= plane < RGB else value
        for shift in range(SHIFTS):
            for axis in range(2):
                moved = planes[QUERY_GRADIENTS + axis, y + shift // 3, shift % 3 :]
                for x in range(width):
                    lines[PLANES + 2 * shift + axis, x] += planes[GRADIENTS + axis, y + 1, x + 1] * moved[x]
