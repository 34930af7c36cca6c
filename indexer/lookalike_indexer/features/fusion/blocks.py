"""The blocks that `fusion` joins. Each is a vector of one picture."""

from collections.abc import Mapping

import numpy as np

from lookalike_indexer.arrays import Vector
from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.fusion.cells import GRID, Cells, Maps, measure_cells
from lookalike_indexer.features.fusion.fisher import Vocabulary
from lookalike_indexer.features.fusion.patches import edge_patches, orientations, surface_patches
from lookalike_indexer.features.texture.gabor import gabor_energies
from lookalike_indexer.features.two_phase import region_features

PATCHES = {"edges": edge_patches, "surfaces": surface_patches}
ZONES = 4  # of the layout, a side

_ZONE_MEANS = np.repeat(np.eye(ZONES, dtype=np.float32), GRID // ZONES, axis=1) * (ZONES / GRID)


def describe_blocks(sample: DecodedImage, vocabularies: Mapping[str, Vocabulary]) -> dict[str, Vector]:
    cells = measure_cells(sample.square)
    return {
        **{name: vocabularies[name].encode(patches(cells)) for name, patches in PATCHES.items()},
        "layout": layout(cells),
        "band_ratios": band_ratio_texture(cells),
        "regions": sample.derived(region_features),
    }


def layout(cells: Cells) -> Vector:
    """Where the colours and edges lie, in 4 x 4 zones folded about the midline."""
    colors = _zones(cells.means)
    edges = 4 * np.sqrt(_zones(orientations(cells.coarse_edges)))
    folded_colors = colors + colors[:, :, ::-1]
    folded_edges = edges + edges[[0, 3, 2, 1], :, ::-1]  # a mirror swaps the diagonals
    halves = np.concatenate([folded_colors, folded_edges / 2])[:, :, : ZONES // 2]
    # The other blocks already say what the picture holds overall.
    return np.ravel(halves - 0.7 * halves.mean(axis=(1, 2), keepdims=True))


def band_ratio_texture(cells: Cells) -> Vector:
    """The logarithms of the two band ratios' Gabor energies."""
    ratios = cells.means[1:]
    energies = gabor_energies(ratios - ratios.mean(axis=(1, 2), keepdims=True))
    return np.ravel(np.log(energies + 0.02))


def _zones(maps: Maps) -> Maps:
    means: Maps = _ZONE_MEANS @ maps @ _ZONE_MEANS.T
    return means
