"""Search a collection for one picture's copies, in rounds from the cheap to the costly."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lookalike.search.copies.alignment import Placement
from lookalike.search.copies.guesses import Guesser, Guesses, moved
from lookalike.search.copies.margins import margins_of
from lookalike.search.copies.probe import PROMISING, Probe
from lookalike.search.copies.verdict import Match
from lookalike.search.method import DEPTH, Neighbours, Scope, by_distance
from lookalike.search.query import QueryImage
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.features.descriptor import ROUNDING
from lookalike_indexer.features.fingerprint import FINGERPRINT, SKETCH, SKETCH_SIDE, lightness
from lookalike_indexer.features.fusion import FUSION

PER_GUESS = 4  # neighbours fetched for each guess
SKETCHES = 64  # candidates fitted in each round
MAX_COPIES = 200  # candidates fitted, where that many are nearly the query itself
NEARLY_THE_SAME = 0.3  # the distance between fingerprints
KIN = 0.6  # likewise, for a copy of a copy
MISSES = 3  # previews that prove not to be copies before a round gives up
KEYPOINT_TRIES = 5


class Hunt:
    def __init__(self, example: QueryImage, scope: Scope, left_out: Collection[int]) -> None:
        self.example = example
        self.scope = scope
        self.left_out = list(left_out)
        self.probe = Probe(example.sample.pixels)
        self.matches: dict[int, Match] = {}
        self._identical: set[int] = set()
        self._previews: dict[int, Matrix | None] = {}

    def run(self) -> dict[int, Match]:
        """Stops after a round that finds a copy, unless that is the query itself, which reveals no origin."""
        for search_round in (self._by_likely, self._by_unlikely, self._by_sliding, self._by_keypoints):
            search_round()
            if found := self._copies() - self._identical:
                self._by_kinship(found)
                break
        return self.matches

    @cached_property
    def lookalikes(self) -> Neighbours:
        """By colour and texture, which survive any crop and any overlay."""
        return self.scope.nearest(FUSION, self.example.vector(FUSION)[None], DEPTH)[0]

    def _by_likely(self) -> None:
        guesses = self.probe.guesser.likely()
        as_it_is = self.scope.nearest(FINGERPRINT, self.example.vector(FINGERPRINT)[None], MAX_COPIES)[0]
        self._take_identical()
        others = self.scope.nearest(FINGERPRINT, guesses.fingerprints[1:], PER_GUESS)
        self._shortlist(guesses, [as_it_is, *others])

    def _take_identical(self) -> None:
        """Equal vectors need no alignment, which a blank or tiny picture would not allow."""
        ids = self.lookalikes.ids[self.lookalikes.distances < ROUNDING]
        ids = ids[self._open(ids)]
        if ids.size:
            differences = self.scope.vectors(FINGERPRINT, ids) - self.example.vector(FINGERPRINT)
            self._identical = set(ids[np.linalg.norm(differences, axis=1) < ROUNDING].tolist())
            seen = any(self._preview(image_id) is not None for image_id in self._identical)
            self.matches |= dict.fromkeys(self._identical, Match(np.eye(3), 1.0, seen or None))

    def _by_unlikely(self) -> None:
        guesses = self.probe.guesser.unlikely()
        self._shortlist(guesses, self.scope.nearest(FINGERPRINT, guesses.fingerprints, PER_GUESS))

    def _by_kinship(self, found: set[int]) -> None:
        """Guess again from the widest copy: its other edits may be too far from the query to be guessed."""
        widest = max(sorted(found), key=lambda image_id: abs(np.linalg.det(self.matches[image_id].placement)))
        placement, preview = self.matches[widest].placement, self._preview(widest)
        if preview is not None and not np.allclose(placement, np.eye(3), atol=0.03):
            guesses = moved(Guesser(preview, margins_of(preview).boxes).likely(), placement)
            self._shortlist(guesses, self.scope.nearest(FINGERPRINT, guesses.fingerprints, PER_GUESS), KIN)

    def _shortlist(self, guesses: Guesses, found: list[Neighbours], within: float = np.inf) -> None:
        """Verify the images that are nearest to any guess, each starting from its own best guess."""
        ids, distances = (np.concatenate(column) for column in zip(*found, strict=True))
        rows = np.repeat(np.arange(len(found)), [len(neighbours.ids) for neighbours in found])
        order = by_distance(ids, distances)
        order = order[self._open(ids[order]) & (distances[order] < within)]
        best = order[np.sort(np.unique(ids[order], return_index=True)[1])]
        best = best[: min(MAX_COPIES, SKETCHES + int((distances[best] < NEARLY_THE_SAME).sum()))]
        self._verify(ids[best], self._sketches(ids[best]), guesses.placements[rows[best]])

    def _by_sliding(self) -> None:
        ids = self.lookalikes.ids[self._open(self.lookalikes.ids)][:SKETCHES]
        if ids.size:
            sketches = self._sketches(ids)
            self._verify(ids, sketches, self.probe.slid_over(sketches))

    def _by_keypoints(self) -> None:
        for image_id in self.lookalikes.ids[self._open(self.lookalikes.ids)][:KEYPOINT_TRIES].tolist():
            preview = self._preview(image_id)
            if preview is not None and (placement := self.probe.placed_by_keypoints(preview)) is not None:
                self._record(image_id, self.probe.judge(preview, placement))

    def _verify(self, ids: Ids, sketches: NDArray[np.float32], placements: Placement) -> None:
        fits = [self.probe.fitted(*pair) for pair in zip(sketches, placements, strict=True)]
        misses = 0
        for index in np.argsort([-fit for _, fit in fits], kind="stable"):
            image_id, (placement, fit) = int(ids[index]), fits[index]
            if fit >= PROMISING and misses < MISSES:
                match = self._examine(image_id, placement, fit)
                misses += match.is_copy is False
                self._record(image_id, match)

    def _examine(self, image_id: int, placement: Placement, fit: float) -> Match:
        preview = self._preview(image_id)
        return Match(placement, fit, None) if preview is None else self.probe.judge(preview, placement)

    def _record(self, image_id: int, match: Match) -> None:
        earlier = self.matches.get(image_id)
        if earlier is None or match.is_copy or match.agreement > earlier.agreement:
            self.matches[image_id] = match

    def _copies(self) -> set[int]:
        return {image_id for image_id, match in self.matches.items() if match.is_copy}

    def _open(self, ids: Ids) -> NDArray[np.bool_]:
        """Which of these still need an answer."""
        return ~np.isin(ids, [*self.left_out, *self._identical, *self._copies()])

    def _sketches(self, ids: Ids) -> NDArray[np.float32]:
        return self.scope.vectors(SKETCH, ids).reshape(-1, SKETCH_SIDE, SKETCH_SIDE)

    def _preview(self, image_id: int) -> Matrix | None:
        if image_id not in self._previews:
            pixels = self.scope.previews([image_id])[0]
            self._previews[image_id] = None if pixels is None else lightness(pixels)
        return self._previews[image_id]
