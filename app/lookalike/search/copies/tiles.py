"""Compare two aligned pictures tile by tile, by their gradients, so that tone and colour do not matter."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Vector

TILES = 14  # across the overlap
WIDE_BLUR = 1.8  # cells: tiles without detail are compared after this much more blur

# Gradients, in grey levels a cell.
DETAILED = 1.5  # a tile whose gradient varies by this much has detail
SLOPED = 0.25  # a tile with less is flat, and says nothing

# The correlation at which two tiles agree. Smooth ones resemble each other easily, so they need more.
DETAIL_AGREES, SLOPE_AGREES, SLOPE_CLASHES = 0.7, 0.93, 0.5

Mask = NDArray[np.bool_]


class Tiles(NamedTuple):
    """One value for each tile of the overlap."""

    centres: NDArray[np.float64]  # (3, count): x, y and 1 in the candidate, as a placement takes them
    not_flat: Mask  # (2, count): in the candidate and in the query
    detailed: Mask  # in both
    smooth: Mask  # in both, though not flat
    correlation: Vector
    agreeing: Mask

    def share(self, among: Mask | bool = True) -> float:
        """How much of the plainer picture's content the other repeats."""
        return float((self.agreeing & among).sum() / max(1, (self.not_flat & among).sum(axis=1).min()))


class Moments(NamedTuple):
    """Means over each tile; the last two axes are (across or down, tile)."""

    slopes: NDArray[np.float32]  # of the candidate and of the query
    energies: NDArray[np.float32]  # likewise
    products: Matrix


def compare_tiles(
    candidate: Matrix, resampled: Matrix, blurs: tuple[float, float], *, any_tone: bool
) -> Tiles:
    """Compare the candidate with `resampled`, the query on its grid, which is NaN outside the overlap.

    Each gets its own blur. `any_tone` lets a tone curve make some smooth tiles steeper than others.
    """
    overlap = np.isfinite(resampled).astype(np.float32)
    side = max(4, np.sqrt(overlap.sum()) / TILES)
    rows, columns = (max(1, round(length / side)) for length in resampled.shape)
    inner = cv2.erode(overlap, np.ones((3, 3), np.uint8))
    filled = cv2.resize(inner, (columns, rows), interpolation=cv2.INTER_AREA)
    kept = filled > 0.5

    def mean(plane: Matrix) -> Vector:
        return np.asarray(
            cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)[kept] / filled[kept]
        )

    def gradients(plane: Matrix, blur: float) -> list[Matrix]:
        weight = cv2.GaussianBlur(overlap, (0, 0), blur) + np.float32(1e-6)
        soft = cv2.GaussianBlur(np.where(overlap, plane, 0), (0, 0), blur) / weight
        return [np.asarray(cv2.Sobel(soft, -1, dx, 1 - dx, scale=1 / 8) * inner) for dx in (1, 0)]

    def moments(more_blur: float) -> Moments:
        pair = [
            gradients(plane, np.hypot(blur, more_blur))
            for plane, blur in zip((candidate, resampled), blurs, strict=True)
        ]
        return Moments(
            np.array([[mean(slope) for slope in picture] for picture in pair]),
            np.array([[mean(slope * slope) for slope in picture] for picture in pair]),
            np.array([mean(first * second) for first, second in zip(*pair, strict=True)]),
        )

    down, across = np.nonzero(kept)
    centres = np.array([(across + 0.5) / columns - 0.5, (down + 0.5) / rows - 0.5, np.ones(len(down))])
    return _classify_tiles(centres, moments(0), moments(WIDE_BLUR), any_tone)


def _classify_tiles(centres: NDArray[np.float64], fine: Moments, wide: Moments, any_tone: bool) -> Tiles:
    """Decide which tiles have detail, which are smooth, and which of them agree."""
    polarity = 1 if np.sign(fine.products).sum() >= 0 else -1  # a negative is a copy too
    has_detail = (fine.energies - fine.slopes**2).sum(axis=1) > DETAILED**2
    detailed = has_detail.all(axis=0)
    strengths = np.sqrt(wide.energies.sum(axis=1) + 1e-6)
    not_flat = has_detail | (strengths > SLOPED)
    both = not_flat.all(axis=0)

    # Each axis must agree by itself, or the lines of any two pages of text would.
    totals = fine.energies.sum(axis=1, keepdims=True) + 1e-6
    shared = 2 * polarity * fine.products / np.sqrt(totals.prod(axis=0))
    of_detail = ((shared + 0.02) / ((fine.energies / totals).sum(axis=0) + 0.02)).min(axis=0)

    of_slope = polarity * wide.products.sum(axis=0) / strengths.prod(axis=0)
    gains = np.log(strengths[0] / strengths[1])
    as_steep = any_tone | (np.abs(gains - (np.median(gains[both]) if both.any() else 0)) < 0.5)

    agreeing = both & np.where(detailed, of_detail > DETAIL_AGREES, (of_slope > SLOPE_AGREES) & as_steep)
    smooth = both & ~has_detail.any(axis=0)
    return Tiles(centres, not_flat, detailed, smooth, np.where(detailed, of_detail, of_slope), agreeing)
