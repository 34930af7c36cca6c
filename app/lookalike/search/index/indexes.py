"""The indexes and fits of every collection, each opened when a search first needs it."""

import secrets
import shutil
import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from lookalike.background import BackgroundTasks
from lookalike.search.index.allowed import FilterCache, IdSet
from lookalike.search.index.clusters import ClusterTree, StoredClusters
from lookalike.search.index.coverage import Coverage
from lookalike.search.index.fitting import StoredFit
from lookalike.search.index.lifecycle import Lifecycle
from lookalike.search.index.local import LocalFeatureIndex, LocalVectorIndex
from lookalike.search.index.segments import best
from lookalike.search.method import Effort, Fit, Fitted, Method, Neighbours, Postings
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.caching import cached_property
from lookalike_indexer.catalog import collections, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.features.descriptor import BaseDescriptor, Descriptor, LocalDescriptor
from lookalike_types.errors import Busy

if TYPE_CHECKING:
    from lookalike.search.index.postgresql import PgvectorIndex

Opened = TypeVar("Opened", bound=Lifecycle[Any])


class Indexes:
    """Opens the indexes and fits, and searches them.

    Every answer includes all that was committed up to `collection.revision`.
    """

    def __init__(self, database: Database, cache: Path, tasks: BackgroundTasks) -> None:
        self._database = database
        self._cache = cache
        self._tasks = tasks
        self._filters = FilterCache(database)
        self._open: dict[tuple[str, Hashable], Lifecycle[Any]] = {}  # by the collection's epoch first
        self._lock = threading.Lock()
        self.coverage = Coverage(database).of

    def nearest(
        self,
        collection: Collection,
        descriptor: Descriptor,
        queries: Matrix,
        count: int,
        allowed: Filter | None,
        effort: Effort,
    ) -> list[Neighbours]:
        """For each query, the nearest allowed images. An image is as near as the nearest of its parts."""
        index, entries = self._vector_index(collection, descriptor), count * descriptor.parts
        if isinstance(index, LocalVectorIndex):
            among = self.allowed(collection, allowed)
            found = index.nearest(collection.revision, queries, entries, among, effort)
        else:
            found = index.nearest(collection.revision, queries, entries, allowed, effort)
        return found if descriptor.parts == 1 else [best([near], count, distinct=True) for near in found]

    def postings(
        self, collection: Collection, descriptor: LocalDescriptor, allowed: Filter | None
    ) -> list[Postings]:
        segments = self._feature_index(collection, descriptor).at(collection.revision).segments
        among = self.allowed(collection, allowed)
        return [Postings(segment.lists, segment.searchable(among).by_id) for segment in segments]

    def vectors(self, collection: Collection, descriptor: Descriptor, ids: Ids) -> Matrix:
        """These images' vectors, in order; zeros for an image that lacks one."""
        index = self._open.get((collection.epoch, descriptor.name))
        if isinstance(index, LocalVectorIndex):
            cached = index.cached_vectors(collection.revision, ids)
            if cached is not None:
                return cached
        zeros = descriptor.encode(np.zeros(descriptor.size, np.float32))
        return descriptor.decode([record or zeros for record in self.records(descriptor, ids)])

    def records(self, descriptor: BaseDescriptor, ids: Ids) -> list[bytes | None]:
        """What the catalog stores for these images, in order."""
        wanted = ids.tolist()
        with self._database.read() as db:
            return list(map(vectors.of_images(db, descriptor, wanted).get, wanted))

    def record(self, descriptor: BaseDescriptor, image_id: int) -> bytes | None:
        return self.records(descriptor, np.array([image_id]))[0]

    def fitted(self, collection: Collection, fit: Fit) -> Fitted:
        return self._stored_fit(collection, fit).at(collection.revision)

    def clusters(self, collection: Collection, fit: Fit) -> ClusterTree:
        return self._stored_clusters(collection, fit).at(collection.revision)

    def allowed(self, collection: Collection, wanted: Filter | None) -> IdSet | None:
        """The images that pass a filter; None for no filter."""
        return self._filters.allowed(collection, wanted) if wanted else None

    def update(self, collection: Collection, methods: Sequence[Method]) -> None:
        """Refit and rebuild what is due for these methods, so that no search has to."""
        with suppress(Busy):  # the library is closing; a later search sees to it
            for fit in dict.fromkeys(method.fit for method in methods if method.fit):
                self._stored_fit(collection, fit).update()
                self._stored_clusters(collection, fit).update_if_large()
            for descriptor in dict.fromkeys(each for method in methods for each in method.scanned):
                if isinstance(descriptor, LocalDescriptor):
                    self._feature_index(collection, descriptor).update()
                else:
                    self._vector_index(collection, descriptor).update()

    def drop(self, collection: Collection) -> None:
        """Free what was kept for a collection that has been deleted."""
        with self._lock:
            self._close_deleted()
        if not self._database.is_sqlite:
            from lookalike.search.index.postgresql import until_stopping
            from lookalike_indexer.catalog.pgvector import drop_orphans

            work = partial(drop_orphans, self._database)
            self._tasks.submit(partial(until_stopping, work, self._tasks.stopping))

    def _stored_fit(self, collection: Collection, fit: Fit) -> StoredFit:
        return self._opened(collection, ("fit", fit.descriptor.name), StoredFit, fit)

    def _stored_clusters(self, collection: Collection, fit: Fit) -> StoredClusters:
        stored = self._stored_fit(collection, fit)
        return self._opened(collection, ("clusters", fit.descriptor.name), StoredClusters, fit, stored)

    def _feature_index(self, collection: Collection, descriptor: LocalDescriptor) -> LocalFeatureIndex:
        return self._opened(collection, descriptor.name, LocalFeatureIndex, descriptor, self._folder)

    def _vector_index(
        self, collection: Collection, descriptor: Descriptor
    ) -> "LocalVectorIndex | PgvectorIndex":
        if self._database.is_sqlite:
            return self._opened(collection, descriptor.name, LocalVectorIndex, descriptor, self._folder)
        from lookalike.search.index.postgresql import PgvectorIndex

        return self._opened(collection, descriptor.name, PgvectorIndex, descriptor)

    def _opened(
        self, collection: Collection, name: Hashable, kind: Callable[..., Opened], *rest: Any
    ) -> Opened:
        key = collection.epoch, name
        if (opened := self._open.get(key)) is None:
            with self._lock:
                self._close_deleted()
                opened = self._open.setdefault(key, kind(self._database, self._tasks, collection, *rest))
        return cast(Opened, opened)

    def _close_deleted(self) -> None:
        """Let go of collections that any process has deleted, or replaced from a backup."""
        folders = list(self._folder.glob("*"))
        with self._database.read() as db:
            epochs = {str(collection.id): collection.epoch for collection in collections.every(db)}
        self._open = {key: opened for key, opened in self._open.items() if key[0] in epochs.values()}
        for folder in folders:
            if folder.name not in epochs:
                shutil.rmtree(folder, ignore_errors=True)

    @cached_property
    def _folder(self) -> Path:
        """Where files are kept. On PostgreSQL each server's folder has a name of its own."""
        if self._database.is_sqlite:
            return self._cache / "cells"
        parent, name = self._cache / "postgresql", f"cells-{secrets.token_hex(8)}"
        if not parent.exists():
            with suppress(OSError):  # of processes that start together, only the first can rename its own
                (self._cache / name / name).mkdir(parents=True)
                (self._cache / name).rename(parent)
            shutil.rmtree(self._cache / name, ignore_errors=True)
        return min(parent.glob("cells-*"), default=parent / name)
