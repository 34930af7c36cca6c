"""Candidates from pgvector. This process holds no index, so any number of servers can share a database."""

import math
from functools import partial

from sqlalchemy import Connection

from lookalike.chores import Chores
from lookalike.search.candidates import exhaustive
from lookalike.search.candidates.finder import Effort
from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import collections, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.catalog.pgvector import cells, nearest, spaces
from lookalike_indexer.catalog.pgvector.cells import Cells
from lookalike_indexer.catalog.pgvector.spaces import Space
from lookalike_indexer.features.descriptor import Descriptor

# A usual search looks at this many allowed vectors for each that it wants, in this many cells at the least.
SCANNED_EACH = 10
MIN_CELLS = 16
CLOSE_CELLS = 3
# Fetching a vector into this process costs about as much as comparing it with this many queries in place.
FETCH_COST = 12


class PostgresqlFinder:
    def __init__(self, database: Database, chores: Chores) -> None:
        self._database = database
        self._chores = chores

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
        space = self._caught_up(collection, descriptor)
        with self._database.read() as db:
            index = cells.find(db, space) if space.images >= cells.MIN_IMAGES else None
            if cells.are_due(space, index):
                self._chores.soon(partial(self.upkeep, collection, descriptor), ("cells", space.id))
            probes = index and _probes(db, collection, space, index, count, allowed, effort)
            if probes:
                found = nearest.in_cells(db, space, descriptor, queries, count, condition, probes)
            elif len(queries) <= FETCH_COST:
                found = nearest.among_all(db, space, descriptor, queries, count, condition)
            else:
                return self._scanned_here(collection, descriptor, queries, count, allowed)
        return [exhaustive.best(ids, distances, count) for ids, distances in found]

    def held(self, collection: Collection, descriptor: Descriptor, ids: Ids) -> Matrix | None:
        return None

    def upkeep(self, collection: Collection, descriptor: Descriptor) -> None:
        with self._database.read() as db:
            collection = collections.current(db, collection.id)
        spaces.drop_older(self._database, collection.id, descriptor)
        space = self._caught_up(collection, descriptor)
        with self._database.read() as db:
            due = cells.are_due(space, cells.find(db, space))
        if due:
            cells.build(self._database, space, descriptor)

    def drop(self, collection: Collection) -> None:
        """Its vectors went with it. Its empty cells are left."""
        self._chores.soon(partial(cells.drop_spare, self._database))

    def _caught_up(self, collection: Collection, descriptor: Descriptor) -> Space:
        with self._database.read() as db:
            space = spaces.find(db, collection.id, descriptor)
        if space and space.revision >= collection.revision:
            return space
        return spaces.catch_up(self._database, collection.id, descriptor)

    def _scanned_here(
        self,
        collection: Collection,
        descriptor: Descriptor,
        queries: Matrix,
        count: int,
        allowed: Filter | None,
    ) -> list[Neighbours]:
        """Many queries share one pass over the vectors, a batch at a time."""
        where = [allowed.condition] if allowed else []
        found = [exhaustive.NOTHING] * len(queries)
        for ids, batch in vectors.batches(self._database, collection.id, descriptor, *where):
            nearer = exhaustive.scan(ids, batch, exhaustive.squared_lengths(batch), queries, count)
            found = exhaustive.merged(found, nearer, count)
        return found


def _probes(
    db: Connection,
    collection: Collection,
    space: Space,
    index: Cells,
    count: int,
    allowed: Filter | None,
    effort: Effort,
) -> int | None:
    """How many cells to look in, or None where looking at every allowed vector is the better way."""
    if effort == "exact":
        return None
    share = nearest.share_allowed(db, collection.id, allowed.condition) if allowed else 1
    if share == 0:
        return None
    wanted = SCANNED_EACH * count * index.number / space.images
    probes = math.ceil((CLOSE_CELLS if effort == "close" else max(MIN_CELLS, wanted)) / share)
    return probes if probes / index.number < min(share, 0.5) else None
