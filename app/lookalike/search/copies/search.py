"""Search a collection for one picture's copies: place each candidate, then compare it with its preview."""

from collections.abc import Collection

import numpy as np

from lookalike.search.copies.alignment import Placement, QueryIntegral, query_integral, refine
from lookalike.search.copies.guesses import Guesser
from lookalike.search.copies.margins import Box, Margins, margins_of
from lookalike.search.copies.verdict import CopyVerdict, judge
from lookalike.search.method import Scope, by_distance
from lookalike.search.objects.outline import nearest_affine
from lookalike.search.objects.search import find_matches
from lookalike.search.objects.verdict import IDENTICAL
from lookalike.search.query import QueryImage
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.caching import cached_property
from lookalike_indexer.features.fingerprint import FINGERPRINT, SKETCH, SKETCH_SIDE, lightness

MAX_PERSPECTIVE = 0.03  # how far an affine placement may miss a corner of the keypoints' own
PER_GUESS = 2  # neighbours fetched for each guess
SKETCHES = 16  # the nearest of those, which are fitted
MIN_SKETCH_CORRELATION = 0.5  # for the preview to be compared
MAX_MISSES = 2  # previews that prove not to be copies before a round gives up


class CopySearch:
    """One search for the copies of a query picture."""

    def __init__(self, image: QueryImage, scope: Scope, left_out: Collection[int]) -> None:
        """Raises `FileUnavailable` if the picture's pixels cannot be had."""
        self._image, self._scope, self._left_out = image, scope, list(left_out)
        self._grey = lightness(image.decoded.pixels)
        self._verdicts: dict[int, CopyVerdict] = {}

    def run(self, *, by_keypoints: bool = True) -> dict[int, CopyVerdict]:
        """Judge each candidate. Guesses are made only if local features find no copy but the query's file."""
        identical, placed = [], []
        for image_id, found in find_matches(self._image, self._scope, self._left_out) if by_keypoints else []:
            if found is IDENTICAL:
                identical.append(image_id)
                continue
            placement, error = nearest_affine(found.placement)
            if error < MAX_PERSPECTIVE:
                placed.append((image_id, placement, found.agreement))
        if not self._judge(placed):
            self._judge(self._guessed([*self._left_out, *identical]))
        has_preview = any(self._preview(image_id) is not None for image_id in identical)
        return self._verdicts | dict.fromkeys(identical, CopyVerdict(np.eye(3), 1.0, has_preview or None))

    def _guessed(self, left_out: list[int]) -> list[tuple[int, Placement, float]]:
        """The images nearest to any guess whose sketches fit, with their placements; best first."""
        guesses = Guesser(self._grey, self._margins.boxes).guesses()
        found = self._scope.nearest(FINGERPRINT, guesses.fingerprints, PER_GUESS + len(left_out))
        ids, distances = (np.concatenate(column) for column in zip(*found, strict=True))
        rows = np.repeat(np.arange(len(found)), [len(neighbours.ids) for neighbours in found])
        order = by_distance(ids, distances)
        order = order[~np.isin(ids[order], left_out)]
        best = order[np.sort(np.unique(ids[order], return_index=True)[1])][:SKETCHES]
        sketches = self._scope.vectors(SKETCH, ids[best]).reshape(-1, SKETCH_SIDE, SKETCH_SIDE)
        placed = [
            (int(ids[at]), *refine(self._integral, sketch, guesses.placements[rows[at]], 8))
            for at, sketch in zip(best, sketches, strict=True)
        ]
        return sorted((one for one in placed if one[2] >= MIN_SKETCH_CORRELATION), key=lambda one: -one[2])

    def _judge(self, placed: list[tuple[int, Placement, float]]) -> bool:
        """Give these candidates their verdicts, and say whether any is a copy."""
        misses, found = 0, False
        for image_id, placement, correlation in placed:
            if (preview := self._preview(image_id)) is None:
                verdict = CopyVerdict(placement, correlation, None)
            else:
                verdict = judge(self._integral, self._margins, preview, placement)
            earlier = self._verdicts.get(image_id)
            if earlier is None or verdict.is_copy or verdict.agreement > earlier.agreement:
                self._verdicts[image_id] = verdict
            found |= bool(verdict.is_copy)
            misses = misses + 1 if verdict.is_copy is False else 0
            if misses == MAX_MISSES:
                break
        return found

    def _preview(self, image_id: int) -> Matrix | None:
        [pixels] = self._scope.previews([image_id])
        return None if pixels is None else lightness(pixels)

    @cached_property
    def _margins(self) -> Margins:
        return margins_of(self._grey)

    @cached_property
    def _integral(self) -> QueryIntegral:
        """The part of the query to compare: what lies inside its frame, or all of it for a small object."""
        content = self._margins.content
        return query_integral(self._grey, content if content.shorter_side >= 0.5 else Box())
