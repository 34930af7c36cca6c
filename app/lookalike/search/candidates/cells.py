"""K-means cells as an inverted index: a query is compared only with the cells nearest to it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike.search.candidates import exhaustive
from lookalike.search.candidates.finder import Effort
from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.features.descriptor import Descriptor

SAMPLES_A_CELL = 40
# How many allowed vectors a usual search looks at, and in how many cells at the least.
SCANNED = 25_000
MIN_CELLS = 24
CLOSE_CELLS = 3


def cell_count(images: int) -> int:
    return max(1, round(2 * math.sqrt(images)))


def fit_centroids(sample: Matrix, cells: int) -> Matrix:
    import faiss

    means = faiss.Kmeans(
        sample.shape[1], min(cells, len(sample)), niter=10, seed=0, min_points_per_centroid=1
    )
    means.train(sample)
    return np.asarray(means.centroids, np.float32)


@dataclass(frozen=True)
class Cells:
    """Never changed, so searches take no lock. Vectors keep their stored precision, and no more."""

    index: Any  # faiss; it numbers the vectors by their row in `ids`
    ids: Ids  # rising
    live: NDArray[np.bool_]

    @classmethod
    def build(
        cls, descriptor: Descriptor, centroids: Matrix, batches: Iterable[tuple[Ids, Matrix]]
    ) -> "Cells":
        import faiss

        nearest_cell = faiss.IndexFlatL2(descriptor.size)
        nearest_cell.add(centroids)
        shape = nearest_cell, descriptor.size, len(centroids)
        if np.dtype(descriptor.dtype) == np.float16:
            index = faiss.IndexIVFScalarQuantizer(
                *shape, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_L2, False
            )
        else:
            index = faiss.IndexIVFFlat(*shape)
        index.is_trained = True
        index.make_direct_map()
        every_id = [np.empty(0, np.int64)]
        for ids, vectors in batches:
            index.add(vectors)
            every_id.append(ids)
        return cls(index, np.concatenate(every_id), np.ones(index.ntotal, bool))

    def without(self, ids: Ids) -> "Cells":
        _, rows = self.rows(ids)
        if not len(rows):
            return self
        live = self.live.copy()
        live[rows] = False
        return replace(self, live=live)

    def rows(self, ids: Ids) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """Which of these images are here, and those ones' rows."""
        rows = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        here = (self.ids[rows] == ids) & self.live[rows]
        return here, rows[here]

    def vectors(self, rows: NDArray[np.intp]) -> Matrix:
        vectors: Matrix = self.index.reconstruct_batch(rows)
        return vectors

    def selection(self, allowed: NDArray[np.bool_] | None) -> "Selection":
        return (
            self._everything
            if allowed is None
            else Selection(self.live & allowed.take(self.ids, mode="clip"))
        )

    def nearest(self, queries: Matrix, count: int, among: "Selection", effort: Effort) -> list[Neighbours]:
        import faiss

        if among.count <= SCANNED // 4:
            vectors = self.vectors(among.rows)
            return exhaustive.scan(
                self.ids[among.rows], vectors, exhaustive.squared_lengths(vectors), queries, count
            )
        cells = self.index.nlist
        wanted = max(SCANNED, 4 * count) / among.count
        probes = {"exact": cells, "close": CLOSE_CELLS, "usual": max(MIN_CELLS, math.ceil(wanted * cells))}[
            effort
        ]
        everything = among.count == len(self.ids)
        chosen = None if everything else faiss.IDSelectorBitmap(len(among.bits), faiss.swig_ptr(among.bits))
        how = faiss.SearchParametersIVF(nprobe=min(probes, cells), sel=chosen)
        squares, rows = self.index.search(queries, min(count, among.count), params=how)
        if effort == "usual" and (rows < 0).any():  # what a filter allows may lie far from the query
            return self.nearest(queries, count, among, "exact")
        return [
            exhaustive.best(self.ids[row[row >= 0]], np.sqrt(square[row >= 0].clip(0)), count)
            for row, square in zip(rows, squares, strict=True)
        ]

    @cached_property
    def _everything(self) -> "Selection":
        return Selection(self.live)


class Selection:
    """Some of the rows of `Cells`."""

    def __init__(self, chosen: NDArray[np.bool_]) -> None:
        self.count = int(np.count_nonzero(chosen))
        self.bits = np.packbits(chosen, bitorder="little")

    @cached_property
    def rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.unpackbits(self.bits, bitorder="little"))
