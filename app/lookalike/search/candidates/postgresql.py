"""Candidates from pgvector. This process holds no index, so any number of servers can share a database."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import lru_cache, partial

import numpy as np

from lookalike.background import BackgroundTasks
from lookalike.search.candidates import exhaustive
from lookalike.search.candidates.finder import Effort
from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import collections
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.catalog.pgvector import cells, nearest, spaces
from lookalike_indexer.catalog.pgvector.cells import Cells
from lookalike_indexer.catalog.pgvector.spaces import Space
from lookalike_indexer.features.descriptor import Descriptor

MIN_CELLS = 4
# What it costs to fetch a vector and to compare it in this process, in comparisons by the database.
FETCH_COST = 4
COMPARISON_COST = 0.015
POLL_SECONDS = 0.1
REST_SECONDS = 60  # so that a build that fails is not tried again at every search


class PostgresqlFinder:
    def __init__(self, database: Database, background: BackgroundTasks) -> None:
        self._database = database
        self._background = background
        self._asked_again_at: dict[int, float] = {}
        self._share = lru_cache(maxsize=32)(self._estimate_share)

    def nearest(
        self,
        collection: Collection,
        descriptor: Descriptor,
        queries: Matrix,
        count: int,
        allowed: Filter | None,
        effort: Effort,
    ) -> list[Neighbours]:
        condition = allowed.condition if allowed else None
        space, index = self._caught_up(collection, descriptor)
        if cells.are_due(space, index) and time.monotonic() >= self._asked_again_at.get(space.id, 0):
            self._asked_again_at[space.id] = time.monotonic() + REST_SECONDS
            self._background.submit(partial(self.upkeep, collection, descriptor), ("cells", space.id))
        probes, passes = 0, float(len(queries))  # passes over all that is allowed
        if index and effort != "exact":
            share = self._share(collection.id, space, allowed) if allowed else 1
            if probes := _probes(index, share, count, effort):
                passes *= probes / index.number / share
        with self._database.read() as db:
            if passes > FETCH_COST + COMPARISON_COST * len(queries):
                return _scanned(nearest.batches(db, space, descriptor, condition), queries, count)
            if probes:
                found = nearest.in_cells(db, space, descriptor, queries, count, condition, probes)
            else:
                found = nearest.among_all(db, space, descriptor, queries, count, condition)
        return [exhaustive.best(ids, distances, count) for ids, distances in found]

    def held(self, collection: Collection, descriptor: Descriptor, ids: Ids) -> Matrix | None:
        with self._database.read() as db:
            space = spaces.find(db, collection.id, descriptor)
            if space is None or space.revision < collection.revision:
                return None
            present, found = nearest.vectors_of(db, space, descriptor, ids)
        return found[np.searchsorted(present, ids)] if np.isin(ids, present).all() else None

    def upkeep(self, collection: Collection, descriptor: Descriptor) -> None:
        def work() -> None:
            with self._database.read() as db:
                latest = collections.current(db, collection.id)
            spaces.drop_older(self._database, collection.id, descriptor)
            space, index = self._caught_up(latest, descriptor)
            if cells.are_due(space, index):
                cells.build(self._database, space, descriptor)

        self._until_stopping(work)

    def drop(self, collection: Collection) -> None:
        """Its vectors went with it. Only its emptied cells are left."""
        self._background.submit(partial(self._until_stopping, partial(cells.drop_spare, self._database)))

    def _caught_up(self, collection: Collection, descriptor: Descriptor) -> tuple[Space, Cells | None]:
        with self._database.read() as db:
            space = spaces.find(db, collection.id, descriptor)
            if space is None or space.revision < collection.revision:
                space = spaces.catch_up(db, collection.id, descriptor)
            return space, cells.find(db, space) if space.images >= cells.MIN_IMAGES else None

    def _estimate_share(self, collection_id: int, space: Space, allowed: Filter) -> float:
        """The space's revision dates the answer."""
        with self._database.read() as db:
            return nearest.share_allowed(db, collection_id, allowed.condition)

    def _until_stopping(self, work: Callable[[], None]) -> None:
        """A build is one long statement. PostgreSQL finishes it alone, so an exit does not wait for it."""
        ended: Future[None] = Future()

        def run() -> None:
            try:
                work()
                ended.set_result(None)
            except Exception as error:
                ended.set_exception(error)

        threading.Thread(target=run, name="lookalike-cells", daemon=True).start()
        while not self._background.stopping.is_set():
            if wait([ended], POLL_SECONDS).done:
                return ended.result()
        return None


def _probes(index: Cells, share: float, count: int, effort: Effort) -> int:
    """How many cells to look in, or 0 where it is cheaper to look at all the `share` that is allowed."""
    if share == 0:
        return 0
    probes = math.ceil(max(MIN_CELLS, 0 if effort == "close" else math.sqrt(count)) / share)
    return probes if probes / index.number < min(share, 0.5) else 0


def _scanned(batches: Iterable[tuple[Ids, Matrix]], queries: Matrix, count: int) -> list[Neighbours]:
    """Many queries share one pass over the vectors, of which only a batch is held at a time."""
    found = [exhaustive.NOTHING] * len(queries)
    for ids, vectors in batches:
        nearer = exhaustive.scan(ids, vectors, exhaustive.squared_lengths(vectors), queries, count)
        found = exhaustive.merged(found, nearer, count)
    return found
