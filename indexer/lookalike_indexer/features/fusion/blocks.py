"""The blocks that `fusion` joins, each a vector of one picture.

The square is measured in 32 x 32 cells. Small overlapping patches of those cells, each described by a short
vector (values, rows, columns), make the two Fisher vectors.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Pixels, Vector
from lookalike_indexer.features.descriptor import SQUARE_SIDE, DecodedImage
from lookalike_indexer.features.fusion.fisher import Maps, Vocabulary
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.normalise import signed_root
from lookalike_indexer.features.texture.gabor import gabor_energies
from lookalike_indexer.features.two_phase import region_features

GRID = 32
CELL = SQUARE_SIDE // GRID
RATIO_OFFSET = 8  # added to both bands of a ratio; with the paper's 1, noise rules in the shadows

_LOGS = np.log(np.arange(256, dtype=np.float32) + RATIO_OFFSET)
FAINT_EDGE = 0.2  # a cell's summed gradient below which contrast is no longer normalised away
FAINT_ENERGY = 0.008  # keeps the logarithm of a flat cell finite
ZONES = 4  # of the layout, a side

_ZONE_MEANS = np.repeat(np.eye(ZONES, dtype=np.float32), GRID // ZONES, axis=1) * (ZONES / GRID)


class CellMaps(NamedTuple):
    """What is measured in each of the 32 x 32 cells.

    The planes are lightness (0..2) and two band ratios: log R/G, and the mean of log R/B and log G/B.
    The eight directions of the gradient turn from rightwards towards downwards.
    """

    means: Maps  # of each plane
    deviations: Maps  # of each plane
    fine_edges: Maps  # the mean gradient of lightness in each direction
    coarse_edges: Maps  # the same at half the resolution


def measure_cells(square: Pixels) -> CellMaps:
    planes = np.empty((3, SQUARE_SIDE, SQUARE_SIDE), np.float32)
    _convert(square.reshape(-1), _LOGS, planes.reshape(3, -1))
    means, deviations = np.empty((2, 3, GRID, GRID), np.float32)
    _moments(planes, means, deviations)
    halved = cv2.resize(planes[0], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return CellMaps(means, deviations, _edges(planes[0]), _edges(np.asarray(halved, np.float32)))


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
    """Fill `edges` with each cell's mean gradient in 8 directions. Each is split between the nearest two."""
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


def edge_patches(cells: CellMaps) -> Maps:
    """Shape, blind to colour and nearly to contrast: 3 x 3 cells by 8 directions, rooted as in RootSIFT."""
    strength = _windows(cells.fine_edges.sum(axis=0, keepdims=True), 3).sum(axis=0)
    patches = _windows(np.sqrt(cells.fine_edges), 3)
    patches *= 1 / np.sqrt(strength + 9 * FAINT_EDGE)
    return patches


def surface_patches(cells: CellMaps) -> Maps:
    """Material: the mean and the grain of each plane in 2 x 2 cells, and their edge energies."""
    colors = _windows(signed_root(np.concatenate([cells.means, cells.deviations])), 2)
    energies = _block_means(
        np.concatenate([orientations(cells.fine_edges), orientations(cells.coarse_edges)])
    )
    return np.concatenate([colors, 0.15 * np.log(energies + FAINT_ENERGY)])


def orientations(edges: Maps) -> Maps:
    """Sum opposite directions, which leaves four orientations."""
    return edges[:4] + edges[4:]


def _windows(maps: Maps, side: int) -> Maps:
    """The channels of every `side` x `side` cells, stacked."""
    count = maps.shape[1] - side + 1
    return np.concatenate([maps[:, y : y + count, x : x + count] for y in range(side) for x in range(side)])


def _block_means(maps: Maps) -> Maps:
    rows = maps[:, 1:] + maps[:, :-1]
    return np.divide(rows[:, :, 1:] + rows[:, :, :-1], 4, dtype=np.float32)


PATCHES = {"edges": edge_patches, "surfaces": surface_patches}


def describe_blocks(image: DecodedImage, vocabularies: Mapping[str, Vocabulary]) -> dict[str, Vector]:
    cells = measure_cells(image.square)
    return {
        **{name: vocabularies[name].encode(patches(cells)) for name, patches in PATCHES.items()},
        "layout": layout(cells),
        "band_ratios": band_ratio_texture(cells),
        "regions": image.derived(region_features),
    }


def layout(cells: CellMaps) -> Vector:
    """Where the colours and edges lie, in 4 x 4 zones folded about the midline."""
    colors = _zones(cells.means)
    edges = 4 * np.sqrt(_zones(orientations(cells.coarse_edges)))
    folded_colors = colors + colors[:, :, ::-1]
    folded_edges = edges + edges[[0, 3, 2, 1], :, ::-1]  # a mirror swaps the diagonals
    halves = np.concatenate([folded_colors, folded_edges / 2])[:, :, : ZONES // 2]
    # The other blocks already say what the picture holds overall.
    return np.ravel(halves - 0.7 * halves.mean(axis=(1, 2), keepdims=True))


def band_ratio_texture(cells: CellMaps) -> Vector:
    """The logarithms of the two band ratios' Gabor energies."""
    ratios = cells.means[1:]
    energies = gabor_energies(ratios - ratios.mean(axis=(1, 2), keepdims=True))
    return np.ravel(np.log(energies + 0.02))


def _zones(maps: Maps) -> Maps:
    means: Maps = _ZONE_MEANS @ maps @ _ZONE_MEANS.T
    return means
