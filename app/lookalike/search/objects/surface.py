"""Lay the query over a candidate's thumbnail, and measure how far their surfaces agree, tile by tile.

Tiles are compared by the correlation of their gradients, which brightness and colour casts do not change.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.search.objects.geometry import Homography
from lookalike.search.objects.outline import to_pixels
from lookalike.search.objects.view import View
from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.caching import cached_property
from lookalike_indexer.features.kernel import kernel, subroutine

TILES = 13  # across the overlap, if it is square
MIN_TILE = 4  # pixels
FLAT = (0.8, 1.6)  # grey levels a pixel, in a faint picture and in a bold one: a gentler tile is noise
# A tile's correlation counts for nothing below the one, and fully above the other.
CHANCE, CERTAIN = 0.35, 0.8
SHIFTS = 9  # a tile may be a pixel out of place each way

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Surface:
    """What the overlap shows. The arrays have a value for each tile that lies on the thing."""

    centres: NDArray[np.float64]  # (3, count): x, y and 1 in the candidate
    weights: NDArray[np.float32]  # 0 where both pictures are flat, 1 where either has detail
    agreements: NDArray[np.float32]  # from 0 to 1
    precision: float  # the typical correlation of the agreeing tiles, with no shift
    color_error: float  # what is left between the colours once a cast and a change of saturation are allowed
    hue_error: float  # the part of that which neither glare nor fading could make
    color_cast: float
    overlap: float  # as a share of the candidate

    def agreement(self, among: NDArray[np.floating] | Flags | float = 1.0) -> float:
        """The share of the detail that both pictures have."""
        weights = self.weights * among
        return float(weights @ self.agreements / (weights.sum() + 1e-6))

    @cached_property
    def middle_agreement(self) -> float:
        """The same, with weights that fall from 1 at the thing's centre to about a twentieth at its edges."""
        offsets = self.centres[:2] - self.centres[:2].mean(axis=1, keepdims=True)
        squares = offsets * offsets
        return self.agreement(np.exp(-(1 / (squares.mean(axis=1) + 1e-9)) @ squares))


def compare(
    view: View, thumbnail: Pixels, shape: tuple[int, int], homography: Homography, zoom: float
) -> Surface | None:
    """Compare the query with a candidate's thumbnail. None if no detail agrees.

    `shape` is the candidate's, and `zoom` the homography's at the keypoints.
    """
    step = zoom * max(view.shape) / max(thumbnail.shape[:2])
    if step < 0.8:  # the query is the coarser
        size = np.maximum(np.multiply(thumbnail.shape[1::-1], step).round(), 1).astype(int)
        thumbnail = np.asarray(cv2.resize(thumbnail, size.tolist(), interpolation=cv2.INTER_AREA))
    from_pixels = np.linalg.inv(to_pixels(thumbnail.shape, shape))
    seen = view.warped(homography @ from_pixels, thumbnail.shape, zoom / max(thumbnail.shape[:2]))
    inside = seen[..., 3] > 250
    overlap = np.count_nonzero(inside)
    side = max(MIN_TILE, round(np.sqrt(overlap) / TILES))
    tiles = _tiles(_planes(thumbnail, seen), side)

    counts, slopes, exact, nearby, colors = tiles[0], tiles[1:3], tiles[3], tiles[4], tiles[5:]
    filled = counts > side * side / 3
    agreeing = filled & (nearby > 0.6)
    if not agreeing.any():
        return None
    slopes[1] *= _median(slopes[0][agreeing] / slopes[1][agreeing])
    flat = min(max(0.45 * _median(slopes[0][agreeing]), FLAT[0]), FLAT[1])
    detail = filled * slopes**2 / (slopes**2 + np.float32(flat**2))
    on_thing = filled & _enclosed(detail > 0.5).all(axis=0)
    if not (agreeing := agreeing & on_thing).any():
        return None
    rows, columns = np.nonzero(on_thing)
    agreements = ((nearby[on_thing] - CHANCE) / (CERTAIN - CHANCE)).clip(0, 1)
    return Surface(
        from_pixels @ np.array([(columns + 0.5) * side - 0.5, (rows + 0.5) * side - 0.5, np.ones(len(rows))]),
        detail.max(axis=0)[on_thing],
        agreements,
        _median(exact[agreeing]),
        *_color_difference(colors[:, on_thing].reshape(2, 3, -1), agreements + np.float32(0.3)),
        overlap / inside.size,
    )


def _median(values: NDArray[np.float32]) -> float:
    return float(np.sort(values)[len(values) // 2])


def _enclosed(marked: Flags) -> Flags:
    """The tiles with a marked one on all four sides. A plain ground around a product is no part of it."""
    reached = np.logical_or.accumulate
    across = reached(marked, 2) & reached(marked[:, :, ::-1], 2)[:, :, ::-1]
    return np.asarray(across & reached(marked, 1) & reached(marked[:, ::-1], 1)[:, ::-1])


def _color_difference(
    colors: NDArray[np.float32], weights: NDArray[np.float32]
) -> tuple[float, float, float]:
    """The `color_error`, `hue_error` and `color_cast` between two pictures' tiles.

    They are taken in logarithms, where shade adds alike to all channels and a cast a constant to each.
    """
    chromas = np.log(colors + np.float32(12))
    chromas -= chromas.sum(axis=1, keepdims=True) / 3
    weights = weights / weights.sum()
    means = chromas @ weights
    first, second = chromas - means[..., None]
    saturation = ((first * second) @ weights).sum() / (((first * first) @ weights).sum() + 1e-6)
    errors = np.sqrt(np.square(second - min(max(saturation, 0.5), 1.5) * first).sum(axis=0))
    lengths = np.sqrt(np.square([first, second]).sum(axis=1))
    turns = lengths.min(axis=0) - (first * second).sum(axis=0) / (lengths.max(axis=0) + 1e-6)
    return (
        float(errors @ weights),
        float(turns @ weights),
        float(np.sqrt(np.square(means[0] - means[1]).sum())),
    )


@kernel
def _planes(thumbnail: Pixels, seen: Pixels) -> NDArray[np.float32]:
    """11 planes with a rim of a pixel: the overlap, then both pictures' gradients, then their colours."""
    height, width = thumbnail.shape[:2]
    planes = np.zeros((11, height + 2, width + 2), np.float32)
    light = np.empty((3, height, width), np.float32)
    for y in range(height):
        for x in range(width):
            light[0, y, x] = np.int32(thumbnail[y, x, 0]) + 2 * thumbnail[y, x, 1] + thumbnail[y, x, 2]
            light[1, y, x] = np.int32(seen[y, x, 0]) + 2 * seen[y, x, 1] + seen[y, x, 2]
            light[2, y, x] = seen[y, x, 3] > 250
    for y in range(height - 2):
        for x in range(width - 2):
            known = light[2, y, x] * light[2, y, x + 2] * light[2, y + 2, x] * light[2, y + 2, x + 2]
            planes[0, y + 2, x + 2] = known
            for channel in range(3):
                planes[5 + channel, y + 2, x + 2] = known * np.float32(thumbnail[y + 1, x + 1, channel])
                planes[8 + channel, y + 2, x + 2] = known * np.float32(seen[y + 1, x + 1, channel])
        for which in range(2):
            for x in range(width - 2):  # Sobel's filter
                falling = light[which, y + 2, x + 2] - light[which, y, x]
                rising = light[which, y, x + 2] - light[which, y + 2, x]
                across = light[which, y + 1, x + 2] - light[which, y + 1, x]
                down = light[which, y + 2, x + 1] - light[which, y, x + 1]
                gain = planes[0, y + 2, x + 2] * np.float32(1 / 32)
                planes[1 + 2 * which, y + 2, x + 2] = gain * (falling + rising + across + across)
                planes[2 + 2 * which, y + 2, x + 2] = gain * (falling - rising + down + down)
    return planes


@kernel
def _tiles(planes: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    """For each tile: known pixels, two slopes, the correlation in place and at its best, and six colours."""
    height, width = planes.shape[1] - 2, planes.shape[2] - 2
    tiles = np.zeros((11, -(-height // side), -(-width // side)), np.float32)
    lines, sums = np.empty((11 + 2 * SHIFTS, width), np.float32), np.empty(11 + 2 * SHIFTS, np.float32)
    for row in range(tiles.shape[1]):
        _sum_rows(planes, row * side, min(height, (row + 1) * side), lines)
        for column in range(tiles.shape[2]):
            for line in range(len(sums)):
                total = np.float32(0)
                for x in range(np.uint32(column * side), np.uint32(min(width, (column + 1) * side))):
                    total += lines[line, x]
                sums[line] = total
            count = max(sums[0], 1)
            first, second = sums[1] + sums[2] + 1e-3, sums[3] + sums[4] + 1e-3
            tiles[0, row, column] = sums[0]
            tiles[1, row, column], tiles[2, row, column] = np.sqrt(first / count), np.sqrt(second / count)
            for color in range(5, 11):
                tiles[color, row, column] = sums[color] / count
            # Each axis must agree by itself, or the lines of any two pages of text would.
            scale = 2 / np.sqrt(first * second)
            across, down = sums[1] / first + sums[3] / second, sums[2] / first + sums[4] / second
            for shift in range(SHIFTS):
                along_x = (scale * sums[11 + 2 * shift] + 0.05) / (across + 0.05)
                along_y = (scale * sums[12 + 2 * shift] + 0.05) / (down + 0.05)
                tiles[4, row, column] = max(tiles[4, row, column], min(along_x, along_y))
                if shift == SHIFTS // 2:
                    tiles[3, row, column] = min(along_x, along_y)
    return tiles


@subroutine
def _sum_rows(planes: NDArray[np.float32], top: int, bottom: int, lines: Matrix) -> None:
    """Down each column: the planes (the gradients squared), then each axis's products at each shift."""
    width = lines.shape[1]
    for line in range(len(lines)):
        for x in range(width):
            lines[line, x] = 0
    for y in range(top, bottom):
        for plane in range(11):
            for x in range(width):
                value = planes[plane, y + 1, x + 1]
                lines[plane, x] += value * value if 0 < plane < 5 else value
        for shift in range(SHIFTS):
            for axis in range(2):
                moved = planes[3 + axis, y + shift // 3, shift % 3 :]
                for x in range(width):
                    lines[11 + 2 * shift + axis, x] += planes[1 + axis, y + 1, x + 1] * moved[x]
