"""Decide whether a candidate, once laid over the query, is really the same picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lookalike.search.copies.alignment import Placement, QueryIntegral, refine, resample_query
from lookalike.search.copies.geometry import Pose, corners_of, pose_of, snap_to
from lookalike.search.copies.margins import Box, Margins
from lookalike.search.copies.tiles import SLOPE_CLASHES, Tiles, compare_tiles
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.fingerprint import reduced

COARSE, FINE = 48, 112  # cells across the overlap, for lining up and for comparing
MIN_COARSE_CORRELATION = 0.35
SNAP = 0.03  # an edge-to-edge placement is preferred to one that correlates only this much better

# Of the candidate and of the query, in cells: either may be the softer picture.
BLURS = ((0.7, 0.7), (1.1, 0.7), (1.7, 0.7), (0.7, 1.2))

MIN_SHARE = 0.55  # of the tiles must agree; the rest may lie under captions and stickers
MIN_BLOCK_SHARE = 0.35  # of those in a page's main picture
MIN_TILES = 8
MIN_OVERLAP = 0.5  # of the smaller picture
MAX_SKEW = 0.03  # an edit keeps right angles, and a change of viewpoint does not
MAX_STRETCH = 0.02  # of a part of a drawing


@dataclass(frozen=True)
class CopyVerdict:
    """Whether one candidate is a copy, by its preview's pixels, and where it lies in the query."""

    placement: Placement
    agreement: float  # 0..1
    is_copy: bool | None  # None without a preview
    overlap: tuple[float, float] = (1.0, 1.0)  # the share of the candidate, and of the query, that is common
    degrees: float = 0.0

    def explained(self) -> dict[str, Any]:
        if not self.is_copy:
            return {"agreement": round(self.agreement, 3)}
        corners = corners_of(np.linalg.inv(self.placement)).clip(-0.5, 0.5) + 0.5
        region = np.concatenate([corners.min(axis=1), np.ptp(corners, axis=1)]).round(3).tolist()
        return {
            "agreement": round(self.agreement, 3),
            "mirrored": bool(np.linalg.det(self.placement) < 0),
            "rotation": round(self.degrees) % 360,
            "region": dict(zip(("x", "y", "width", "height"), region, strict=True)),
        }


def judge(query: QueryIntegral, margins: Margins, preview: Matrix, start: Placement) -> CopyVerdict:
    """Refine a first placement against the candidate's preview, and decide whether it is a copy."""
    rough, correlation = refine(query, grid_for(query, preview, start, COARSE), start, 8)
    if correlation < MIN_COARSE_CORRELATION:
        return CopyVerdict(start, 0.0, False)
    grid = grid_for(query, preview, rough, FINE)
    placement, edge_to_edge = _final_placement(query, margins, grid, (start, rough))
    resampled = resample_query(query, placement, grid)

    of_candidate = float(np.isfinite(resampled).mean())
    overlap = of_candidate, min(1.0, of_candidate * abs(float(np.linalg.det(placement))) / query.area)
    pose = pose_of(placement[:2, :2] * query.size[:, None] / preview.shape[::-1])
    plausible = max(overlap) >= MIN_OVERLAP and (edge_to_edge or pose.skew <= MAX_SKEW)

    agreement = 0.0
    for blurs in BLURS:
        tiles = compare_tiles(grid, resampled, blurs, any_tone=edge_to_edge)
        agreement = max(agreement, tiles.share())
        if not plausible or agreement < MIN_SHARE / 2:
            break
        # Only a placement that was free to move can have found a chance agreement.
        convincing = edge_to_edge or beyond_chance(tiles, pose, max(overlap))
        if convincing and agrees(tiles) and block_agrees(tiles, placement, margins.block):
            return CopyVerdict(placement, agreement * median_correlation(tiles), True, overlap, pose.degrees)
    return CopyVerdict(placement, agreement, False)


def _final_placement(
    query: QueryIntegral, margins: Margins, grid: Matrix, starts: tuple[Placement, ...]
) -> tuple[Placement, bool]:
    """The final placement, and whether the candidate lies edge to edge with the query or its framed part."""

    def correlation_at(placement: Placement) -> float:
        return refine(query, grid, placement, 1)[1]

    # Fine patterns, such as lines of text, can lead a coarse grid astray from a start that was right.
    placement, correlation = refine(query, grid, max(starts, key=correlation_at), 4)
    for box in margins.boxes:
        snapped, distance = snap_to(placement, box)
        if distance < 0.008:
            return placement, True
        if distance < 0.05 and correlation_at(snapped) > correlation - SNAP:
            return snapped, True
    return placement, False


def agrees(tiles: Tiles) -> bool:
    """Whether enough tiles agree, and few smooth ones clash."""
    count = tiles.agreeing.sum()
    if tiles.share() < MIN_SHARE or count < max(MIN_TILES, 0.2 * tiles.not_flat.any(axis=0).sum()):
        return False
    # An overlay is flat or has edges. Where smooth parts clash, two pictures only share their lettering.
    clashes = (tiles.smooth & (tiles.correlation < SLOPE_CLASHES)).sum()
    return bool(clashes <= max(0.04 * len(tiles.smooth), (tiles.smooth & tiles.agreeing).sum() / 2))


def beyond_chance(tiles: Tiles, pose: Pose, overlap: float) -> bool:
    """Whether a placement that is not edge to edge agrees too well to be a look-alike or a second shot."""
    share = tiles.share()
    # A few shapes on a plain ground can be stretched to fit other shapes.
    if tiles.agreeing.mean() < 0.5 and (pose.stretch > MAX_STRETCH or share < 0.8):
        return False
    # A crop lies level and wholly inside its original, as a second shot of the scene hardly ever does.
    if pose.is_level and overlap > 0.975 and share > 0.72:
        return True
    # A second shot agrees roughly in most places; an overlay leaves the rest exactly as it was.
    return bool(1 - median_correlation(tiles) <= np.interp(share, (0.9, 0.95, 1), (0.007, 0.018, 0.06)))


def median_correlation(tiles: Tiles) -> float:
    """The median correlation of the agreeing tiles: of those with detail, if there are enough."""
    informative = tiles.agreeing & tiles.detailed
    correlations = tiles.correlation[informative if informative.sum() >= MIN_TILES else tiles.agreeing]
    return float(np.median(correlations)) if correlations.size else 0.0


def block_agrees(tiles: Tiles, placement: Placement, block: Box) -> bool:
    """Whether a page's main picture agrees. The same page or frame around another picture is no copy."""
    inside = np.abs((np.linalg.inv(block.placement) @ placement @ tiles.centres)[:2]).max(axis=0) < 0.45
    too_plain = (inside & tiles.not_flat).sum(axis=1).min() < MIN_TILES
    return bool(too_plain or tiles.share(inside) >= MIN_BLOCK_SHARE)


def grid_for(query: QueryIntegral, preview: Matrix, placement: Placement, cells: int) -> Matrix:
    """The preview with about so many cells across the overlap, but no finer than either picture."""
    size = np.array(preview.shape[::-1])
    wanted = size * cells / np.sqrt(size.prod() / max(1, abs(np.linalg.det(placement))))
    in_query = np.linalg.norm(placement[:2, :2] * query.size[:, None], axis=0)
    width, height = np.min([wanted, size, in_query], axis=0).round().clip(2).astype(int)
    return reduced(preview, height, width)
