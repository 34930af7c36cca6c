"""Guess how an original might lie over the query, and work out the fingerprint that it would then have."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike.search.copies.alignment import Placement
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

# Sizes are the original's, as multiples of the query's. A fingerprint survives half a step's error.
ZOOMS = (0.5, 0.6, 0.7, 0.83, 1.25, 1.6, 2.0)
CROPS = ((1.0, 1), (1.15, 2), (1.33, 3), (1.55, 4), (1.8, 5))  # a size, and its positions along an axis

# What each of the four turns, then each of their mirror images, does to (x, y).
TURNS = np.array([[[1, 0], [0, 1]], [[0, 1], [-1, 0]], [[-1, 0], [0, -1]], [[0, -1], [1, 0]]])
ORIENTATIONS = np.concatenate([TURNS, TURNS * [-1, 1]])
NEGATIVE = np.repeat(np.array([-1, -1, 1, 1], np.float32), WAVES**2)  # what inverting does to a fingerprint
ALL_ORIENTATIONS = range(8)


class Guesses(NamedTuple):
    fingerprints: Matrix
    placements: Placement  # (count, 3, 3): where each guessed original lies over the query


class Guesser:
    """Makes the guesses for one query, whose picture may lie in any of `boxes`."""

    def __init__(self, grey: Matrix, boxes: Sequence[Box]) -> None:
        self.boxes = boxes
        self.box_planes = [edge_planes(reduced(box.cut_from(grey), SIDE, SIDE)) for box in self.boxes]

    def guesses(self) -> Guesses:
        """All guesses: the picture as it is, then turned, zoomed, negative, or upright and cropped."""
        whole = self.uncropped()
        return concatenated(
            oriented(concatenated(whole, about_centre(self.box_planes[0], ZOOMS, ZOOMS)), ALL_ORIENTATIONS),
            Guesses(whole.fingerprints * NEGATIVE, whole.placements),
            self.cropped(),
        )

    def uncropped(self) -> Guesses:
        return concatenated(
            *(
                transformed(about_centre(planes, [1.0], [1.0]), box.placement)
                for box, planes in zip(self.boxes, self.box_planes, strict=True)
            )
        )

    def cropped(self) -> Guesses:
        """Guess that the query, without its margins, is a crop that holds most of the original's middle."""
        spans = tuple(
            Span(0.5 + (size - 1) * (step / (count - 1) - 0.5 if count > 1 else 0), size)
            for size, count in CROPS
            for step in range(count)
        )
        return transformed(at_spans(self.box_planes[-1], spans, spans), self.boxes[-1].placement)


def concatenated(*parts: Guesses) -> Guesses:
    return Guesses(*map(np.concatenate, zip(*parts, strict=True)))


def transformed(guesses: Guesses, placement: Placement) -> Guesses:
    return Guesses(guesses.fingerprints, placement @ guesses.placements)


def at_spans(planes: Planes, rows: tuple[Span, ...], columns: tuple[Span, ...]) -> Guesses:
    """Guess an upright original at each pair of a row span and a column span."""
    placements = np.zeros((len(rows), len(columns), 3, 3))
    placements[..., 0, [2, 0]] = np.subtract(columns, (0.5, 0))
    placements[..., 1, [2, 1]] = np.subtract(rows, (0.5, 0))[:, None]
    placements[..., 2, 2] = 1
    return Guesses(fingerprints(planes, rows, columns), placements.reshape(-1, 3, 3))


def about_centre(planes: Planes, heights: Sequence[float], widths: Sequence[float]) -> Guesses:
    """Guess an upright, centred original of each height, with the width at the same position."""
    every = at_spans(planes, *(tuple(Span(0.5, size) for size in sizes) for sizes in (heights, widths)))
    diagonal = slice(None, None, len(heights) + 1)
    return Guesses(every.fingerprints[diagonal], every.placements[diagonal])


def oriented(guesses: Guesses, numbers: Sequence[int]) -> Guesses:
    """These guesses in each of the chosen `ORIENTATIONS`."""
    parts = []
    for number in numbers:
        order, signs, turn = orientation(number)
        parts.append(Guesses(guesses.fingerprints[:, order] * signs, guesses.placements @ turn))
    return concatenated(*parts)


@cache
def orientation(number: int) -> tuple[NDArray[np.intp], NDArray[np.float32], Placement]:
    """How one turn or mirroring reorders a fingerprint and changes its signs, and its placement."""
    turn = np.eye(3)
    turn[:2, :2] = ORIENTATIONS[number]
    flip_x, flip_y = ORIENTATIONS[number].sum(axis=0)
    swapped = not turn[0, 0]
    plane, down, across = np.indices((PLANES, WAVES, WAVES))
    plane_signs = np.array([flip_x, flip_y, -1 if swapped else 1, flip_x * flip_y])
    signs = plane_signs[plane] * flip_x**across * flip_y**down
    source = (np.array([1, 0, 2, 3])[plane], across, down) if swapped else (plane, down, across)
    return np.ravel_multi_index(source, plane.shape).ravel(), signs.astype(np.float32).ravel(), turn
