"""Real surfaces: the most even regions of photos."""

from collections.abc import Iterator
from heapq import nsmallest
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.common import pictures
from lookalike_indexer.arrays import Pixels
from lookalike_indexer.imaging import decode

CELL = 16
CELLS = 8  # along a region's side
BLANK = 0.008  # a region with less fine contrast than this has no texture


def photographed_surfaces(count: int) -> list[Pixels]:
    regions = (region for pixels, wanted in photos() for region in even_regions(pixels, wanted))
    return [pixels for _, pixels in nsmallest(count, regions, key=lambda region: region[0])]


def photos() -> Iterator[tuple[Pixels, int]]:
    """Each with the number of regions to take from it."""
    for name in ("wang", "flowers17", "ukbench"):
        for path in pictures(name):
            yield decode(path.read_bytes()).pixels, 2
    for path in pictures("camera"):
        for side in (800, 1600):
            yield decode(path.read_bytes(), side=side).pixels, side // 80


def even_regions(pixels: Pixels, count: int) -> Iterator[tuple[float, Pixels]]:
    """Regions that do not overlap, each with how much its contrast and colour vary from place to place."""
    rows, columns = pixels.shape[0] // CELL, pixels.shape[1] // CELL
    if min(rows, columns) < CELLS:
        return

    def by_cell(values: NDArray[Any]) -> NDArray[Any]:
        return cv2.resize(values, (columns, rows), interpolation=cv2.INTER_AREA)

    lightness = np.log(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) + np.float32(20))
    soft, softer = (cv2.GaussianBlur(lightness, (0, 0), sigma) for sigma in (1, 3))
    contrasts = [cv2.blur(by_cell(np.abs(detail)), (2, 2)) for detail in (lightness - soft, soft - softer)]
    color = np.log(by_cell(pixels) + np.float32(20))
    traits = np.dstack([np.log(np.dstack(contrasts) + 0.002), color.mean(axis=2), 3 * np.diff(color)])
    windows = np.lib.stride_tricks.sliding_window_view(traits, (CELLS, CELLS), (0, 1))
    unevenness = windows.var(axis=(3, 4)).sum(axis=2)
    unevenness[windows[:, :, 0].mean(axis=(2, 3)) < np.log(BLANK)] = np.inf
    for _ in range(count):
        y, x = divmod(int(unevenness.argmin()), unevenness.shape[1])
        region = pixels[y * CELL : (y + CELLS) * CELL, x * CELL : (x + CELLS) * CELL]
        yield float(unevenness[y, x]), region.copy()
        unevenness[max(0, y - CELLS + 1) : y + CELLS, max(0, x - CELLS + 1) : x + CELLS] = np.inf
