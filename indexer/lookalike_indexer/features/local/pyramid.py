"""A Gaussian scale space with three levels to an octave."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.features.kernel import kernel, subroutine

LEVELS = 3  # in an octave
BASE_SIGMA = 1.2  # of an octave's first level, in its own pixels
PICTURE_SIGMA = 0.6  # the blur that a picture is taken to have already
MIN_SIDE = 10


class Pyramid(NamedTuple):
    """A picture at every blur. Level 0 is the picture, and level `n` is blurred by `sigma_of(n)` pixels."""

    values: Vector  # every level, row by row, end to end
    levels: NDArray[np.int64]  # for each: its start in `values`, height, width, and the size of its pixels


@subroutine
def sigma_of(level: float) -> float:
    return float(BASE_SIGMA * 2.0 ** ((level - 1) / LEVELS))


@subroutine
def level_of(values: Vector, levels: NDArray[np.int64], level: int) -> Matrix:
    start, height, width, _ = levels[level]
    return values[start : start + height * width].reshape((height, width))


def build_pyramid(grey: NDArray[np.uint8]) -> Pyramid:
    height, width = grey.shape
    shapes, step = [(height, width, 1)], 1
    while min(height, width) >= MIN_SIDE:
        shapes += [(height, width, step)] * LEVELS
        height, width, step = (height + 1) // 2, (width + 1) // 2, step * 2
    ends = np.cumsum([0] + [rows * columns for rows, columns, _ in shapes])
    pyramid = Pyramid(np.empty(ends[-1], np.float32), np.column_stack([ends[:-1], shapes]))
    pyramid.values[: grey.size] = grey.ravel()
    _fill(*pyramid, _taps())
    return pyramid


@cache
def _taps() -> Matrix:
    """Half of a seven-tap filter for the first level, then for each later step within an octave."""
    sigmas = [PICTURE_SIGMA, *(BASE_SIGMA * 2 ** (np.arange(LEVELS + 1) / LEVELS))]
    offsets = np.arange(-3, 4)
    # A Gaussian that is cut short blurs too little, so take the one whose cut form has the right variance.
    filters = np.exp(-0.5 * (offsets / np.linspace(0.5, 3, 1000)[:, None]) ** 2)
    filters /= filters.sum(axis=1, keepdims=True)
    chosen = np.searchsorted(filters @ offsets**2, np.diff(np.square(sigmas)))
    return np.ascontiguousarray(filters[chosen, 3:], np.float32)


@kernel
def _fill(values: Vector, levels: NDArray[np.int64], taps: Matrix) -> None:
    for level in range(1, len(levels)):
        step = 0 if level == 1 else 1 + (level - 2) % LEVELS
        _blur(level_of(values, levels, level - 1), level_of(values, levels, level), taps[step])


@subroutine
def _blur(source: Matrix, target: Matrix, taps: Vector) -> None:
    """Blur `source` into `target`. A target of half the size takes every second row and column."""
    height, width = source.shape
    halving = len(target) < height
    a, b, c, d = taps[0], taps[1], taps[2], taps[3]
    line, full = np.empty(width + 6, np.float32), np.empty(width, np.float32)
    for row in range(len(target)):
        y, last = 2 * row if halving else row, height - 1
        up3, up2, up1, here = source[max(y - 3, 0)], source[max(y - 2, 0)], source[max(y - 1, 0)], source[y]
        down1, down2, down3 = source[min(y + 1, last)], source[min(y + 2, last)], source[min(y + 3, last)]
        for x in range(width):
            line[x + 3] = (
                a * here[x] + b * (up1[x] + down1[x]) + c * (up2[x] + down2[x]) + d * (up3[x] + down3[x])
            )
        line[0] = line[1] = line[2] = line[3]
        line[width + 3] = line[width + 4] = line[width + 5] = line[width + 2]
        out = full if halving else target[row]
        for x in range(width):
            near = a * line[x + 3] + b * (line[x + 2] + line[x + 4])
            out[x] = near + c * (line[x + 1] + line[x + 5]) + d * (line[x] + line[x + 6])
        if halving:
            for x in range(target.shape[1]):
                target[row, x] = full[2 * x]
