"""Group a collection's resized and recompressed copies."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from lookalike.search.copies.sameness import same_picture, sketches_allow
from lookalike.search.method import Neighbours, Scope
from lookalike_indexer.arrays import Ids, Matrix, Pixels, Vector
from lookalike_indexer.features.fingerprint import FINGERPRINT, SKETCH
from lookalike_indexer.features.fusion import FUSION

BATCH = 512
NEIGHBOURS = 8  # asked for at first; more only while they turn out to be copies
RADIUS = 0.55  # between the fingerprints of copies
FEATURELESS = 0.1  # the length of a flat picture's fingerprint; they would all be each other's neighbours
MISSES = 4  # previews that differ before an image's other neighbours are given up


def find_groups(scope: Scope) -> list[list[int]]:
    """The ids of each two or more images that are one picture, at any size and quality."""
    gathering = Gathering(scope)
    for ids, fingerprints in batches(scope):
        fresh = np.array([image_id not in gathering.group_of for image_id in ids.tolist()])
        fresh &= np.linalg.norm(fingerprints, axis=1) > FEATURELESS
        if fresh.any():
            gathering.take(ids[fresh], fingerprints[fresh])
    return sorted(sorted(group) for image_id, group in gathering.group_of.items() if group[0] == image_id)


def batches(scope: Scope) -> Iterator[tuple[Ids, Matrix]]:
    for ids, fingerprints in scope.scan(FINGERPRINT):
        for start in range(0, len(ids), BATCH):
            yield ids[start : start + BATCH], fingerprints[start : start + BATCH]


class Gathering:
    """A group's first member is its largest. Newcomers are checked against it, so likenesses do not chain."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.group_of: dict[int, list[int]] = {}
        self._sketches: dict[int, Vector] = {}
        self._preview = lru_cache(maxsize=32)(self._load_preview)
        self._same = lru_cache(maxsize=65536)(self._compare)

    def take(self, ids: Ids, fingerprints: Matrix) -> None:
        found = self.scope.nearest(FINGERPRINT, fingerprints, NEIGHBOURS, close=True)
        crowded = [row for row, near in enumerate(found) if (near.distances <= RADIUS).sum() > 1]
        self._sketches.clear()
        self._fetch_sketches([other for row in crowded for other in within_radius(found[row])])
        for row in crowded:
            image_id, near, count = int(ids[row]), found[row], NEIGHBOURS
            if image_id in self.group_of:
                continue
            while self._gather(image_id, near) and len(within_radius(near)) == count:
                count *= 8
                near = self.scope.nearest(FINGERPRINT, fingerprints[row][None], count, close=True)[0]

    def _gather(self, image_id: int, near: Neighbours) -> bool:
        """Join the image with its copies among these. True if most were, so that more may lie beyond."""
        others = within_radius(near)
        self._fetch_sketches([image_id, *others])
        sketches = np.array([self._sketches[one] for one in (image_id, *others)])
        others = np.compress(sketches_allow(sketches[0], sketches[1:]), others).tolist()
        twins = self._twins([image_id, *others])
        misses = 0
        for other in others:
            ours, theirs = self._group(image_id), self._group(other)
            if ours[0] == theirs[0]:
                continue
            if twins[other] != other and self._group(twins[other])[0] == ours[0]:
                self._merge(ours, theirs)
            elif misses < MISSES:
                misses += not self._join_if_same(ours, theirs)
        return len(self._group(image_id)) > len(near.ids) / 2

    def _twins(self, ids: list[int]) -> dict[int, int]:
        """For each image, the first whose every vector is equal. They need no preview."""
        first: dict[bytes, int] = {}
        twins = {image_id: first.setdefault(self._sketches[image_id].tobytes(), image_id) for image_id in ids}
        if len(first) == len(twins):
            return twins
        first.clear()
        stored = np.hstack([self.scope.vectors(kind, np.array(ids)) for kind in (FINGERPRINT, FUSION)])
        return {
            image_id: first.setdefault(self._sketches[image_id].tobytes() + row.tobytes(), image_id)
            for image_id, row in zip(ids, stored, strict=True)
        }

    def _join_if_same(self, ours: list[int], theirs: list[int]) -> bool:
        if not self._same(*sorted((ours[0], theirs[0]))):
            return False
        self._merge(*sorted((ours, theirs), key=lambda group: (-self._size(group[0]), group[0])))
        return True

    def _size(self, image_id: int) -> int:
        preview = self._preview(image_id)
        return 0 if preview is None else preview.size

    def _group(self, image_id: int) -> list[int]:
        return self.group_of.get(image_id, [image_id])

    def _merge(self, larger: list[int], smaller: list[int]) -> None:
        larger.extend(smaller)
        self.group_of.update(dict.fromkeys([larger[0], *smaller], larger))

    def _compare(self, first_id: int, second_id: int) -> bool:
        first, second = self._preview(first_id), self._preview(second_id)
        return first is not None and second is not None and same_picture(first, second)

    def _load_preview(self, image_id: int) -> Pixels | None:
        return self.scope.previews([image_id])[0]

    def _fetch_sketches(self, ids: list[int]) -> None:
        if lacking := sorted({image_id for image_id in ids if image_id not in self._sketches}):
            self._sketches.update(zip(lacking, self.scope.vectors(SKETCH, np.array(lacking)), strict=True))


def within_radius(near: Neighbours) -> list[int]:
    return list(map(int, near.ids[near.distances <= RADIUS]))
