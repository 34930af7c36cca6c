"""Lay the query over a candidate's thumbnail, and measure how far their surfaces agree, tile by tile."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.search.objects.geometry import Homography
from lookalike_indexer.arrays import Matrix, Pixels, Vector
from lookalike_indexer.features.kernel import kernel

TILES = 12  # across the overlap, if it is square
MIN_TILE = 4  # pixels
FLAT = 2.0  # grey levels a pixel: a gentler tile is mostly noise


class Tiles(NamedTuple):
    """Each array is (rows, columns), after an axis for the candidate and the query where they differ."""

    side: int  # in the thumbnail's pixels
    inside: NDArray[np.bool_]  # the overlap
    slopes: NDArray[np.float32]  # the root mean square gradient of each
    exact: Matrix  # the correlation of their gradients
    nearby: Matrix  # the same, at the best shift of up to a pixel
    colors: NDArray[np.float32]  # (2, rows, columns, 3)


def to_pixels(height: int, width: int, shape: tuple[float, float]) -> Homography:
    """From longest sides about the centre of a picture of this `shape`, to the pixels of a reduced copy."""
    longest = max(shape)
    across, down = width * longest / shape[1], height * longest / shape[0]
    return np.array([[across, 0, (width - 1) / 2], [0, down, (height - 1) / 2], [0, 0, 1]])


def compare(thumbnail: Pixels, shape: tuple[int, int], halvings: Sequence[Pixels], homography: Homography, zoom: float) -> Tiles:
    """`halvings` is the query with an opaque fourth channel, at full size, half size and so on."""
    step = zoom * max(halvings[0].shape[:2]) / max(thumbnail.shape[:2])
    if step < 0.8:
        size = np.maximum(np.multiply(thumbnail.shape[1::-1], step).round(), 1).astype(int)
        thumbnail = np.asarray(cv2.resize(thumbnail, size.tolist(), interpolation=cv2.INTER_AREA))
    source = halvings[int(np.clip(np.log2(step) + 0.2, 0, len(halvings) - 1))]
    height, width = thumbnail.shape[:2]
    warp = to_pixels(*source.shape[:2], halvings[0].shape[:2]) @ homography
    warp = warp @ np.linalg.inv(to_pixels(height, width, shape))
    seen = cv2.warpPerspective(source, warp, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    side = max(MIN_TILE, round(np.sqrt(np.count_nonzero(seen[..., 3] > 250)) / TILES))
    sums = _sums(thumbnail, seen, side)
    counts = np.maximum(sums[0], 1)
    scale = np.sqrt(sums[1] * sums[2]) + 1e-3
    colors = np.moveaxis((sums[5:] / counts).reshape(2, 3, *counts.shape), 1, -1)
    return Tiles(side, counts > side * side / 3, np.sqrt(sums[1:3] / counts), sums[3] / scale, sums[4] / scale, colors)


@kernel
def _sums(thumbnail: Pixels, seen: Pixels, side: int) -> NDArray[np.float32]:
    """For each tile: its pixels in the overlap, two energies, two products of gradients, and six colours."""
    height, width = thumbnail.shape[:2]
    planes = np.zeros((5, height + 2, width + 2), np.float32)  # two gradients of each, and where they are known
    light = np.empty((3, height, width), np.float32)
    for y in range(height):
        for x in range(width):
            light[0, y, x] = np.int32(thumbnail[y, x, 0]) + 2 * np.int32(thumbnail[y, x, 1]) + thumbnail[y, x, 2]
            light[1, y, x] = np.int32(seen[y, x, 0]) + 2 * np.int32(seen[y, x, 1]) + seen[y, x, 2]
            light[2, y, x] = seen[y, x, 3] > 250
    for y in range(height - 2):
        for x in range(width - 2):
            known = light[2, y, x] * light[2, y, x + 2] * light[2, y + 2, x] * light[2, y + 2, x + 2]
            planes[4, y + 2, x + 2] = known
        for which in range(2):
            for x in range(width - 2):
                falling = light[which, y + 2, x + 2] - light[which, y, x]
                rising = light[which, y, x + 2] - light[which, y + 2, x]
                across = falling + rising + np.float32(2) * (light[which, y + 1, x + 2] - light[which, y + 1, x])
                down = falling - rising + np.float32(2) * (light[which, y + 2, x + 1] - light[which, y, x + 1])
                planes[2 * which, y + 2, x + 2] = across * planes[4, y + 2, x + 2] * np.float32(1 / 32)
                planes[2 * which + 1, y + 2, x + 2] = down * planes[4, y + 2, x + 2] * np.float32(1 / 32)
    rows, columns = -(-height // side), -(-width // side)
    sums, lines = np.zeros((11, rows, columns), np.float32), np.empty((18, width), np.float32)
    for row in range(rows):
        for line in range(18):
            for x in range(width):
                lines[line, x] = 0
        for y in range(row * side, min(height, (row + 1) * side)):
            for x in range(width):
                lines[0, x] += planes[4, y + 1, x + 1]
                lines[1, x] += planes[0, y + 1, x + 1] ** 2 + planes[1, y + 1, x + 1] ** 2
                lines[2, x] += planes[2, y + 1, x + 1] ** 2 + planes[3, y + 1, x + 1] ** 2
            for channel in range(3):
                for x in range(width):
                    lines[3 + channel, x] += planes[4, y + 1, x + 1] * np.float32(thumbnail[y, x, channel])
                    lines[6 + channel, x] += planes[4, y + 1, x + 1] * np.float32(seen[y, x, channel])
            for dy in range(3):
                for dx in range(3):
                    for x in range(width):
                        lines[9 + 3 * dy + dx, x] += (
                            planes[0, y + 1, x + 1] * planes[2, y + dy, x + dx]
                            + planes[1, y + 1, x + 1] * planes[3, y + dy, x + dx]
                        )
        for column in range(columns):
            for line in range(18):
                total = np.float32(0)
                for x in range(column * side, min(width, (column + 1) * side)):
                    total += lines[line, x]
                if line < 9:
                    sums[line if line < 3 else line + 2, row, column] = total
                else:
                    sums[4, row, column] = max(sums[4, row, column], total)
                    if line == 13:
                        sums[3, row, column] = total
    return sums
