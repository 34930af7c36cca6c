"""The share of a collection that a method can search, while its vectors are still being computed."""

import time
from typing import NamedTuple

from lookalike.search.method import Method
from lookalike_indexer.catalog import images, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database

# Counting a large, incomplete collection is slow, so it gets no more than this share of the time.
COUNTING_SHARE = 0.05


class _Count(NamedTuple):
    complete_at: int = 0
    revision: int = 0
    share: float | None = None
    good_until: float = 0


class Coverage:
    """Counts each method's coverage, and caches the counts."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._counts: dict[tuple[str, str], _Count] = {}

    def of(self, collection: Collection, method: Method) -> float | None:
        """The share of present images that have all of the method's descriptors; None if all do."""
        key = collection.epoch, method.name
        last = self._counts.get(key, _Count())
        complete_at = max(last.complete_at, vectors.complete_at(collection, method.descriptors))
        if complete_at >= collection.revision:
            return None
        began = time.monotonic()
        if complete_at < last.revision and (last.revision == collection.revision or began < last.good_until):
            return last.share
        with self._database.read() as db:
            lacking = vectors.count_lacking(db, collection, method.descriptors, last.complete_at)
            if not lacking:
                self._counts[key] = _Count(complete_at=collection.revision)
                return None
            share = 1 - lacking / max(lacking, images.count(db, collection.id, images.IN_STATE["present"]))
        good_until = began + (time.monotonic() - began) / COUNTING_SHARE
        self._counts[key] = _Count(last.complete_at, collection.revision, share, good_until)
        return share
