"""A picture whose copies are sought, with all that is worked out about it once."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lookalike.search.copies.alignment import Placement, canvas_of, refined
from lookalike.search.copies.guesses import Guesser, joined
from lookalike.search.copies.keypoints import Keypoints, keypoints, matched
from lookalike.search.copies.margins import Box, margins_of
from lookalike.search.copies.sliding import best_windows
from lookalike.search.copies.verdict import Match, judged
from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.fingerprint import FINGERPRINT, SKETCH, SKETCH_SIDE, lightness

PROMISING = 0.5  # the fit of a sketch that earns a look at the preview


class Probe:
    def __init__(self, pixels: Pixels) -> None:
        self.grey = lightness(pixels)
        self.margins = margins_of(self.grey)
        self.guesser = Guesser(self.grey, self.margins.boxes)
        # A frame hides what a crop has lost, so it is left out; around a small object, the ground counts.
        content = self.margins.content
        self.canvas = canvas_of(self.grey, content if content.shorter_side >= 0.5 else Box())

    def fitted(self, sketch: Matrix, placement: Placement) -> tuple[Placement, float]:
        return refined(self.canvas, sketch, placement, 8)

    def slid_over(self, sketches: NDArray[np.float32]) -> Placement:
        content = self.margins.content
        return content.placement @ best_windows(content.cut_from(self.grey), sketches)

    def placed_by_keypoints(self, preview: Matrix) -> Placement | None:
        return matched(self._keypoints, keypoints(preview))

    def judge(self, preview: Matrix, placement: Placement) -> Match:
        return judged(self.canvas, self.margins, preview, placement)

    @cached_property
    def _keypoints(self) -> list[Keypoints]:
        return [keypoints(self.grey), keypoints(self.grey, mirrored=True)]


def is_copy(first: Pixels, second: Pixels) -> bool:
    """Whether either picture is an edited copy of the other."""
    return np.array_equal(first, second) or derives_from(first, second) or derives_from(second, first)


def derives_from(query: Pixels, original: Pixels) -> bool:
    probe, sample, grey = Probe(query), DecodedImage(original), lightness(original)
    sketch = SKETCH.describe(sample).reshape(SKETCH_SIDE, SKETCH_SIDE)
    guesses = joined(probe.guesser.likely(), probe.guesser.unlikely())
    nearest = np.argsort(-guesses.fingerprints @ FINGERPRINT.describe(sample))[:4]
    starts = [*guesses.placements[nearest], *probe.slid_over(sketch[None])]
    placement, fit = max((probe.fitted(sketch, start) for start in starts), key=lambda found: found[1])
    if fit >= PROMISING and probe.judge(grey, placement).is_copy:
        return True
    by_keypoints = probe.placed_by_keypoints(grey)
    return by_keypoints is not None and bool(probe.judge(grey, by_keypoints).is_copy)
