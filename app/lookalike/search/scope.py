"""One search's view of one collection."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.search.candidates.finder import Effort
from lookalike.search.index import Indexes
from lookalike.search.method import Fitted, Method, Neighbours
from lookalike.stages import Stages
from lookalike_indexer.arrays import Ids, Matrix, Pixels
from lookalike_indexer.catalog import vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_types.errors import Busy


@dataclass(frozen=True)
class Sources:
    """What every search draws on."""

    database: Database
    indexes: Indexes
    previews: Callable[[Sequence[int]], list[Pixels | None]]
    stopping: threading.Event


@dataclass(frozen=True)
class CollectionScope:
    """The `Scope` that methods are given."""

    sources: Sources
    collection: Collection
    method: Method
    stages: Stages
    allowed: Filter | None = None
    exact: bool = False

    def nearest(
        self, descriptor: Descriptor, queries: Matrix, count: int, *, close: bool = False
    ) -> list[Neighbours]:
        if self.sources.stopping.is_set():  # a search for duplicates can take minutes
            raise Busy("Lookalike is shutting down. Try again once it is back.")
        if not len(queries):
            return []
        effort: Effort = "exact" if self.exact else "close" if close else "usual"
        queries = np.ascontiguousarray(queries, np.float32)
        with self.stages.timing("candidates"):
            return self.sources.indexes.nearest(
                self.collection, descriptor, queries, count, self.allowed, effort
            )

    def vectors(self, descriptor: Descriptor, ids: Ids) -> Matrix:
        return self.sources.indexes.vectors(self.collection, descriptor, np.asarray(ids, np.int64))

    def scan(self, descriptor: Descriptor) -> Iterator[tuple[Ids, Matrix]]:
        where = [self.allowed.condition] if self.allowed else []
        return vectors.batches(self.sources.database, self.collection.id, descriptor, *where)

    def previews(self, ids: Sequence[int]) -> list[Pixels | None]:
        with self.stages.timing("previews"):
            return self.sources.previews([int(image_id) for image_id in ids])

    def fitted(self) -> Fitted:
        fit = self.method.fit
        return self.sources.indexes.fitted(self.collection, fit) if fit else {}
