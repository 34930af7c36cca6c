"""Which images a filter allows, remembered and kept up to date by increments."""

import threading
from collections import OrderedDict

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import images
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database, Unindexed
from lookalike_indexer.catalog.filters import Filter

MAX_CACHED = 32
NO_IDS = np.empty(0, np.int64)


class IdSet:
    """An immutable set of image ids, so it can be the key of a cache."""

    def __init__(self, by_id: NDArray[np.bool_]) -> None:
        self.by_id = by_id  # the last is false, and stands for every id beyond it

    @classmethod
    def of(cls, ids: Ids) -> "IdSet":
        return cls(np.zeros(1, bool)).changed(NO_IDS, ids)

    def contains(self, ids: NDArray[np.integer]) -> NDArray[np.bool_]:
        return self.by_id.take(ids, mode="clip")

    def changed(self, removed: Ids, added: Ids) -> "IdSet":
        """Remove, then add. If that changes nothing, give this very set."""
        removed = removed[self.contains(removed)]
        if len(removed) == len(added) and np.array_equal(np.sort(removed), np.sort(added)):
            return self
        by_id = np.zeros(max(len(self.by_id), added.max(initial=0) + 2), bool)
        by_id[: len(self.by_id)] = self.by_id
        by_id[removed] = False
        by_id[added] = True
        return IdSet(by_id)

    def __and__(self, other: "IdSet") -> "IdSet":
        """Intersect two sets. The result's `by_id` is as long as this set's."""
        by_id, shared = np.zeros_like(self.by_id), min(len(self.by_id), len(other.by_id))
        by_id[:shared] = self.by_id[:shared] & other.by_id[:shared]
        return IdSet(by_id)


class FilterCache:
    """The images that each recently used filter allows."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: OrderedDict[tuple[str, str], tuple[int, IdSet]] = OrderedDict()
        self._lock = threading.Lock()

    def allowed(self, collection: Collection, wanted: Filter) -> IdSet:
        key = collection.epoch, wanted.key
        revision, allowed = self._known.get(key) or (collection.revision, self._first_use(collection, wanted))
        if revision < collection.revision:
            since = images.changed_since(revision)
            with self._database.read() as db:
                changed = images.ids(db, collection.id, since)
                passing = images.ids(db, collection.id, since, Unindexed(wanted.condition))
            revision, allowed = collection.revision, allowed.changed(changed, passing)
        with self._lock:
            self._known[key] = revision, allowed
            self._known.move_to_end(key)
            if len(self._known) > MAX_CACHED:
                self._known.popitem(last=False)
        return allowed

    def _first_use(self, collection: Collection, wanted: Filter) -> IdSet:
        """Find the images that a filter allows.

        The set may also have ids that are not this collection's, which no search comes upon.
        """
        with self._database.read() as db:
            if wanted.opposite is None:
                return IdSet.of(images.ids_meeting(db, collection.id, wanted.condition))
            every = IdSet(np.append(np.ones(images.last_id(db) + 1, bool), False))
            return every.changed(images.ids_meeting(db, collection.id, wanted.opposite), NO_IDS)
