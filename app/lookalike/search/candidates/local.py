"""Candidates from indexes in this process, each loaded when a method first needs it."""

import shutil
from pathlib import Path

from lookalike.chores import Chores
from lookalike.search.candidates.allowed import AllowedImages
from lookalike.search.candidates.cell_store import CellStore
from lookalike.search.candidates.finder import Effort
from lookalike.search.candidates.index import VectorIndex
from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.features.descriptor import Descriptor


class LocalFinder:
    def __init__(self, database: Database, folder: Path, chores: Chores) -> None:
        self._database = database
        self._folder = folder
        self._chores = chores
        self._allowed = AllowedImages(database)
        self._indexes: dict[tuple[str, str], VectorIndex] = {}

    def nearest(
        self,
        collection: Collection,
        descriptor: Descriptor,
        queries: Matrix,
        count: int,
        allowed: Filter | None,
        effort: Effort,
    ) -> list[Neighbours]:
        snapshot = self._index(collection, descriptor).at(collection.revision)
        mask = self._allowed.mask(collection, allowed) if allowed else None
        return snapshot.nearest(queries, count, mask, effort)

    def held(self, collection: Collection, descriptor: Descriptor, ids: Ids) -> Matrix | None:
        index = self._indexes.get((collection.epoch, descriptor.name))
        if index is None or index.latest.revision < collection.revision:
            return None
        return index.latest.vectors(ids)

    def upkeep(self, collection: Collection, descriptor: Descriptor) -> None:
        self._index(collection, descriptor).upkeep()

    def drop(self, collection: Collection) -> None:
        self._indexes = {
            key: index for key, index in self._indexes.copy().items() if key[0] != collection.epoch
        }
        shutil.rmtree(self._folder / str(collection.id), ignore_errors=True)

    def _index(self, collection: Collection, descriptor: Descriptor) -> VectorIndex:
        key = collection.epoch, descriptor.name
        if index := self._indexes.get(key):
            return index
        store = CellStore(self._database, self._folder / str(collection.id), collection.id, descriptor)
        return self._indexes.setdefault(key, VectorIndex(store, self._chores))
