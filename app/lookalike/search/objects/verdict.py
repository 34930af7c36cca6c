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
from lookalike.search.objects.geometry import Homography, HomographyFit, moved, zoom_at
from lookalike.search.objects.outline import SQUARE, extent_of, shared_corners
from lookalike.search.objects.query_features import Keypoints, QueryFeatures
from lookalike.search.objects.surface import SurfaceComparison, compare_surfaces
from lookalike_indexer.features.local.record import Record
from lookalike_types.replies import MatchKind

# The least similarity of an object and of a copy. Nothing unverified reaches either.
OBJECT, COPY = 0.6, 0.8

MIN_EVIDENCE = 3.5  # of keypoints, for the surface to be looked at
# The fewer the keypoints, the more of the surface's middle must agree.
EVIDENCE, MIDDLE_NEEDED = (4, 5, 8, 12, 20, 35), (1.0, 0.8, 0.62, 0.49, 0.43, 0.38)
SLIVER_EVIDENCE = 15  # needed where neither picture lies mostly within the other
MIN_TILES = 15
MIN_AGREEMENT = 0.32
MIN_COPY_AGREEMENT = 0.5  # of the middle. What a copy keeps agrees so exactly that a frame would count double
MIN_BLOCK_SHARE = 0.6  # of the whole surface's agreement, that a page's main picture must have
PRECISE = 0.78  # tiles that agree less exactly than this show a like shape, more than the same print
MAX_HUE_ERROR = 0.18  # of an object: with more, it is another of the family
WHOLE_AGREEMENT = 0.65  # of pictures laid edge to edge with no keypoints
EDGE_TOLERANCE = 0.1  # of a side


@dataclass(frozen=True)
class ObjectVerdict:
    kind: MatchKind
    similarity: float
    placement: Homography  # between fractions of each side, measured from the centre
    evidence: float = 0.0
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
        return bool(np.abs(moved(SQUARE, self.placement) - SQUARE).max() < EDGE_TOLERANCE)

    def outdoes(self, other: "ObjectVerdict") -> bool:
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


def by_keypoints(query: QueryFeatures, keypoints: Keypoints, record: Record) -> ObjectVerdict | None:
    """Judge one image. None if too few keypoints agree, or if it is a mirror image and no copy."""
    fit = geometry.fit(record.frames(), record.codes(), keypoints.frames, keypoints.codes)
    if fit.evidence < MIN_EVIDENCE:
        return None
    fit = fit.then(keypoints.to_query)
    edit, mirrored = geometry.as_edit(fit), keypoints is query.mirrored
    if mirrored and edit is None:
        return None
    homography = fit.homography if edit is None else edit
    zoom = zoom_at(fit.inliers, geometry.X, homography)
    surface = compare_surfaces(query, record.thumbnail(), record.shape, homography, zoom)
    if surface is None:
        return None
    placement = _stretch(query.shape, -1) @ homography @ _stretch(record.shape, 1)
    kind: MatchKind = "object" if edit is None else "copy"
    if not _proven(query, fit, surface, homography, kind) or _is_sliver(fit, surface, placement):
        kind = "similar"
    if kind == "copy":
        return ObjectVerdict(
            kind, _copy_similarity(surface, placement), placement, fit.evidence, surface, zoom
        )
    strength = _strength(fit, surface)
    similarity = OBJECT + (COPY - OBJECT) * strength if kind == "object" else OBJECT * strength
    return None if mirrored else ObjectVerdict(kind, similarity, placement, fit.evidence, surface, zoom)


def on_second_look(query: QueryFeatures, record: Record, first: ObjectVerdict) -> ObjectVerdict:
    """Judge again with the first placement's perspective undone.

    A true match then gains keypoints and a chance one does not. Products of one family, whose catalogue
    pictures were taken from different sides, are also compared on equal terms.
    """
    homography = _stretch(query.shape, 1) @ first.placement @ _stretch(record.shape, -1)
    second = by_keypoints(query, query.rectified(homography, first.zoom, record.shape), record)
    return second if second and second.similarity > first.similarity else first


def edge_to_edge(
    query: QueryFeatures, record: Record, turn: Placement, *, negative: bool = False
) -> ObjectVerdict | None:
    """A copy of the whole picture, if it is one. It needs no keypoints, so blur does no harm."""
    homography = _stretch(query.shape, 1) @ turn @ _stretch(record.shape, -1)
    thumbnail = 255 - record.thumbnail() if negative else record.thumbnail()
    zoom = float(np.sqrt(abs(np.linalg.det(homography))))
    surface = compare_surfaces(query, thumbnail, record.shape, homography, zoom)
    if surface is None or surface.median_correlation < PRECISE or surface.weights.sum() < MIN_TILES:
        return None
    agreements = surface.agreement(), surface.middle_agreement, _block_agreement(query, surface, homography)
    if min(agreements) < WHOLE_AGREEMENT:
        return None
    return ObjectVerdict("copy", _copy_similarity(surface, turn), turn, 0.0, surface)


def _proven(
    query: QueryFeatures,
    fit: HomographyFit,
    surface: SurfaceComparison,
    homography: Homography,
    claim: MatchKind,
) -> bool:
    """Whether the surface bears out the claim that the keypoints make."""
    caution = np.interp(fit.evidence, (25, 40), (0.8, 0.3))
    middle = surface.middle_agreement - caution * max(0.0, PRECISE - surface.median_correlation)
    return not (
        middle < np.interp(fit.evidence, EVIDENCE, MIDDLE_NEEDED)
        or surface.weights.sum() < MIN_TILES
        or surface.agreement() < MIN_AGREEMENT
        or (middle < MIN_COPY_AGREEMENT if claim == "copy" else surface.hue_error > MAX_HUE_ERROR)
        or _block_agreement(query, surface, homography) < min(MIN_BLOCK_SHARE * surface.agreement(), 0.45)
    )


def _is_sliver(fit: HomographyFit, surface: SurfaceComparison, placement: Placement) -> bool:
    """A corner of one picture easily fits a corner of another, as two frames do."""
    return fit.evidence < SLIVER_EVIDENCE and max(surface.overlap, _of_query(surface, placement)) < 0.45


def _of_query(surface: SurfaceComparison, placement: Placement) -> float:
    """The overlap as a share of the query."""
    return min(1.0, surface.overlap * abs(float(np.linalg.det(placement))))


def _strength(fit: HomographyFit, surface: SurfaceComparison) -> float:
    """How strong a match is, under 1. Like products share keypoints, so surface and colour count too."""
    agreement = (surface.agreement() + 1.5 * surface.middle_agreement) * min(1, surface.weights.sum() / 60)
    colors = 5 * surface.hue_error + 2 * surface.color_error + 0.3 * surface.color_cast
    return float(min(max(1.3 * np.log(fit.evidence) + agreement - colors, 0), 9.9) / 10)


def _copy_similarity(surface: SurfaceComparison, placement: Placement) -> float:
    """A copy's similarity. One that holds all of the query comes before one that holds only a part."""
    of_query = _of_query(surface, placement)
    fidelity = (
        surface.agreement() * surface.median_correlation * np.exp(-surface.color_error - surface.color_cast)
    )
    return float(COPY + (1 - COPY) * fidelity * np.sqrt(of_query) * (0.9 + 0.1 * surface.overlap))


def _block_agreement(query: QueryFeatures, surface: SurfaceComparison, homography: Homography) -> float:
    """How well the main picture of a page agrees. The same page around another picture is no match."""
    centres = moved(surface.centres[:2].T, homography) / extent_of(query.shape)
    within = np.abs(moved(centres, np.linalg.inv(query.margins.block.placement))).max(axis=1) < 0.4
    return surface.agreement(within) if surface.weights @ within >= 4 else 1.0


def _stretch(shape: tuple[int, int], power: int) -> Homography:
    """From fractions of each side to longest sides or, with a `power` of -1, back."""
    across, down = extent_of(shape)
    return np.array([[across**power, 0, 0], [0, down**power, 0], [0, 0, 1]])
