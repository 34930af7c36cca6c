"""Decide what a query and one stored image have in common: the same picture, the same thing, or neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.search.objects import geometry
from lookalike.search.objects.geometry import Fit, Homography
from lookalike.search.objects.surface import Surface, compare
from lookalike.search.objects.view import Keypoints, View
from lookalike_indexer.features.local.record import Record

Kind = Literal["copy", "object", "similar"]

# Similarities. An object has at least the first and a copy the second; nothing unverified reaches either.
OBJECT, COPY = 0.6, 0.8
LIKELY = 0.3  # an unverified match with this much is more often right than a look-alike is

MIN_EVIDENCE = 2.5  # keypoints that are worth a look at the surface
MIRROR = np.diag([-1.0, 1.0, 1.0])
SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])  # clockwise from the top left


class Measures(NamedTuple):
    evidence: float
    agreement: float
    middle: float
    precision: float
    color_error: float
    color_cast: float
    tiles: float
    spread: float
    block: float
    flat: bool
    of_candidate: float
    of_query: float


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    similarity: float
    homography: Homography
    shapes: tuple[Sequence[int], Sequence[int]]  # the candidate's height and width, and the query's
    measures: Measures

    @property
    def verified(self) -> bool:
        return self.kind != "similar"

    def outlines(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Four corners in the candidate and the same four in the query, in fractions of each."""
        candidate, query = (_extent(shape) for shape in self.shapes)
        corners = _common_corners(self.homography, candidate, query)
        return (corners / candidate + 0.5).clip(0, 1), (_moved(corners, self.homography) / query + 0.5).clip(0, 1)

    def explained(self) -> dict[str, Any]:
        measures = self.measures
        return {
            "keypoints": round(measures.evidence, 1),
            "agreement": round(measures.agreement, 3),
            "color_error": round(measures.color_error, 3),
        }


def judge(view: View, record: Record, *, mirrored: bool = False) -> Verdict | None:
    """By their keypoints. None if too few of them agree on a placement."""
    keypoints: Keypoints | None = view.mirrored if mirrored else view.keypoints
    if keypoints is None:
        return None
    frames = record.frames()
    fit = geometry.fit(frames, np.ascontiguousarray(record.keypoints["code"]), keypoints.frames, keypoints.codes)
    if fit.evidence < MIN_EVIDENCE:
        return None
    flat = geometry.as_edit(fit)
    homography = fit.homography if flat is None else flat
    return _judged(view, record, MIRROR @ homography if mirrored else homography, fit, flat is not None)


def _judged(view: View, record: Record, homography: Homography, fit: Fit, flat: bool) -> Verdict | None:
    shapes = (record.height, record.width), view.pixels.shape[:2]
    zoom = float(np.exp(np.log(fit.inliers[:, geometry.ZOOM]).mean()))
    surface = compare(record.thumbnail(), shapes[0], view.halvings, homography, zoom)
    if surface is None:
        return None
    candidate, query = (_extent(shape) for shape in shapes)
    area = surface.overlap * candidate.prod()
    hull = cv2.contourArea(cv2.convexHull(np.ascontiguousarray(fit.inliers[:, :2])))
    thing = cv2.contourArea(cv2.convexHull(surface.centres[:2].T.astype(np.float32, order="C")))
    measures = Measures(
        fit.evidence, surface.agreement(), surface.agreement(surface.middle()), surface.precision,
        surface.color_error, surface.color_cast, float(surface.weights.sum()), hull / (thing + 1e-6),
        _block_agreement(view, surface, homography), flat, surface.overlap,
        min(1.0, area * zoom**2 / query.prod()),
    )  # fmt: skip
    return Verdict(*_decide(measures), homography, shapes, measures)


def _decide(m: Measures) -> tuple[Kind, float]:
    strength = m.evidence * (m.agreement + 0.1) * np.exp(-3 * m.color_error)
    return "similar", strength


def _block_agreement(view: View, surface: Surface, homography: Homography) -> float:
    """How well the main picture on a page agrees, where the query is such a page and the overlap holds it."""
    left, top, right, bottom = view.margins.block
    x, y = (_moved(surface.centres[:2].T, homography) / _extent(view.pixels.shape[:2]) + 0.5).T
    inside = (abs(2 * x - left - right) < 0.8 * (right - left)) & (abs(2 * y - top - bottom) < 0.8 * (bottom - top))
    return surface.agreement(inside) if surface.weights @ inside >= 4 else 1.0


def _extent(shape: Sequence[int]) -> NDArray[np.float64]:
    """A picture's width and height, in longest sides."""
    return np.array([shape[1], shape[0]]) / max(shape)


def _moved(points: NDArray[np.float64], homography: Homography) -> NDArray[np.float64]:
    moved = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(moved[:, :2] / np.maximum(moved[:, 2:], 1e-3))


def _common_corners(
    homography: Homography, candidate: NDArray[np.float64], query: NDArray[np.float64]
) -> NDArray[np.float64]:
    """In the candidate: four corners of the part that both pictures show."""
    polygon = SQUARE * candidate
    for axis, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):  # cut off what lies beyond each edge of the query
        line = homography[2] * query[axis] / 2 - sign * homography[axis]
        depths, kept = polygon @ line[:2] + line[2], []
        for index in range(len(polygon)):
            before, here = depths[index - 1], depths[index]
            if (before < 0) != (here < 0):
                kept.append(polygon[index] + (polygon[index - 1] - polygon[index]) * here / (here - before))
            if here >= 0:
                kept.append(polygon[index])
        polygon = np.array(kept).reshape(-1, 2)
    if len(polygon) < 4:
        return np.resize(polygon, (4, 2)) if len(polygon) else SQUARE * candidate
    fours = polygon[list(combinations(range(len(polygon)), 4))]
    first, second = fours[:, 2] - fours[:, 0], fours[:, 3] - fours[:, 1]
    largest = fours[np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]).argmax()]
    return np.roll(largest, -largest.sum(axis=1).argmin(), axis=0)
