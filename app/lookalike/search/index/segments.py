"""A segment is some images' entries in inverted lists. Those of vectors can be searched exhaustively."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookalike.search.index.allowed import NO_IDS, IdSet
from lookalike.search.method import Effort, Neighbours
from lookalike_indexer.arrays import Ids, Matrix, Vector
from lookalike_indexer.features.descriptor import InvertedLists
from lookalike_indexer.features.kernel import kernel

MAX_PAIRS = 2**21  # distances in memory at once
MIN_FOLD = 512
MAX_BOUND = np.float32(1e38)
RELATIVE_ERROR = 1e-5  # of a squared distance computed by a float32 matrix product
LOW_BITS = 2**32 - 1
NO_MATCH = np.iinfo(np.int64).max  # sorts after every key

NOTHING = Neighbours(NO_IDS, np.empty(0, np.float32))


class Segment:
    """Some images' inverted lists, which never change. An edited or removed image only leaves `live`."""

    def __init__(self, image_ids: Ids, lists: InvertedLists) -> None:
        self.image_ids = image_ids
        self.lists = lists
        self.live = IdSet.of(image_ids)

    def without(self, ids: Ids) -> Self:
        if (live := self.live.changed(ids, NO_IDS)) is self.live:
            return self
        segment = copy.copy(self)
        segment.live = live
        return segment

    def live_entries(self) -> tuple[Ids, InvertedLists]:
        """The live images' ids, and lists of their entries alone."""
        lists, rows = self.lists, np.flatnonzero(self.live.contains(self.lists.ids))
        kept = InvertedLists(np.searchsorted(rows, lists.offsets), *(column[rows] for column in lists[1:]))
        return self.image_ids[self.live.contains(self.image_ids)], kept

    def searchable(self, allowed: IdSet | None) -> IdSet:
        return self.live if allowed is None else self.live & allowed


class FlatIndex(Segment):
    """Vectors that are all compared with every query. An entry's tag is its part's number in its image."""

    def __init__(self, image_ids: Ids, lists: InvertedLists) -> None:
        super().__init__(image_ids, lists)
        self._first_id = int(image_ids.min())
        shape = int(image_ids.max()) - self._first_id + 1, len(lists.ids) // len(image_ids)
        self._rows = np.empty(shape, np.int32)  # by image and tag
        self._rows[lists.ids - self._first_id, lists.tags] = np.arange(len(lists.ids), dtype=np.int32)
        self._lengths: Vector | None = None

    def vectors(self, ids: Ids) -> Matrix:
        """For each of these live images, its vectors end to end."""
        return self._decoded(self._rows[ids - self._first_id].ravel()).reshape(len(ids), -1)

    def nearest(self, queries: Matrix, count: int, allowed: IdSet | None, effort: Effort) -> list[Neighbours]:
        _, ids, vectors, _ = self.lists
        if self._lengths is None:
            self._lengths = squared_lengths(vectors)
        keep = self.live.contains(ids) & (allowed is None or allowed.contains(ids))
        return scan(ids, vectors, queries, count, self._lengths, keep)

    def _decoded(self, rows: NDArray[np.integer]) -> Matrix:
        vectors: Matrix = self.lists.codes[rows]
        return vectors


def squared_lengths(vectors: Matrix) -> Vector:
    lengths: Vector = np.vecdot(vectors, vectors)
    return lengths


def scan(
    ids: NDArray[np.integer],
    vectors: Matrix,
    queries: Matrix,
    count: int,
    lengths: Vector | None = None,
    keep: NDArray[np.bool_] | None = None,
) -> list[Neighbours]:
    """Find each query's exact neighbours among the rows that `keep` marks. `lengths` are squared."""
    count = min(count, len(ids) if keep is None else int(np.count_nonzero(keep)))
    if count == 0:
        return [NOTHING] * len(queries)
    lengths = squared_lengths(vectors) if lengths is None else lengths
    slack = RELATIVE_ERROR * (lengths.max() + squared_lengths(queries).max())
    offsets = lengths if keep is None else np.where(keep, lengths, np.inf)
    ids = ids.astype(np.int64)
    found: list[Neighbours] = []
    step = max(1, MAX_PAIRS // len(vectors))
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        # Squared distances less the query's own squared length. This quick form loses digits near
        # zero, so it only chooses which pairs are measured properly.
        rough = (np.float32(-2) * block) @ vectors.T
        rough += offsets
        keys = _measure(block, vectors, ids, rough, _bounds(rough, count) + slack)
        keys.sort()
        found += map(Neighbours, *from_keys(keys[:, :count]))
    return found


def best(found: Sequence[Neighbours], count: int, *, distinct: bool = False) -> Neighbours:
    """The nearest in several answers. With `distinct`, each image comes once, at its least distance."""
    keys = np.sort(sort_keys(*(np.concatenate(column) for column in zip(*found, strict=True))))
    if distinct:
        by_image = np.sort((keys & LOW_BITS) << 31 | np.arange(len(keys)))
        keys = keys[np.sort(by_image[np.diff(by_image >> 31, prepend=-1) > 0] & (2**31 - 1))]
    return Neighbours(*from_keys(keys[:count]))


def sort_keys(numbers: NDArray[np.integer], distances: Vector) -> NDArray[np.int64]:
    """Integers that sort by distance and then by number, since positive floats sort as their bits do."""
    return distances.view(np.int32).astype(np.int64) << 32 | numbers


def from_keys(keys: NDArray[np.int64]) -> tuple[Ids, Vector]:
    return keys & LOW_BITS, (keys >> 32).astype(np.int32).view(np.float32)


def _bounds(values: Matrix, count: int) -> Vector:
    """For each row, a finite value that its `count` smallest do not pass, and nearly all others do.

    Rows are first folded to the minima of their columns, which is quicker than partitioning them whole.
    """
    if (folds := values.shape[1] // max(MIN_FOLD, 16 * count)) > 1:
        width = values.shape[1] // folds
        values = values[:, : folds * width].reshape(len(values), folds, width).min(axis=1)
    return np.minimum(np.partition(values, count - 1)[:, count - 1], MAX_BOUND)


@kernel
def _measure(queries: Matrix, vectors: Matrix, ids: Ids, rough: Matrix, bounds: Vector) -> NDArray[np.int64]:
    """For each query, the `sort_keys` of the rows that are roughly within its bound, then `NO_MATCH`."""
    most = 0
    for query in range(len(queries)):
        within = 0
        for row in range(len(vectors)):
            within += rough[query, row] <= bounds[query]
        most = max(most, within)
    keys = np.empty((len(queries), most), np.int64)
    for query in range(len(queries)):
        place = 0
        for row in range(len(vectors)):
            if rough[query, row] <= bounds[query]:
                square = np.float32(0)
                for column in range(vectors.shape[1]):
                    difference = vectors[row, column] - queries[query, column]
                    square += difference * difference
                keys[query, place] = np.int64(np.float32(np.sqrt(square)).view(np.int32)) << 32 | ids[row]
                place += 1
        for rest in range(place, most):
            keys[query, rest] = NO_MATCH
    return keys
