"""Exact nearest neighbours, by looking at every vector."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from lookalike.search.method import Neighbours, by_distance
from lookalike_indexer.arrays import Ids, Matrix, Vector

MAX_PAIRS = 2**22  # distances held at once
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
    found = []
    for query, rough in _rough_distances(vectors, offsets, queries):
        # The quick form loses digits near zero, so it only chooses which rows are measured properly.
        rows = np.flatnonzero(rough <= np.partition(rough, count - 1)[count - 1] + slack)
        differences = vectors[rows]
        differences -= query
        found.append(best(ids[rows], np.sqrt(squared_lengths(differences)), count))
    return found


def best(ids: Ids, distances: Vector, count: int) -> Neighbours:
    order = by_distance(ids, distances)[:count]
    return Neighbours(ids[order], distances[order])


def merged(first: Sequence[Neighbours], second: Sequence[Neighbours], count: int) -> list[Neighbours]:
    return [
        best(np.concatenate((one.ids, other.ids)), np.concatenate((one.distances, other.distances)), count)
        for one, other in zip(first, second, strict=True)
    ]


def _rough_distances(vectors: Matrix, offsets: Vector, queries: Matrix) -> Iterator[tuple[Vector, Vector]]:
    """Squared distances, less the query's own squared length."""
    step = max(1, MAX_PAIRS // len(vectors))
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        rough = (np.float32(-2) * block) @ vectors.T
        rough += offsets
        yield from zip(block, rough, strict=True)
