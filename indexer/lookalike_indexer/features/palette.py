"""How much of each colour a picture has, wherever it lies.

Colours are points in OKLab (B. Ottosson, 2020), rescaled so that one unit is about the step from one
colour to a clearly different one. The bins are the whole-numbered points that sRGB reaches.
"""

from functools import cache
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Pixels, Vector
from lookalike_indexer.features.descriptor import DecodedImage, Descriptor
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.srgb import linear_light

BINS = 150
LIGHTNESS_STEPS = 6  # from black to white
GREY = 4  # the grid's middle on both colour axes
GRID = (LIGHTNESS_STEPS + 2, 2 * GREY + 1, 2 * GREY + 1)

# A unit of chroma grows outwards from grey: beige and grey are two colours, two vivid reds are one.
CHROMA_STEP = 0.04
CHROMA_GROWTH = 0.18
# Stray light, without which OKLab spends a fifth of its range on shades that all look black.
FLARE = 0.01


class Bins(NamedTuple):
    points: Matrix  # (BINS, 3)
    nearest: NDArray[np.intp]  # for each point of the grid, its bin


def color_points(colors: Pixels) -> Matrix:
    """(count, 3) points of lightness, green to red, and blue to yellow, for any array of sRGB colours."""
    points = np.empty((3, colors.size // 3), np.float32)
    _to_points(colors.flatten(), _linear_light(), points)
    return points.T


def color_shares(colors: Pixels) -> Vector:
    """The share of these colours in each bin. Each is split among the eight bins around it."""
    grid = np.zeros(GRID, np.float32)
    _spread(color_points(colors).T, grid)
    shares = np.bincount(bins().nearest, grid.ravel(), BINS)
    result: Vector = (shares / shares.sum()).astype(np.float32)
    return result


@cache
def bins() -> Bins:
    levels = np.arange(0, 256, 17, dtype=np.uint8)
    reached = np.zeros(GRID, bool)
    colors = np.stack(np.meshgrid(levels, levels, levels), -1)
    reached[tuple(color_points(colors).round().astype(int).T)] = True
    points, grid = np.argwhere(reached), np.argwhere(np.ones(GRID))
    return Bins(points.astype(np.float32), nearest_of(grid, points))


def subsampled(pixels: Pixels) -> Pixels:
    """Take 64 x 64 of the pixels as they are, since averaging would invent colours."""
    return cast(Pixels, cv2.resize(pixels, (64, 64), interpolation=cv2.INTER_NEAREST_EXACT))


def squared_distances(points: NDArray[np.number], others: NDArray[np.number]) -> Matrix:
    squared: Matrix = (points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1)
    return squared


def nearest_of(points: NDArray[np.number], others: NDArray[np.number]) -> NDArray[np.intp]:
    nearest: NDArray[np.intp] = squared_distances(points, others).argmin(axis=1)
    return nearest


@cache
def _linear_light() -> Vector:
    return (FLARE + (1 - FLARE) * linear_light(np.linspace(0, 1, 256))).astype(np.float32)


@kernel
def _to_points(rgb: Pixels, linear: Vector, points: Matrix) -> None:
    count = points.shape[1]
    for i in range(count):  # the responses of the eye's three kinds of cone
        red, green, blue = linear[rgb[3 * i]], linear[rgb[3 * i + 1]], linear[rgb[3 * i + 2]]
        points[0, i] = 0.4122214708 * red + 0.5363325363 * green + 0.0514459929 * blue
        points[1, i] = 0.2119034982 * red + 0.6806995451 * green + 0.1073969566 * blue
        points[2, i] = 0.0883024619 * red + 0.2817188376 * green + 0.6299787005 * blue
    for cone in range(3):  # cube roots by Halley's method, which vectorises as `cbrt` does not
        for i in range(count):
            value = points[cone, i]
            root = np.sqrt(value)
            for _ in range(3):
                cube = root * root * root
                root *= (cube + value + value) / (cube + cube + value)
            points[cone, i] = root
    black = FLARE ** (1 / 3)
    for i in range(count):
        long, medium, short = points[0, i], points[1, i], points[2, i]
        lightness = 0.2104542553 * long + 0.7936177850 * medium - 0.0040720468 * short
        a = 1.9779984951 * long - 2.4285922050 * medium + 0.4505937099 * short
        b = 0.0259040371 * long + 0.7827717662 * medium - 0.8086757660 * short
        scale = 1 / (CHROMA_STEP + CHROMA_GROWTH * np.sqrt(a * a + b * b))
        points[0, i] = max(lightness - black, 0.0) * (LIGHTNESS_STEPS / (1 - black))
        points[1, i] = GREY + a * scale
        points[2, i] = GREY + b * scale


@kernel
def _spread(points: Matrix, grid: Matrix) -> None:
    one = np.float32(1)
    for i in range(points.shape[1]):
        x, y, z = np.uint32(points[0, i]), np.uint32(points[1, i]), np.uint32(points[2, i])
        past_x, past_y, past_z = (
            points[0, i] - np.float32(x),
            points[1, i] - np.float32(y),
            points[2, i] - np.float32(z),
        )
        for up in range(2):
            for across in range(2):
                weight = (past_x if up else one - past_x) * (past_y if across else one - past_y)
                grid[x + up, y + across, z] += weight * (one - past_z)
                grid[x + up, y + across, z + 1] += weight * past_z


def _describe(image: DecodedImage) -> Vector:
    return np.sqrt(color_shares(subsampled(image.square)))


# The roots of the shares: a unit vector, so that Euclidean distance is Hellinger's.
PALETTE = Descriptor("palette", 1, BINS, _describe)
