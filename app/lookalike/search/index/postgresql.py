"""The back end that keeps an index in pgvector, so that any number of servers share it."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import lru_cache

import numpy as np

from lookalike.background import BackgroundTasks
from lookalike.search.index.lifecycle import Build, Health, Lifecycle, Status
from lookalike.search.index.segments import NOTHING, best, scan
from lookalike.search.method import Effort, Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import pgvector, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.catalog.fits import FitRecord
from lookalike_indexer.catalog.pgvector import Space
from lookalike_indexer.features.descriptor import Descriptor

MIN_NPROBE = 4
# What it costs to fetch a vector and to compare it in this process, in comparisons by the database.
FETCH_COST = 4
COMPARISON_COST = 0.015
POLL_SECONDS = 0.1


class PgvectorIndex(Lifecycle[Space | None]):
    """Searches one descriptor's vectors in pgvector.

    Catching up copies vectors into pgvector's types. A build makes an IVFFlat index of those.
    """

    min_images = 20_000  # up to here, looking at every vector is about as quick

    def __init__(
        self, database: Database, tasks: BackgroundTasks, collection: Collection, descriptor: Descriptor
    ) -> None:
        super().__init__(database, tasks, collection, descriptor, "ivfflat")
        self._descriptor = descriptor
        self._share = lru_cache(maxsize=32)(self._estimate_share)

    def nearest(
        self, revision: int, queries: Matrix, count: int, allowed: Filter | None, effort: Effort
    ) -> list[Neighbours]:
        space = self.at(revision)
        assert space  # catching up makes it
        nprobe, passes = 0, float(len(queries))  # passes over all that is allowed
        if space.lists and effort != "exact":
            share = self._share(space.revision, allowed) if allowed else 1
            if nprobe := _nprobe(space.lists, share, count, effort):
                passes *= nprobe / space.lists / share
        if passes > FETCH_COST + COMPARISON_COST * len(queries):
            return self._scan(queries, count, allowed)
        condition = allowed.condition if allowed else None
        with self._database.read() as db:
            found = pgvector.nearest(db, space, self._descriptor, queries, count, condition, nprobe)
        return [best([Neighbours(*answer)], count) for answer in found]

    def update(self) -> None:
        """Build if a build is due. One process builds at a time, and the others then find nothing due."""
        build_if_due = super().update

        def work() -> None:
            pgvector.catch_up(self._database, self._collection_id, self._descriptor)
            if self._needs_build(self._status()):
                with pgvector.build_lock(self._database):
                    build_if_due()
            self._was_updated = True

        until_stopping(work, self._tasks.stopping)

    def _build(self, status: Status, ids: Ids, record: FitRecord) -> Build:
        space = pgvector.catch_up(self._database, self._collection_id, self._descriptor)
        pgvector.create_index(self._database, space, self._descriptor, len(ids), record.token)
        return Build(record, {})

    def _open(self, build: Build) -> Space | None:
        with self._database.read() as db:
            return pgvector.find(db, self._collection_id, self._descriptor)

    def _caught_up(self, view: Space | None, revision: int) -> Space:
        if view and view.revision >= revision:
            return view
        return pgvector.catch_up(self._database, self._collection_id, self._descriptor)

    def _exists(self, record: FitRecord) -> bool:
        space = self._open(Build(record, {}))
        return bool(space and space.lists)

    def _health(self, view: Space | None) -> Health:
        """Check that the index is as it was opened.

        An index can be dropped, and a crash of PostgreSQL can lose the last catching up.
        """
        with self._database.read() as db:
            now = pgvector.find(db, self._collection_id, self._descriptor)
        is_same = (
            now and view and (now.id, now.lists) == (view.id, view.lists) and now.revision >= view.revision
        )
        return "sound" if is_same else "broken"

    def _discard_all_but(self, record: FitRecord) -> None:
        pgvector.drop_replaced(self._database, self._collection_id, self._descriptor, record.token)

    def _estimate_share(self, revision: int, allowed: Filter) -> float:
        """Estimate the share of images that a filter allows. `revision` is only part of the cache's key."""
        with self._database.read() as db:
            return pgvector.share_allowed(db, self._collection_id, allowed.condition)

    def _scan(self, queries: Matrix, count: int, allowed: Filter | None) -> list[Neighbours]:
        """Search exhaustively in this process.

        Many queries share one pass over the vectors, of which only a batch is in memory at a time.
        """
        descriptor, where = self._descriptor, [allowed.condition] if allowed else []
        found = [NOTHING] * len(queries)
        for ids, batch in vectors.batches(self._database, self._collection_id, descriptor, *where):
            nearer = scan(np.repeat(ids, descriptor.parts), descriptor.split(batch), queries, count)
            found = [best(answers, count) for answers in zip(found, nearer, strict=True)]
        return found


def until_stopping(work: Callable[[], None], stopping: threading.Event) -> None:
    """Run work that may be one long statement, without making an exit wait for it."""
    ended: Future[None] = Future()

    def run() -> None:
        try:
            work()
            ended.set_result(None)
        except Exception as error:
            ended.set_exception(error)

    threading.Thread(target=run, name="lookalike-pgvector", daemon=True).start()
    while not stopping.is_set():
        if wait([ended], POLL_SECONDS).done:
            return ended.result()
    return None


def _nprobe(lists: int, share: float, count: int, effort: Effort) -> int:
    """How many lists to look in, or 0 where it is cheaper to look at all the `share` that is allowed."""
    if share == 0:
        return 0
    nprobe = math.ceil(max(MIN_NPROBE, 0 if effort == "close" else math.sqrt(count)) / share)
    return nprobe if nprobe / lists < min(share, 0.5) else 0
