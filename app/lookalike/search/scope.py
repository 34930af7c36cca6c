"""The two kinds of `Scope` that methods are given: a collection, and a single picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.search import methods
from lookalike.search.method import Effort, Fit, Fitted, Method, Neighbours, Postings
from lookalike.search.query import QueryImage
from lookalike.search.store import Store
from lookalike.stages import Stages
from lookalike_indexer.arrays import Ids, Matrix, Pixels
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.features.descriptor import Descriptor, LocalDescriptor
from lookalike_types.errors import Busy, FileUnavailable

ONLY_ID = np.array([0])


@dataclass(frozen=True)
class CollectionScope:
    """The images of a collection that pass a search's filter."""

    store: Store
    collection: Collection
    stages: Stages
    allowed: Filter | None = None
    exact: bool = False

    def nearest(
        self, descriptor: Descriptor, queries: Matrix, count: int, *, close: bool = False
    ) -> list[Neighbours]:
        if self.store.tasks.stopping.is_set():  # a search for duplicates can take minutes
            raise Busy("Lookalike is shutting down. Try again once it is back.")
        if not len(queries):
            return []
        effort: Effort = "exact" if self.exact else "close" if close else "usual"
        queries = np.ascontiguousarray(queries, np.float32)
        with self.stages.timing("candidates"):
            return self.store.indexes.nearest(
                self.collection, descriptor, queries, count, self.allowed, effort
            )

    def vectors(self, descriptor: Descriptor, ids: Ids) -> Matrix:
        return self.store.indexes.vectors(self.collection, descriptor, np.asarray(ids, np.int64))

    def segments(self, descriptor: LocalDescriptor) -> list[Postings]:
        return self.store.indexes.postings(self.collection, descriptor, self.allowed)

    def records(self, descriptor: LocalDescriptor, ids: Ids) -> list[bytes | None]:
        return self.store.indexes.records(descriptor, np.asarray(ids, np.int64))

    def previews(self, ids: Sequence[int]) -> list[Pixels | None]:
        with self.stages.timing("previews"):
            return self.store.pictures.previews_by_id([int(image_id) for image_id in ids])

    def fitted(self, fit: Fit) -> Fitted:
        return self.store.indexes.fitted(self.collection, fit)

    def coverage(self, method: Method) -> float | None:
        if method not in methods.switched_on(self.collection.methods):
            return None
        share = self.store.indexes.coverage(self.collection, method)
        return 1 if share is None else share


@dataclass(frozen=True)
class PairScope:
    """One picture, as image 0, so that any method can score a pair. `collection` lends its fits."""

    other: QueryImage
    collection: CollectionScope | None = None

    def nearest(
        self, descriptor: Descriptor, queries: Matrix, count: int, *, close: bool = False
    ) -> list[Neighbours]:
        parts = descriptor.split(self.other.vector(descriptor))
        distances = np.linalg.norm(queries[:, None] - parts, axis=2).min(axis=1, keepdims=True)
        return [Neighbours(ONLY_ID, distance) for distance in distances.astype(np.float32)]

    def vectors(self, descriptor: Descriptor, ids: Ids) -> Matrix:
        return np.tile(self.other.vector(descriptor), (len(ids), 1))

    def segments(self, descriptor: LocalDescriptor) -> list[Postings]:
        return [Postings(descriptor.invert(ONLY_ID, [self.other.record(descriptor)]), np.ones(1, bool))]

    def records(self, descriptor: LocalDescriptor, ids: Ids) -> list[bytes | None]:
        return [self.other.record(descriptor)] * len(ids)

    def previews(self, ids: Sequence[int]) -> list[Pixels | None]:
        try:
            return [self.other.decoded.pixels for _ in ids]
        except FileUnavailable:
            return [None] * len(ids)

    def fitted(self, fit: Fit) -> Fitted:
        return self.collection.fitted(fit) if self.collection else {}

    def coverage(self, method: Method) -> float | None:
        if self.collection:
            return self.collection.coverage(method)
        return 1 if method in methods.switched_on([]) else None
