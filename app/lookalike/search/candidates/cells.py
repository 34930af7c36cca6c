"""K-means cells as an inverted index: a query is compared only with the cells nearest to it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from lookalike.search.candidates import exhaustive
from lookalike.search.candidates.allowed import Allowed
from lookalike.search.candidates.cell_file import Contents
from lookalike.search.candidates.centroids import BLOCK, load_faiss
from lookalike.search.candidates.finder import Effort
from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix

# How many allowed vectors a search first looks at among a million: some, and more for each one wanted.
SCANNED = 4000
SCANNED_EACH = 12
CLOSE_SHARE = 0.5
MIN_CELLS = 4
# A search for many looks again, this much wider, while over this share of its best quarter came from
# the farther half of its cells. That is so for a query unlike any allowed image.
MANY = 100
WIDER = 3
LATE_SHARE = 0.03
# Up to this many allowed vectors are fetched one by one, which is quicker than passing over the others.
FEW = 2500


@dataclass(frozen=True)
class Selection:
    """Some rows of the cells."""

    bits: NDArray[np.uint8]
    sizes: NDArray[np.int64]  # how many of them each cell holds

    @classmethod
    def of(cls, chosen: NDArray[np.bool_], contents: Contents) -> "Selection":
        sizes = np.bincount(contents.cell_of_row[chosen], minlength=len(contents.centroids))
        return cls(np.packbits(chosen, bitorder="little"), sizes)

    @cached_property
    def count(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.unpackbits(self.bits, bitorder="little"))

    def holds(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        return np.asarray(self.bits[rows >> 3] >> (rows & 7) & 1, bool)

    def without(self, rows: NDArray[np.intp], contents: Contents) -> "Selection":
        """The rows are distinct, and all in this selection."""
        bits = self.bits.copy()
        np.bitwise_xor.at(bits, rows >> 3, (1 << (rows & 7)).astype(np.uint8))
        return Selection(
            bits, self.sizes - np.bincount(contents.cell_of_row[rows], minlength=len(self.sizes))
        )


@dataclass(frozen=True)
class Cells:
    """Never changed, so searches take no lock. Vectors are as stored, so distances are exact."""

    contents: Contents
    live: Selection
    _filtered: WeakKeyDictionary[Allowed, Selection] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def of(cls, contents: Contents) -> "Cells":
        return cls(contents, Selection.of(np.ones(len(contents.ids), bool), contents))

    @property
    def dropped(self) -> int:
        return len(self.contents.ids) - self.live.count

    def without(self, ids: Ids) -> "Cells":
        _, rows = self.rows(ids)
        return Cells(self.contents, self.live.without(rows, self.contents)) if len(rows) else self

    def rows(self, ids: Ids) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """Which of these images are here, and those ones' rows."""
        rows = self.contents.row_of_id.take(ids - (self.contents.ids[0] - 1), mode="clip").astype(np.intp)
        here = (rows >= 0) & self.live.holds(rows)
        return here, rows[here]

    def vectors(self, rows: NDArray[np.intp]) -> Matrix:
        load_faiss()
        vectors: Matrix = self.contents.index.reconstruct_batch(rows)
        return vectors

    def nearest(
        self, queries: Matrix, count: int, allowed: Allowed | None, effort: Effort
    ) -> list[Neighbours]:
        among = self.live if allowed is None else self._selection(allowed)
        if among.count <= FEW:
            ids, vectors = self.contents.ids[among.rows], self.vectors(among.rows)
            return exhaustive.scan(ids, vectors, exhaustive.squared_lengths(vectors), queries, count)
        count = min(count, among.count)
        wanted = _vectors_to_scan(count, among.count, effort)
        if effort == "usual" and count >= MANY:
            return [self._widening(query[None], among, count, wanted) for query in queries]
        found: list[Neighbours] = []
        for start in range(0, len(queries), BLOCK):
            block = queries[start : start + BLOCK]
            rows, distances = self._search(block, self._cells_for(block, among, wanted), among, count)
            found += map(Neighbours, self.contents.ids[rows], distances)
        return found

    def _widening(self, query: Matrix, among: Selection, count: int, wanted: int) -> Neighbours:
        while True:
            cells = self._cells_for(query, among, wanted)
            [rows], [distances] = self._search(query, cells, among, count)
            is_late = np.zeros(len(among.sizes), bool)
            is_late[cells[0, cells.size // 2 :]] = True
            late = is_late[self.contents.cell_of_row[rows[: count // 4]]].mean()
            if late <= LATE_SHARE or among.sizes[cells].sum() == among.count:
                return Neighbours(self.contents.ids[rows], distances)
            wanted *= WIDER

    def _selection(self, allowed: Allowed) -> Selection:
        if (selection := self._filtered.get(allowed)) is None:
            ids = self.contents.ids
            live = np.unpackbits(self.live.bits, count=len(ids), bitorder="little").view(bool)
            selection = self._filtered[allowed] = Selection.of(live & allowed.holds(ids), self.contents)
        return selection

    def _cells_for(self, queries: Matrix, among: Selection, wanted: int) -> NDArray[np.int64]:
        """For each query, nearest first, enough cells to hold `wanted` of the selection; padded with -1.

        So a filter whose images all lie far from the query still fills its pages.
        """
        occupied = np.flatnonzero(among.sizes)
        # One crowded cell, of blank pages say, must not use up the whole search.
        worth = np.minimum(among.sizes[occupied], math.ceil(wanted / MIN_CELLS))
        most = min(int(np.searchsorted(np.sort(worth).cumsum(), wanted)) + 1, len(worth))
        order = _smallest(self.contents.centroids.remoteness(queries).take(occupied, axis=1), most)
        needed = worth[order].cumsum(axis=1) - worth[order] < wanted
        width = np.count_nonzero(needed.any(axis=0))
        return np.ascontiguousarray(np.where(needed[:, :width], occupied[order[:, :width]], -1))

    def _search(
        self, queries: Matrix, cells: NDArray[np.int64], among: Selection, count: int
    ) -> tuple[NDArray[np.int64], Matrix]:
        """Rows and distances, nearest first."""
        faiss = load_faiss()
        ids, at = self.contents.ids, faiss.swig_ptr
        chosen = None if among.count == len(ids) else faiss.IDSelectorBitmap(len(among.bits), at(among.bits))
        how = faiss.SearchParametersIVF(nprobe=cells.shape[1], sel=chosen)
        squares, rows = np.empty((len(queries), count), np.float32), np.empty((len(queries), count), np.int64)
        unused = np.zeros(cells.shape, np.float32)
        # faiss's Python wrapper of this call takes no selector.
        self.contents.index.search_preassigned_c(
            len(queries), at(queries), count, at(cells), at(unused), at(squares), at(rows), False, how
        )
        distances = np.sqrt(squares)
        order = np.arange(len(queries))[:, None], np.lexsort((rows, distances))
        return rows[order], distances[order]


def _smallest(values: Matrix, count: int) -> NDArray[np.intp]:
    """The columns of each row's smallest values, in order."""
    rows, columns = np.arange(len(values))[:, None], values.argpartition(count - 1)[:, :count]
    return columns[rows, values[rows, columns].argsort()]


def _vectors_to_scan(count: int, allowed: int, effort: Effort) -> int:
    """Cells grow as the root of the collection, so this keeps to about the same number of them."""
    if effort == "exact":
        return MIN_CELLS * allowed
    share = math.sqrt(allowed / 1e6) * (CLOSE_SHARE if effort == "close" else 1)
    return max(MIN_CELLS * count, math.ceil((SCANNED + SCANNED_EACH * count) * share))
