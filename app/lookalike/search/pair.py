"""A scope that holds one picture, so that any method can score a pair with its usual ranking."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.search.method import Fitted, Neighbours
from lookalike.search.query import QueryImage
from lookalike_indexer.arrays import Ids, Matrix, Pixels
from lookalike_indexer.features.descriptor import Descriptor

ONLY_ID = np.array([0])


@dataclass(frozen=True)
class PairScope:
    other: QueryImage
    fit: Callable[[], Fitted]

    def nearest(
        self, descriptor: Descriptor, queries: Matrix, count: int, *, close: bool = False
    ) -> list[Neighbours]:
        distances = np.linalg.norm(queries - self.other.vector(descriptor), axis=1, keepdims=True)
        return [Neighbours(ONLY_ID, distance) for distance in distances.astype(np.float32)]

    def vectors(self, descriptor: Descriptor, ids: Ids) -> Matrix:
        return np.tile(self.other.vector(descriptor), (len(ids), 1))

    def scan(self, descriptor: Descriptor) -> Iterator[tuple[Ids, Matrix]]:
        yield ONLY_ID, self.vectors(descriptor, ONLY_ID)

    def previews(self, ids: Sequence[int]) -> list[Pixels | None]:
        return [self.other.sample.pixels for _ in ids]

    def fitted(self) -> Fitted:
        return self.fit()
