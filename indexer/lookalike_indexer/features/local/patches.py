"""The patch around each keypoint: its orientation, and its histograms of gradients.

Kernels work on a block of keypoints at once, with the keypoints along the last axis so that they vectorise.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.features.kernel import kernel, subroutine
from lookalike_indexer.features.local.pyramid import BASE_SIGMA, LEVELS, Pyramid

BLOCK = 64

ORIENTING_SIDE = 12  # samples
ORIENTING_SPACING = 0.9  # sigmas
HARMONICS = 6
ANGLES = 64

SIDE = 20
SPACING = 0.8
GRID = 5  # cells along a side
DIRECTIONS = 8
COSINES, SINES = (
    wave(np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS).astype(np.float32) for wave in (np.cos, np.sin)
)
HISTOGRAM_SIZE = GRID * GRID * DIRECTIONS


def orient(pyramid: Pyramid, points: Matrix, runner_up: float = 1.0) -> Matrix:
    """Rows of x, y, sigma and the angle of the commonest gradient, in radians from x towards y.

    A point is listed again for a second direction that is over `runner_up` times as common.
    """
    upright = np.column_stack([points, np.zeros(len(points), np.float32)])
    return _oriented(upright, _harmonics(*pyramid, upright).T @ _waves(), runner_up)


def histograms(pyramid: Pyramid, keypoints: Matrix) -> Matrix:
    """(count, 200), of unit length: the roots of how much gradient runs 8 ways in each of 5 x 5 cells."""
    return _histograms(*pyramid, keypoints).T


@cache
def mirrored_order() -> NDArray[np.intp]:
    """The order of a histogram's values that gives the mirrored patch's histogram."""
    order = np.arange(HISTOGRAM_SIZE).reshape(GRID, GRID, DIRECTIONS)
    return order[::-1, :, -np.arange(DIRECTIONS)].ravel()


@subroutine
def _sample(
    values: Vector, levels: NDArray[np.int64], keypoints: Matrix, spacing: float, patches: NDArray[np.float32]
) -> None:
    """Fill (side, side, block) with turned patches, each from the level that is blurred to suit it."""
    side, one = len(patches), np.uint32(1)
    xs, ys = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    places = np.empty(side * side, np.uint32)
    across, down = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    for at in range(side * side):
        across[at], down[at] = at % side - (side - 1) / 2, at // side - (side - 1) / 2
    flat = patches.reshape((side * side, BLOCK))
    for index in range(len(keypoints)):
        x, y, sigma, angle = keypoints[index]
        level = int(1.5 + LEVELS * np.log2(0.7 * spacing * sigma / BASE_SIGMA))
        start, height, width, step = levels[min(max(level, 0), len(levels) - 1)]
        reach = spacing * sigma / step
        cos, sin = np.float32(reach * np.cos(angle)), np.float32(reach * np.sin(angle))
        x, y, stride = np.float32(x / step), np.float32(y / step), np.int32(width)
        right, bottom, zero = np.float32(width - 1.01), np.float32(height - 1.01), np.float32(0)
        for at in range(side * side):
            u = min(max(x + cos * across[at] - sin * down[at], zero), right)
            v = min(max(y + sin * across[at] + cos * down[at], zero), bottom)
            column, row = np.floor(u), np.floor(v)
            places[at] = np.int32(row * np.float32(stride) + column)
            xs[at], ys[at] = u - column, v - row
        upper, lower = values[start:], values[start + width :]
        for at in range(side * side):
            place = places[at]
            top = upper[place] + xs[at] * (upper[place + one] - upper[place])
            under = lower[place] + xs[at] * (lower[place + one] - lower[place])
            flat[at, index] = top + ys[at] * (under - top)


@subroutine
def _gradients(patches: NDArray[np.float32], row: int, column: int, out: Matrix) -> None:
    """Fill `out` with each patch's gradient between four samples: across, down and its length."""
    for index in range(BLOCK):
        falling = patches[row + 1, column + 1, index] - patches[row, column, index]
        rising = patches[row, column + 1, index] - patches[row + 1, column, index]
        across, down = falling + rising, falling - rising
        out[0, index], out[1, index] = across, down
        out[2, index] = np.sqrt(across * across + down * down + np.float32(1e-6))


@kernel
def _harmonics(values: Vector, levels: NDArray[np.int64], keypoints: Matrix) -> Matrix:
    """The Fourier series of each patch's distribution of gradient directions, cosines and sines in turn."""
    series = np.empty((2 * HARMONICS, len(keypoints)), np.float32)
    patches = np.zeros((ORIENTING_SIDE, ORIENTING_SIDE, BLOCK), np.float32)
    gradient, power = np.empty((3, BLOCK), np.float32), np.empty((2, BLOCK), np.float32)
    sums, middle = np.zeros((2 * HARMONICS, BLOCK), np.float32), (ORIENTING_SIDE - 2) / 2
    for start in range(0, len(keypoints), BLOCK):
        block = keypoints[start : start + BLOCK]
        _sample(values, levels, block, ORIENTING_SPACING, patches)
        for row in range(ORIENTING_SIDE - 1):
            for column in range(ORIENTING_SIDE - 1):
                weight = np.float32(1 - ((row - middle) ** 2 + (column - middle) ** 2) / (middle + 1) ** 2)
                if weight <= 0:
                    continue
                _gradients(patches, row, column, gradient)
                for index in range(BLOCK):
                    power[0, index], power[1, index] = weight * weight * gradient[2, index], 0
                    gradient[0, index] /= gradient[2, index]
                    gradient[1, index] /= gradient[2, index]
                for order in range(HARMONICS):
                    for index in range(BLOCK):
                        real = power[0, index] * gradient[0, index] - power[1, index] * gradient[1, index]
                        imaginary = (
                            power[0, index] * gradient[1, index] + power[1, index] * gradient[0, index]
                        )
                        power[0, index], power[1, index] = real, imaginary
                        sums[2 * order, index] += real
                        sums[2 * order + 1, index] += imaginary
        for term in range(2 * HARMONICS):
            for index in range(len(block)):
                series[term, start + index], sums[term, index] = sums[term, index], 0
    return series


@cache
def _waves() -> Matrix:
    """The matrix from a Fourier series to its smoothed values at each of the angles."""
    orders = np.arange(1, HARMONICS + 1)[:, None]
    phases = orders * np.arange(ANGLES) * 2 * np.pi / ANGLES
    waves = np.stack([np.cos(phases), np.sin(phases)], axis=1) * np.exp(-0.5 * (orders / 3.2) ** 2)[:, None]
    return np.asarray(waves.reshape(-1, ANGLES), np.float32)


@kernel
def _oriented(upright: Matrix, densities: Matrix, runner_up: float) -> Matrix:
    keypoints = np.empty((2 * len(upright), 4), np.float32)
    count = 0
    for index in range(len(upright)):
        density = densities[index]
        best = second = angle = other = 0.0
        for at in range(ANGLES):
            before, peak, after = density[at - 1], density[at], density[(at + 1) % ANGLES]
            if peak > second and peak > before and peak >= after:
                second, other = peak, at + (after - before) / (2 * (2 * peak - before - after))
                if second > best:
                    best, second, angle, other = second, best, other, angle
        for turn in range(2 if second > runner_up * best else 1):
            for column in range(3):
                keypoints[count, column] = upright[index, column]
            keypoints[count, 3] = (other if turn else angle) * 2 * np.pi / ANGLES
            count += 1
    return keypoints[:count]


@kernel
def _histograms(values: Vector, levels: NDArray[np.int64], keypoints: Matrix) -> Matrix:
    out = np.empty((HISTOGRAM_SIZE, len(keypoints)), np.float32)
    patches = np.zeros((SIDE, SIDE, BLOCK), np.float32)
    gradient = np.empty((3, BLOCK), np.float32)
    shares = np.empty((SIDE - 1, DIRECTIONS * BLOCK), np.float32)
    pooled = np.empty((SIDE - 1, GRID, DIRECTIONS * BLOCK), np.float32)
    cells = np.empty((GRID, GRID * DIRECTIONS * BLOCK), np.float32)
    for start in range(0, len(keypoints), BLOCK):
        block = keypoints[start : start + BLOCK]
        _sample(values, levels, block, SPACING, patches)
        for row in range(SIDE - 1):
            for column in range(SIDE - 1):
                _gradients(patches, row, column, gradient)
                for way in range(DIRECTIONS):
                    cos, sin, share = COSINES[way], SINES[way], shares[column, way * BLOCK :]
                    for index in range(BLOCK):
                        along = cos * gradient[0, index] + sin * gradient[1, index]
                        share[index] = max(along - np.float32(0.6) * gradient[2, index], np.float32(0))
            _pool(shares, pooled[row])
        _pool(pooled.reshape((SIDE - 1, -1)), cells)
        sums = cells.reshape((HISTOGRAM_SIZE, BLOCK))
        totals = np.zeros(BLOCK, np.float32)
        for value in range(HISTOGRAM_SIZE):
            for index in range(BLOCK):
                totals[index] += sums[value, index]
        for value in range(HISTOGRAM_SIZE):
            line = out[value, start:]
            for index in range(len(block)):
                line[index] = np.sqrt(sums[value, index] / (totals[index] + np.float32(1e-6)))
    return out


@subroutine
def _pool(lines: Matrix, cells: Matrix) -> None:
    """Sum 19 lines into 5, under overlapping triangles."""
    last = len(lines) - 1
    for cell in range(GRID):
        at, out = 4 * cell + 1, cells[cell]
        a, b, c, d = lines[max(at - 3, 0)], lines[max(at - 2, 0)], lines[at - 1], lines[at]
        e, f, g = lines[at + 1], lines[min(at + 2, last)], lines[min(at + 3, last)]
        for x in range(len(out)):
            near = np.float32(4) * d[x] + np.float32(3) * (c[x] + e[x])
            out[x] = near + np.float32(2) * (b[x] + f[x]) + a[x] + g[x]
