"""Candidates from indexes in this process, each loaded when a method first needs it."""

import shutil
import threading
from pathlib import Path

from lookalike.background import BackgroundTasks
from lookalike.search.candidates.allowed import Filters
from lookalike.search.candidates.cell_store import CellStore
from lookalike.search.candidates.finder import Effort
from lookalike.search.candidates.index import VectorIndex
from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import collections
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_types.errors import Busy


class LocalFinder:
    def __init__(self, database: Database, folder: Path, background: BackgroundTasks) -> None:
        self._database = database
        self._folder = folder
        self._background = background
        self._filters = Filters(database)
        self._indexes: dict[tuple[str, str], VectorIndex] = {}
        self._lock = threading.Lock()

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
        among = self._filters.allowed(collection, allowed) if allowed else None
        return snapshot.nearest(queries, count, among, effort)

    def held(self, collection: Collection, descriptor: Descriptor, ids: Ids) -> Matrix | None:
        index = self._indexes.get((collection.epoch, descriptor.name))
        if index is None or index.revision < collection.revision:
            return None
        return index.at(collection.revision).vectors(ids)

    def upkeep(self, collection: Collection, descriptor: Descriptor) -> None:
        self._index(collection, descriptor).upkeep()

    def drop(self, collection: Collection) -> None:
        with self._lock:
            self._release_the_dead()
        shutil.rmtree(self._folder / str(collection.id), ignore_errors=True)

    def _index(self, collection: Collection, descriptor: Descriptor) -> VectorIndex:
        key = collection.epoch, descriptor.name
        if index := self._indexes.get(key):
            return index
        folder = self._folder / str(collection.id) / descriptor.name
        store = CellStore(
            self._database, folder, collection.id, collection.epoch, descriptor, self._check_open
        )
        with self._lock:
            self._release_the_dead()
            return self._indexes.setdefault(key, VectorIndex(store, self._background))

    def _release_the_dead(self) -> None:
        """Collections that any process has deleted, or replaced from a backup."""
        with self._database.read() as db:
            epochs = {collection.epoch for collection in collections.every(db)}
        self._indexes = {key: index for key, index in self._indexes.items() if key[0] in epochs}

    def _check_open(self) -> None:
        if self._background.stopping.is_set():
            raise Busy("Lookalike is closing. Try again once it has restarted.")
