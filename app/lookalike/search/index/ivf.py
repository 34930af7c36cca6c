"""An IVF index: vectors in K-means cells, of which a query is compared with only the nearest few.

It is written here, not taken from faiss, because faiss's OpenMP crashes beside PyTorch's on macOS.
"""

import math
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from lookalike.search.index.allowed import IdSet
from lookalike.search.index.kmeans import BLOCK, cell_distances
from lookalike.search.index.segments import NO_MATCH, FlatIndex, from_keys, scan, sort_keys, squared_lengths
from lookalike.search.method import Effort, Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.features.descriptor import InvertedLists
from lookalike_indexer.features.kernel import kernel, subroutine

SAMPLES_PER_CELL = 32
ROUNDS = 8

# How many vectors a search first scans, where a million are allowed.
BASE_SCANNED = 4000
SCANNED_PER_RESULT = 12
CLOSE_SHARE = 0.5  # of those, for the effort `close`
MIN_NPROBE = 4
# A search for many results is widened while over `LATE_SHARE` of its best quarter came from the farther
# half of its cells, as happens for a query unlike any allowed image.
MIN_COUNT_TO_WIDEN = 100
WIDEN_FACTOR = 3
LATE_SHARE = 0.03
# Up to this many allowed vectors are all compared, which is quicker than passing over the others.
MAX_EXHAUSTIVE = 2500


def cell_count(vectors: int) -> int:
    return max(1, round(4 * math.sqrt(vectors)))


class _Selection(NamedTuple):
    """The rows of an index that one search may return."""

    keep: NDArray[np.bool_]  # by row
    cells: NDArray[np.intp]  # those that have any such row
    sizes: NDArray[np.int64]  # how many each of those has
    total: int


class IvfIndex(FlatIndex):
    """Vectors in K-means cells.

    The lists hold the vectors as the catalog does, so distances are exact: a search can only miss.
    """

    def __init__(self, image_ids: Ids, lists: InvertedLists, centroids: Matrix) -> None:
        super().__init__(image_ids, lists)
        self._centroids, self._half_lengths = centroids, squared_lengths(centroids) / np.float32(2)
        self._codes = lists.codes.view(np.int16) if lists.codes.dtype == np.float16 else lists.codes
        # By the live images, which copies of this index differ in, and then by the allowed ones.
        self._selections: WeakKeyDictionary[IdSet, WeakKeyDictionary[IdSet, _Selection]] = WeakKeyDictionary()

    def nearest(self, queries: Matrix, count: int, allowed: IdSet | None, effort: Effort) -> list[Neighbours]:
        selection = self._selection(allowed)
        if selection.total <= MAX_EXHAUSTIVE:
            rows = np.flatnonzero(selection.keep)
            return scan(self.lists.ids[rows], self._decoded(rows), queries, count)
        count = min(count, selection.total)
        to_scan = _vectors_to_scan(count, selection.total, effort)
        widens = effort == "usual" and count >= MIN_COUNT_TO_WIDEN
        found: list[Neighbours] = []
        for block in np.split(queries, range(BLOCK, len(queries), BLOCK)):
            distances = cell_distances(self._centroids, self._half_lengths, block)
            if len(selection.cells) < len(self._centroids):
                distances = distances[:, selection.cells]
            matches = np.full((len(block), count), NO_MATCH)
            probed = _cells_to_probe(distances, selection, to_scan)
            _scan_cells(self._codes, self.lists.offsets, selection.keep, block, probed, matches)
            for row in range(len(block)) if widens else ():
                one = slice(row, row + 1)
                self._widen(block[one], distances[one], selection, to_scan, probed[row], matches[one])
            found += self._neighbours(matches)
        return found

    def _widen(
        self,
        query: Matrix,
        distances: Matrix,
        selection: _Selection,
        to_scan: int,
        probed: NDArray[np.intp],
        matches: NDArray[np.int64],
    ) -> None:
        """Probe more cells while many of the best matches come from the last ones probed."""
        probed, quarter = probed[probed >= 0], matches.shape[1] // 4
        while len(probed) < len(selection.cells):
            rows, _ = from_keys(np.partition(matches[0], quarter)[:quarter])
            is_late = np.zeros(len(self.lists.offsets), bool)
            is_late[probed[len(probed) // 2 :] + 1] = True
            late = np.count_nonzero(is_late[self.lists.offsets.searchsorted(rows, "right")])
            if late <= LATE_SHARE * quarter:
                return
            to_scan *= WIDEN_FACTOR
            [cells] = _cells_to_probe(distances, selection, to_scan)
            further = cells[~np.isin(cells, probed, kind="table")]
            _scan_cells(self._codes, self.lists.offsets, selection.keep, query, further[None], matches)
            probed = np.concatenate((probed, further))

    def _neighbours(self, matches: NDArray[np.int64]) -> list[Neighbours]:
        rows, squares = from_keys(matches)
        return list(map(Neighbours, *from_keys(np.sort(sort_keys(self.lists.ids[rows], np.sqrt(squares))))))

    def _selection(self, allowed: IdSet | None) -> _Selection:
        known = self._selections.setdefault(self.live, WeakKeyDictionary())
        if (selection := known.get(allowed or self.live)) is None:
            keep, sizes = _select(self.lists.offsets, self.lists.ids, self.searchable(allowed).by_id)
            cells = np.flatnonzero(sizes)
            selection = known[allowed or self.live] = _Selection(keep, cells, sizes[cells], int(sizes.sum()))
        return selection

    def _decoded(self, rows: NDArray[np.integer]) -> Matrix:
        return _decode(self._codes, rows.astype(np.int64))


def _vectors_to_scan(count: int, allowed: int, effort: Effort) -> int:
    """How many vectors a query is compared with.

    Cells grow as the root of the collection, so this keeps to about the same number of cells.
    """
    if effort == "exact":
        return MIN_NPROBE * allowed
    share = math.sqrt(allowed / 1e6) * (CLOSE_SHARE if effort == "close" else 1)
    return max(MIN_NPROBE * count, math.ceil((BASE_SCANNED + SCANNED_PER_RESULT * count) * share))


def _cells_to_probe(distances: Matrix, selection: _Selection, to_scan: int) -> NDArray[np.intp]:
    """For each query, nearest first, enough cells to hold `to_scan` allowed vectors; padded with -1.

    So a filter whose images all lie far from the query still fills its pages.
    """
    # One crowded cell, of blank pages say, must not use up the whole search.
    capped = np.minimum(selection.sizes, math.ceil(to_scan / MIN_NPROBE))
    max_nprobe = min(int(np.searchsorted(np.sort(capped).cumsum(), to_scan)) + 1, len(capped))
    queries = np.arange(len(distances))[:, None]
    order = distances.argpartition(max_nprobe - 1)[:, :max_nprobe]
    order = order[queries, distances[queries, order].argsort()]
    needed = capped[order].cumsum(axis=1) - capped[order] < to_scan
    nprobe = np.count_nonzero(needed.any(axis=0))
    return np.ascontiguousarray(np.where(needed[:, :nprobe], selection.cells[order[:, :nprobe]], -1))


@subroutine
def _to_float(code: Any) -> np.float32:
    """Decode a stored number. numba has no 16-bit floats, so those come as their bits."""
    if isinstance(code, np.int16):
        return np.int32((code << 13) & -0x70000001).view(np.float32) * np.float32(2.0**112)
    return np.float32(code)


@kernel
def _decode(codes: NDArray[Any], rows: NDArray[np.int64]) -> Matrix:
    vectors = np.empty((len(rows), codes.shape[1]), np.float32)
    for place, row in enumerate(rows):
        code, vector = codes[row], vectors[place]
        for column in range(len(code)):
            vector[column] = _to_float(code[column])
    return vectors


@kernel
def _select(
    offsets: NDArray[np.int64], ids: NDArray[np.uint32], by_id: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """Which rows are of these images, and how many of them each cell has."""
    keep, sizes = np.empty(len(ids), np.bool_), np.zeros(len(offsets) - 1, np.int64)
    for cell in range(len(sizes)):
        size = 0
        for row in range(offsets[cell], offsets[cell + 1]):
            keep[row] = by_id[ids[row]]
            size += keep[row]
        sizes[cell] = size
    return keep, sizes


@kernel
def _scan_cells(
    codes: NDArray[Any],
    offsets: NDArray[np.int64],
    keep: NDArray[np.bool_],
    queries: Matrix,
    cells: NDArray[np.intp],
    matches: NDArray[np.int64],
) -> None:
    """Put the kept vectors of each query's cells into its row of `matches`, a heap with the worst on top.

    A match is the `sort_keys` of a row and its squared distance.
    """
    for number in range(len(queries)):
        query, heap = queries[number], matches[number]
        for cell in cells[number]:
            if cell < 0:
                break
            for row in range(offsets[cell], offsets[cell + 1]):
                if keep[row]:
                    code, square = codes[row], np.float32(0)
                    for column in range(len(code)):
                        difference = _to_float(code[column]) - query[column]
                        square += difference * difference
                    match = np.int64(np.float32(square).view(np.int32)) << 32 | row
                    if match < heap[0]:
                        _replace_top(heap, match)


@subroutine
def _replace_top(heap: NDArray[np.int64], value: np.int64) -> None:
    place, child, last = 0, 1, len(heap) - 1
    while child <= last:
        child += heap[min(child + 1, last)] > heap[child]
        if heap[child] <= value:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = value
