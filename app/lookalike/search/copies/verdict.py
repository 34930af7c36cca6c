"""Decide whether a candidate, once laid over the query, is really the same picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lookalike.search.copies.alignment import Canvas, Placement, refined, seen_through
from lookalike.search.copies.margins import Box, Margins
from lookalike.search.copies.tiles import SLOPE_CLASHES, Tiles, compared
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.fingerprint import reduced

COARSE, FINE = 48, 112  # cells across the overlap, for lining up and for comparing
WORTH_COMPARING = 0.4  # the fit on the coarse grid

# Of the candidate and of the query, in cells: either may be the softer picture.
BLURS = ((0.7, 0.7), (1.1, 0.7), (1.7, 0.7), (0.7, 1.2))

MIN_SHARE = 0.55  # of the tiles must agree; the rest may lie under captions and stickers
MIN_BLOCK_SHARE = 0.35  # of those in a page's main picture
MIN_TILES = 8
MIN_OVERLAP = 0.5  # of the smaller picture
MAX_SKEW = 0.03  # an edit keeps right angles, and a change of viewpoint does not
FLUSH = 0.008  # of a side: edges this close coincide


@dataclass(frozen=True)
class Match:
    placement: Placement
    agreement: float  # 0..1
    is_copy: bool | None  # None without a preview
    overlap: tuple[float, float] = (0.0, 0.0)  # the share of the candidate, and of the query, that is common
    degrees: float = 0.0  # that the query is turned anticlockwise, after any mirroring

    def explained(self) -> dict[str, Any]:
        if not self.is_copy:
            return {"agreement": round(self.agreement, 3)}
        corners = corners_of(np.linalg.inv(self.placement)).clip(-0.5, 0.5) + 0.5
        (x, y), (width, height) = (
            corners.min(axis=1).round(3).tolist(),
            np.ptp(corners, axis=1).round(3).tolist(),
        )
        return {
            "agreement": round(self.agreement, 3),
            "mirrored": bool(np.linalg.det(self.placement) < 0),
            "rotation": round(self.degrees) % 360,
            "region": {"x": x, "y": y, "width": width, "height": height},
        }


def judged(canvas: Canvas, margins: Margins, preview: Matrix, placement: Placement) -> Match:
    placement, fit = refined(canvas, grid_for(canvas, preview, placement, COARSE), placement, 8)
    if fit < WORTH_COMPARING:
        return Match(placement, 0.0, False)
    grid = grid_for(canvas, preview, placement, FINE)
    placement, _ = refined(canvas, grid, placement, 4)
    seen = seen_through(canvas, placement, grid)

    of_candidate = float(np.isfinite(seen).mean())
    overlap = of_candidate, min(1.0, of_candidate * abs(np.linalg.det(placement)) / canvas.area)
    in_pixels = placement[:2, :2] * canvas.size[:, None] / preview.shape[::-1]
    flush = any(is_flush(placement, box) for box in margins.boxes)
    plausible = max(overlap) >= MIN_OVERLAP and (flush or skew(in_pixels) <= MAX_SKEW)

    agreement = 0.0
    for blurs in BLURS:
        tiles = compared(grid, seen, blurs)
        agreement = max(agreement, tiles.share())
        if not plausible or agreement < MIN_SHARE / 2:
            break
        if agrees(tiles, flush) and block_agrees(tiles, placement, margins.block):
            degrees = float(np.degrees(np.arctan2(*in_pixels[:, 1])))
            return Match(placement, agreement * precision(tiles), True, overlap, degrees)
    return Match(placement, agreement, False)


def agrees(tiles: Tiles, flush: bool) -> bool:
    share, count = tiles.share(), tiles.agreeing.sum()
    if share < MIN_SHARE or count < max(MIN_TILES, 0.2 * tiles.marked.any(axis=0).sum()):
        return False
    # An overlay is flat or has edges. Where smooth parts clash, two pictures only share their lettering.
    clashes = (tiles.smooth & (tiles.correlation < SLOPE_CLASHES)).sum()
    if clashes > max(0.04 * len(tiles.smooth), (tiles.smooth & tiles.agreeing).sum() / 2):
        return False
    # A second shot of a scene agrees roughly in most places; an overlay leaves the rest exactly as it was.
    # A camera that moved never leaves the edges flush, so flush pictures may be as rough as noise is.
    tolerance = 0.005 + 0.03 * (max(0.0, share - 0.7) / 0.3) ** 2
    return flush or 1 - precision(tiles) <= tolerance


def precision(tiles: Tiles) -> float:
    """How exactly the agreeing tiles agree."""
    telling = tiles.agreeing & tiles.detailed
    return float(np.median(tiles.correlation[telling if telling.sum() >= MIN_TILES else tiles.agreeing]))


def block_agrees(tiles: Tiles, placement: Placement, block: Box) -> bool:
    """The same page or frame around another picture is no copy."""
    inside = np.abs((np.linalg.inv(block.placement) @ placement @ tiles.centres)[:2]).max(axis=0) < 0.45
    return bool(
        (inside & tiles.marked).sum(axis=1).min() < MIN_TILES or tiles.share(inside) >= MIN_BLOCK_SHARE
    )


def grid_for(canvas: Canvas, preview: Matrix, placement: Placement, cells: int) -> Matrix:
    """The preview with about so many cells across the overlap, but no finer than either picture."""
    size = np.array(preview.shape[::-1])
    wanted = size * cells / np.sqrt(size.prod() / max(1, abs(np.linalg.det(placement))))
    in_query = np.linalg.norm(placement[:2, :2] * canvas.size[:, None], axis=0)
    width, height = np.min([wanted, size, in_query], axis=0).round().clip(2).astype(int)
    return reduced(preview, height, width)


def corners_of(placement: Placement) -> Placement:
    return placement[:2] @ np.array([[-0.5, 0.5, 0.5, -0.5], [-0.5, -0.5, 0.5, 0.5], [1, 1, 1, 1]])


def is_flush(placement: Placement, box: Box) -> bool:
    """Whether the candidate's corners fall on the box's, in any order."""
    return bool(np.abs(np.abs(corners_of(np.linalg.inv(box.placement) @ placement)) - 0.5).max() < FLUSH)


def skew(matrix: Placement) -> float:
    """Zero for a rotation with a stretch along the axes before it or after it."""
    pairs = (matrix, matrix.T)
    return min(float(abs(u @ v) / (np.linalg.norm(u) * np.linalg.norm(v) + 1e-12)) for u, v in pairs)
