"""Small overlapping patches of cells, each described by a short vector: (values, rows, columns)."""

import numpy as np

from lookalike_indexer.features.fusion.cells import Cells, Maps
from lookalike_indexer.features.normalise import signed_root

FAINT_EDGE = 0.2  # a cell's summed gradient below which contrast is no longer normalised away
FAINT_ENERGY = 0.008  # keeps the logarithm of a flat cell finite


def edge_patches(cells: Cells) -> Maps:
    """Shape, blind to colour and nearly to contrast: 3 x 3 cells by 8 directions, rooted as in RootSIFT."""
    strength = _windows(cells.fine_edges.sum(axis=0, keepdims=True), 3).sum(axis=0)
    patches = _windows(np.sqrt(cells.fine_edges), 3)
    patches *= 1 / np.sqrt(strength + 9 * FAINT_EDGE)
    return patches


def surface_patches(cells: Cells) -> Maps:
    """Material: the mean and the grain of each plane in 2 x 2 cells, and their edge energies."""
    colors = _windows(signed_root(np.concatenate([cells.means, cells.deviations])), 2)
    energies = _block_means(
        np.concatenate([orientations(cells.fine_edges), orientations(cells.coarse_edges)])
    )
    return np.concatenate([colors, 0.15 * np.log(energies + FAINT_ENERGY)])


def orientations(edges: Maps) -> Maps:
    """Opposite directions summed."""
    return edges[:4] + edges[4:]


def _windows(maps: Maps, side: int) -> Maps:
    """The channels of every `side` x `side` cells, stacked."""
    count = maps.shape[1] - side + 1
    return np.concatenate([maps[:, y : y + count, x : x + count] for y in range(side) for x in range(side)])


def _block_means(maps: Maps) -> Maps:
    rows = maps[:, 1:] + maps[:, :-1]
    return np.divide(rows[:, :, 1:] + rows[:, :, :-1], 4, dtype=np.float32)
