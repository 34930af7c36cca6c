"""Exact nearest neighbours, by looking at every vector."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lookalike.search.method import Neighbours, by_distance
from lookalike_indexer.arrays import Ids, Matrix, Vector

MAX_PAIRS = 2**21  # distances held at once
MEASURED = 256  # differences held at once
MIN_FOLD = 512
FINITE = np.float32(1e38)
ROUNDING = 1e-5

NOTHING = Neighbours(np.empty(0, np.int64), np.empty(0, np.float32))


def squared_lengths(vectors: Matrix) -> Vector:
    lengths: Vector = np.einsum("ij,ij->i", vectors, vectors)
    return lengths


def scan(
    ids: Ids,
    vectors: Matrix,
    lengths: Vector,
    queries: Matrix,
    count: int,
    keep: NDArray[np.bool_] | None = None,
) -> list[Neighbours]:
    """`lengths` are the vectors' squared lengths; `keep` marks the rows that may be returned."""
    count = min(count, len(ids) if keep is None else int(np.count_nonzero(keep)))
    if count == 0:
        return [NOTHING] * len(queries)
    slack = ROUNDING * (lengths.max() + squared_lengths(queries).max())
    offsets = lengths if keep is None else np.where(keep, lengths, np.inf)
    found: list[Neighbours] = []
    step = max(1, MAX_PAIRS // len(vectors))
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        # Squared distances less the query's own squared length. This quick form loses digits near
        # zero, so it only chooses which pairs are measured properly.
        rough = (np.float32(-2) * block) @ vectors.T
        rough += offsets
        askers, rows = np.divmod(np.flatnonzero(rough <= _bounds(rough, count) + slack), len(vectors))
        distances = _distances(block, askers, vectors, rows)
        firsts = np.searchsorted(askers, np.arange(len(block)))
        chosen = np.lexsort((ids[rows], distances, askers))[firsts[:, None] + np.arange(count)]
        found += map(Neighbours, ids[rows[chosen]], distances[chosen])
    return found


def best(ids: Ids, distances: Vector, count: int) -> Neighbours:
    order = by_distance(ids, distances)[:count]
    return Neighbours(ids[order], distances[order])


def merged(first: Sequence[Neighbours], second: Sequence[Neighbours], count: int) -> list[Neighbours]:
    return [
        best(np.concatenate((one.ids, other.ids)), np.concatenate((one.distances, other.distances)), count)
        for one, other in zip(first, second, strict=True)
    ]


def _bounds(values: Matrix, count: int) -> Matrix:
    """For each row, a finite value that its `count` smallest do not pass, and nearly all others do.

    Rows are first folded to the minima of their columns, which is quicker than partitioning them whole.
    """
    if (folds := values.shape[1] // max(MIN_FOLD, 16 * count)) > 1:
        width = values.shape[1] // folds
        values = values[:, : folds * width].reshape(len(values), folds, width).min(axis=1)
    return np.minimum(np.partition(values, count - 1)[:, count - 1, None], FINITE)


def _distances(queries: Matrix, askers: NDArray[np.intp], vectors: Matrix, rows: NDArray[np.intp]) -> Vector:
    squares = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), MEASURED):
        part = slice(start, start + MEASURED)
        differences = vectors[rows[part]]
        differences -= queries if len(queries) == 1 else queries[askers[part]]
        squares[part] = squared_lengths(differences)
    return np.sqrt(squares)
