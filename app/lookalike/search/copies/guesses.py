"""Guess how an original might lie over the query, and work out the fingerprint that it would then have."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.search.copies.alignment import Placement, to_pixels
from lookalike.search.copies.margins import Box
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.fingerprint import (
    PLANES,
    SIDE,
    WAVES,
    Planes,
    Span,
    edge_planes,
    fingerprints,
    reduced,
)

Slides = Sequence[tuple[float, int]]  # a size, and how many positions to try along an axis

# Sizes are the original's, as multiples of the query's. A fingerprint survives half a step's error.
ZOOMS = (0.5, 0.6, 0.7, 0.83, 1.25, 1.6, 2.0)
FINE_SLIDES: Slides = ((1.0, 1), (1.15, 2), (1.33, 3), (1.55, 4), (1.8, 5))
COARSE_SLIDES: Slides = ((1.05, 1), (1.25, 3), (1.5, 3))
INNER_SLIDES: Slides = ((1.0, 1), (0.86, 2), (0.72, 4), (0.6, 5))  # the indexed picture is the crop
ANGLES = (-45, -33, -21, -10, 10, 21, 33)

# What each of the four turns, then each of their mirror images, does to (x, y).
TURNS = np.array([[[1, 0], [0, 1]], [[0, 1], [-1, 0]], [[-1, 0], [0, -1]], [[0, -1], [1, 0]]])
ORIENTATIONS = np.concatenate([TURNS, TURNS * [-1, 1]])
NEGATIVE = np.repeat(np.array([-1, -1, 1, 1], np.float32), WAVES**2)  # what inverting does to a fingerprint
EVERY_WAY, MIRRORED, TURNED = range(8), [4], [1, 2, 3, 5, 6, 7]


class Guesses(NamedTuple):
    fingerprints: Matrix
    placements: Placement  # (count, 3, 3)


class Guesser:
    def __init__(self, grey: Matrix, boxes: Sequence[Box]) -> None:
        self.aspect = grey.shape[1] / grey.shape[0]
        self.small = reduced(grey, SIDE, SIDE)
        self.planes = edge_planes(self.small)
        self.boxes = boxes
        self.box_planes = [edge_planes(reduced(box.cut_from(grey), SIDE, SIDE)) for box in self.boxes]

    def likely(self) -> Guesses:
        """The picture as it is comes first. Then turned, zoomed about its centre, or upright and cropped."""
        whole = self.uncropped()
        return joined(
            oriented(joined(whole, about_centre(self.planes, ZOOMS, ZOOMS)), EVERY_WAY),
            Guesses(whole.fingerprints * NEGATIVE, whole.placements),
            self.cropped(FINE_SLIDES),
        )

    def unlikely(self) -> Guesses:
        """Larger than the indexed picture, both cropped and turned, or rotated by an odd angle."""
        return joined(
            self.cropped(INNER_SLIDES),
            oriented(self.cropped(FINE_SLIDES), MIRRORED),
            oriented(self.cropped(COARSE_SLIDES), TURNED),
            oriented(joined(*(self.rotated(np.radians(degrees)) for degrees in ANGLES)), EVERY_WAY),
        )

    def uncropped(self) -> Guesses:
        return joined(
            *(
                moved(about_centre(planes, [1.0], [1.0]), box.placement)
                for box, planes in zip(self.boxes, self.box_planes, strict=True)
            )
        )

    def cropped(self, slides: Slides) -> Guesses:
        """The query, without its margins, is any part of the original that holds most of its middle."""
        spans = tuple(
            Span(0.5 + (size - 1) * (step / (count - 1) - 0.5 if count > 1 else 0), size)
            for size, count in slides
            for step in range(count)
        )
        return moved(over(self.box_planes[-1], spans, spans), self.boxes[-1].placement)

    def rotated(self, angle: float) -> Guesses:
        """The canvas was kept, or cut down to hide the corners, or grown to hold them."""
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, -sin / self.aspect, 0], [sin * self.aspect, cos, 0], [0, 0, 1]])
        grid = to_pixels(SIDE, SIDE)
        level = cv2.warpAffine(
            self.small,
            (grid @ turn @ np.linalg.inv(grid))[:2],
            (SIDE, SIDE),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        heights, widths = [1.0, 1.35], [1.0, 1.35]
        # Near 45 degrees a grown canvas is square whatever it holds, so try the usual shapes.
        for aspect in (1.4, 1 / 1.4) if abs(sin) > 0.4 else (self.aspect ** (1 + 2.5 * abs(sin)),):
            heights.append(1 / (aspect * abs(sin) + cos))
            widths.append(heights[-1] * aspect / self.aspect)
        return moved(about_centre(edge_planes(cast(Matrix, level)), heights, widths), turn)


def joined(*parts: Guesses) -> Guesses:
    return Guesses(*map(np.concatenate, zip(*parts, strict=True)))


def moved(guesses: Guesses, placement: Placement) -> Guesses:
    return Guesses(guesses.fingerprints, placement @ guesses.placements)


def over(planes: Planes, rows: tuple[Span, ...], columns: tuple[Span, ...]) -> Guesses:
    """An upright picture over each row span with each column span."""
    placements = np.zeros((len(rows), len(columns), 3, 3))
    placements[..., 0, [2, 0]] = np.subtract(columns, (0.5, 0))
    placements[..., 1, [2, 1]] = np.subtract(rows, (0.5, 0))[:, None]
    placements[..., 2, 2] = 1
    return Guesses(fingerprints(planes, rows, columns), placements.reshape(-1, 3, 3))


def about_centre(planes: Planes, heights: Sequence[float], widths: Sequence[float]) -> Guesses:
    """An upright picture of each height with its own width."""
    every = over(planes, *(tuple(Span(0.5, size) for size in sizes) for sizes in (heights, widths)))
    diagonal = slice(None, None, len(heights) + 1)
    return Guesses(every.fingerprints[diagonal], every.placements[diagonal])


def oriented(guesses: Guesses, ways: Sequence[int]) -> Guesses:
    parts = []
    for way in ways:
        order, signs, turn = orientation(way)
        parts.append(Guesses(guesses.fingerprints[:, order] * signs, guesses.placements @ turn))
    return joined(*parts)


@cache
def orientation(way: int) -> tuple[NDArray[np.intp], NDArray[np.float32], Placement]:
    """Turning or mirroring a picture only swaps its coefficients and changes their signs."""
    turn = np.eye(3)
    turn[:2, :2] = ORIENTATIONS[way]
    flip_x, flip_y = ORIENTATIONS[way].sum(axis=0)
    swapped = not turn[0, 0]
    plane, down, across = np.indices((PLANES, WAVES, WAVES))
    plane_signs = np.array([flip_x, flip_y, -1 if swapped else 1, flip_x * flip_y])
    signs = plane_signs[plane] * flip_x**across * flip_y**down
    source = (np.array([1, 0, 2, 3])[plane], across, down) if swapped else (plane, down, across)
    return np.ravel_multi_index(source, plane.shape).ravel(), signs.astype(np.float32).ravel(), turn
