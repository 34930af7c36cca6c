"""Which images a filter allows, remembered and kept up to date by increments."""

import threading
from collections import OrderedDict

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import images
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter

REMEMBERED = 32


class Allowed:
    """A set of image ids. Never changed, so what is worked out from one holds for as long as it lives."""

    def __init__(self, by_id: NDArray[np.bool_]) -> None:
        self._by_id = by_id  # the last is false, and stands for every id beyond it

    def holds(self, ids: Ids) -> NDArray[np.bool_]:
        return self._by_id.take(ids, mode="clip")

    def changed(self, stamped: Ids, passing: Ids) -> "Allowed":
        held = stamped[self.holds(stamped)]
        if len(held) == len(passing) and np.array_equal(np.sort(held), np.sort(passing)):
            return self
        by_id = np.zeros(max(len(self._by_id), passing.max(initial=0) + 2), bool)
        by_id[: len(self._by_id)] = self._by_id
        by_id[held] = False
        by_id[passing] = True
        return Allowed(by_id)


class Filters:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: OrderedDict[tuple[str, str], tuple[int, Allowed]] = OrderedDict()
        self._lock = threading.Lock()

    def allowed(self, collection: Collection, wanted: Filter) -> Allowed:
        key = collection.epoch, wanted.key
        revision, allowed = self._known.get(key) or (0, Allowed(np.zeros(1, bool)))
        if revision < collection.revision:
            since = [images.changed_since(revision)] if revision else []
            with self._database.read() as db:
                stamped = images.ids(db, collection.id, *since) if since else np.empty(0, np.int64)
                passing = images.ids(db, collection.id, wanted.condition, *since)
            revision, allowed = collection.revision, allowed.changed(stamped, passing)
        with self._lock:
            self._known[key] = revision, allowed
            self._known.move_to_end(key)
            if len(self._known) > REMEMBERED:
                self._known.popitem(last=False)
        return allowed
