"""Decide what a query and one stored image have in common: the same picture, the same thing, or neither.

Keypoints only say where the one lies over the other. Two pictures that share a logo, lettering or a frame
have many that agree, so the verdict rests on the surface between them, and most on its middle.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lookalike.search.copies.alignment import Placement
from lookalike.search.method import Match
from lookalike.search.objects import geometry
from lookalike.search.objects.geometry import Homography, HomographyFit, project, zoom_at
from lookalike.search.objects.outline import SQUARE, extent_of, shared_corners
from lookalike.search.objects.query_features import Keypoints, QueryFeatures
from lookalike.search.objects.surface import SurfaceComparison, compare_surfaces
from lookalike_indexer.features.local.record import Record
from lookalike_types.replies import MatchKind

# The least similarity of an object and of a copy. Nothing unverified reaches either.
MIN_OBJECT_SCORE, MIN_COPY_SCORE = 0.6, 0.8

MIN_EVIDENCE = 3.5  # of keypoints, for the surface to be looked at
# The fewer the keypoints, the more of the surface's middle must agree.
EVIDENCE, MIDDLE_NEEDED = (4, 5, 8, 12, 20, 35), (1.0, 0.8, 0.62, 0.49, 0.43, 0.38)
MIN_CORNER_EVIDENCE = 15  # needed where neither picture lies mostly within the other
MIN_TILES = 15
MIN_AGREEMENT = 0.32
MIN_COPY_AGREEMENT = 0.5  # of the middle. It is high because a shared frame agrees exactly too
MIN_BLOCK_SHARE = 0.6  # of the whole surface's agreement, that a page's main picture must have
MIN_CORRELATION = 0.78  # with a lower median, tiles show a similar shape rather than the same print
MAX_HUE_ERROR = 0.18  # of an object: with more, it is the same design in other colours
MIN_WHOLE_AGREEMENT = 0.65  # of pictures laid edge to edge with no keypoints
EDGE_TOLERANCE = 0.1  # of a side


@dataclass(frozen=True)
class ObjectVerdict:
    """Whether one stored image is a copy, the same object or only similar, and where it lies in the query."""

    kind: MatchKind
    similarity: float
    placement: Homography  # between fractions of each side, measured from the centre
    evidence: float = 0.0  # about the number of keypoints that fit
    surface: SurfaceComparison | None = None
    zoom: float = 1.0  # at the keypoints, each picture's longest side counting as 1

    @property
    def verified(self) -> bool:
        return self.kind != "similar"

    @property
    def agreement(self) -> float:
        return self.surface.agreement() if self.surface else 1.0

    @property
    def is_edge_to_edge(self) -> bool:
        """Whether each corner of the one picture lies on the same corner of the other."""
        return bool(np.abs(project(SQUARE, self.placement) - SQUARE).max() < EDGE_TOLERANCE)

    def dominates(self, other: "ObjectVerdict") -> bool:
        """Whether it is verified, lies at the same place in the query, and has many more keypoints."""
        apart = np.abs(self.placement[:2, 2] - other.placement[:2, 2]).max()
        return bool(self.verified and apart < 0.15 and self.evidence > 1.4 * other.evidence)

    def match(self) -> Match | None:
        return None if self.kind == "similar" else Match(self.kind, *shared_corners(self.placement))

    def explained(self) -> dict[str, Any]:
        return {
            "keypoints": round(self.evidence, 1),
            "agreement": round(self.agreement, 3),
            "color_error": round(self.surface.color_error, 3) if self.surface else 0.0,
            "mirrored": bool(np.linalg.det(self.placement) < 0),
        }


IDENTICAL = ObjectVerdict("copy", 1.0, np.eye(3))


def judge_by_keypoints(query: QueryFeatures, keypoints: Keypoints, record: Record) -> ObjectVerdict | None:
    """Judge one image. None if too few keypoints agree, or if it is a mirror image and no copy."""
    fit = geometry.fit_homography(record.frames(), record.codes(), keypoints.frames, keypoints.codes)
    if fit.evidence < MIN_EVIDENCE:
        return None
    fit = fit.followed_by(keypoints.to_query)
    affine, mirrored = geometry.exact_affine(fit), keypoints is query.mirrored
    if mirrored and affine is None:
        return None
    homography = fit.homography if affine is None else affine
    zoom = zoom_at(fit.inliers, geometry.X, homography)
    surface = compare_surfaces(query, record.thumbnail(), record.shape, homography, zoom)
    if surface is None:
        return None
    placement = _to_longest_sides(query.shape, -1) @ homography @ _to_longest_sides(record.shape, 1)
    kind: MatchKind = "object" if affine is None else "copy"
    if not _is_confirmed(query, fit, surface, homography, kind) or _is_corner_only(fit, surface, placement):
        kind = "similar"
    if kind == "copy":
        similarity = _copy_similarity(surface, placement)
    elif mirrored:
        return None
    elif kind == "object":
        similarity = MIN_OBJECT_SCORE + (MIN_COPY_SCORE - MIN_OBJECT_SCORE) * _strength(fit, surface)
    else:
        similarity = MIN_OBJECT_SCORE * _strength(fit, surface)
    return ObjectVerdict(kind, similarity, placement, fit.evidence, surface, zoom)


def judge_rectified(query: QueryFeatures, record: Record, first: ObjectVerdict) -> ObjectVerdict:
    """Judge again with the first placement's perspective undone.

    A true match then gains keypoints and a chance one does not. Products of one family, whose catalogue
    pictures were taken from different sides, are also compared on equal terms.
    """
    homography = _to_longest_sides(query.shape, 1) @ first.placement @ _to_longest_sides(record.shape, -1)
    second = judge_by_keypoints(query, query.rectified(homography, first.zoom, record.shape), record)
    return second if second and second.similarity > first.similarity else first


def judge_edge_to_edge(
    query: QueryFeatures, record: Record, turn: Placement, *, negative: bool = False
) -> ObjectVerdict | None:
    """Judge an image as a copy of the whole query; None if it is not. Without keypoints, blur is no harm."""
    homography = _to_longest_sides(query.shape, 1) @ turn @ _to_longest_sides(record.shape, -1)
    thumbnail = 255 - record.thumbnail() if negative else record.thumbnail()
    zoom = float(np.sqrt(abs(np.linalg.det(homography))))
    surface = compare_surfaces(query, thumbnail, record.shape, homography, zoom)
    if surface is None or surface.median_correlation < MIN_CORRELATION or surface.weights.sum() < MIN_TILES:
        return None
    agreements = surface.agreement(), surface.middle_agreement, _block_agreement(query, surface, homography)
    if min(agreements) < MIN_WHOLE_AGREEMENT:
        return None
    return ObjectVerdict("copy", _copy_similarity(surface, turn), turn, 0.0, surface)


def _is_confirmed(
    query: QueryFeatures,
    fit: HomographyFit,
    surface: SurfaceComparison,
    homography: Homography,
    kind: MatchKind,
) -> bool:
    """Whether the pixels agree well enough for a copy or an object, whichever the keypoints suggest."""
    caution = np.interp(fit.evidence, (25, 40), (0.8, 0.3))
    middle = surface.middle_agreement - caution * max(0.0, MIN_CORRELATION - surface.median_correlation)
    return not (
        middle < np.interp(fit.evidence, EVIDENCE, MIDDLE_NEEDED)
        or surface.weights.sum() < MIN_TILES
        or surface.agreement() < MIN_AGREEMENT
        or (middle < MIN_COPY_AGREEMENT if kind == "copy" else surface.hue_error > MAX_HUE_ERROR)
        or _block_agreement(query, surface, homography) < min(MIN_BLOCK_SHARE * surface.agreement(), 0.45)
    )


def _is_corner_only(fit: HomographyFit, surface: SurfaceComparison, placement: Placement) -> bool:
    """Whether few keypoints fit, in a small part of both pictures. The corners of any two frames do."""
    return (
        fit.evidence < MIN_CORNER_EVIDENCE and max(surface.overlap, _query_share(surface, placement)) < 0.45
    )


def _query_share(surface: SurfaceComparison, placement: Placement) -> float:
    """The overlap as a share of the query."""
    return min(1.0, surface.overlap * abs(float(np.linalg.det(placement))))


def _strength(fit: HomographyFit, surface: SurfaceComparison) -> float:
    """Rate a match from 0 to under 1. Similar products share keypoints, so surface and colour count too."""
    agreement = (surface.agreement() + 1.5 * surface.middle_agreement) * min(1, surface.weights.sum() / 60)
    colors = 5 * surface.hue_error + 2 * surface.color_error + 0.3 * surface.color_cast
    return float(min(max(1.3 * np.log(fit.evidence) + agreement - colors, 0), 9.9) / 10)


def _copy_similarity(surface: SurfaceComparison, placement: Placement) -> float:
    """A copy's similarity. One that holds all of the query comes before one that holds only a part."""
    colors = np.exp(-surface.color_error - surface.color_cast)
    fidelity = surface.agreement() * surface.median_correlation * colors
    extent = np.sqrt(_query_share(surface, placement)) * (0.9 + 0.1 * surface.overlap)
    return float(MIN_COPY_SCORE + (1 - MIN_COPY_SCORE) * fidelity * extent)


def _block_agreement(query: QueryFeatures, surface: SurfaceComparison, homography: Homography) -> float:
    """Measure the agreement in a page's main picture. The same page around another picture is no match."""
    centres = project(surface.centres[:2].T, homography) / extent_of(query.shape)
    within = np.abs(project(centres, np.linalg.inv(query.margins.block.placement))).max(axis=1) < 0.4
    return surface.agreement(within) if surface.weights @ within >= 4 else 1.0


def _to_longest_sides(shape: tuple[int, int], power: int) -> Homography:
    """The scaling from fractions of each side to longest sides or, with a `power` of -1, back."""
    across, down = extent_of(shape)
    return np.array([[across**power, 0, 0], [0, down**power, 0], [0, 0, 1]])
