"""Which images a filter allows, remembered and kept up to date by increments."""

import threading
from collections import OrderedDict

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.catalog import images
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter

REMEMBERED = 32

Mask = NDArray[np.bool_]


class AllowedImages:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._masks: OrderedDict[tuple[str, str], tuple[int, Mask]] = OrderedDict()
        self._lock = threading.Lock()

    def mask(self, collection: Collection, allowed: Filter) -> Mask:
        """Indexed by image id. Its last entry is false, so ids beyond it can be clipped."""
        key = collection.epoch, allowed.key
        revision, mask = self._masks.get(key, (0, np.zeros(1, bool)))
        if revision < collection.revision:
            revision, mask = collection.revision, self._updated(mask, collection.id, allowed, revision)
        with self._lock:
            self._masks[key] = revision, mask
            self._masks.move_to_end(key)
            if len(self._masks) > REMEMBERED:
                self._masks.popitem(last=False)
        return mask

    def _updated(self, mask: Mask, collection_id: int, allowed: Filter, since: int) -> Mask:
        stamped = [images.stamped_since(since)] if since else []
        with self._database.read() as db:
            stale = images.ids(db, collection_id, *stamped) if since else np.empty(0, np.int64)
            passing = images.ids(db, collection_id, allowed.condition, *stamped)
        updated = np.zeros(max(len(mask), passing.max(initial=0) + 2), bool)
        updated[: len(mask)] = mask
        updated[stale[stale < len(updated)]] = False
        updated[passing] = True
        return updated
