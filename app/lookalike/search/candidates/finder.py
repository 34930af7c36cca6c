"""The nearest-candidates call, which each kind of database answers in its own way."""

from typing import Literal, Protocol

from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.features.descriptor import Descriptor

# `close` wants only near-identical vectors; `exact` looks at every one.
Effort = Literal["close", "usual", "exact"]


class Finder(Protocol):
    """Every call first catches up with `collection.revision`."""

    def nearest(
        self,
        collection: Collection,
        descriptor: Descriptor,
        queries: Matrix,
        count: int,
        allowed: Filter | None,
        effort: Effort,
    ) -> list[Neighbours]: ...

    def held(self, collection: Collection, descriptor: Descriptor, ids: Ids) -> Matrix | None:
        """These images' vectors, if they can be had more cheaply than from the catalog."""

    def upkeep(self, collection: Collection, descriptor: Descriptor) -> None:
        """After indexing: do now whatever slow work the next search would need."""

    def drop(self, collection: Collection) -> None:
        """The collection has been deleted."""
