"""One collection's vectors of one descriptor, kept in step with the catalog by increments."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookalike.chores import Chores
from lookalike.search.candidates import exhaustive
from lookalike.search.candidates.cell_store import CellStore
from lookalike.search.candidates.cells import Cells
from lookalike.search.candidates.finder import Effort
from lookalike.search.candidates.recent import Recent
from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import images, vectors
from lookalike_indexer.catalog.fits import FitRecord
from lookalike_indexer.catalog.vectors import Changes

# Up to this many images outside the cells, scanning them all is about as quick as looking in cells.
MAX_RECENT = 20_000
# Past this many, a search waits for new cells rather than hold them all in memory meanwhile.
MAX_BEHIND = 200_000


@dataclass(frozen=True)
class Snapshot:
    revision: int
    token: str | None  # of the stored cells that were last tried
    cells: Cells | None
    recent: Recent

    def nearest(
        self, queries: Matrix, count: int, allowed: NDArray[np.bool_] | None, effort: Effort
    ) -> list[Neighbours]:
        found = self.recent.nearest(queries, count, allowed)
        if self.cells is None:
            return found
        in_cells = self.cells.nearest(queries, count, self.cells.selection(allowed), effort)
        return exhaustive.merged(found, in_cells, count) if self.recent.count else in_cells

    def vectors(self, ids: Ids) -> Matrix:
        here, rows = self.recent.rows(ids)
        if here.all():
            return self.recent.room[rows]
        found = np.zeros((len(ids), self.recent.room.shape[1]), np.float32)
        found[here] = self.recent.room[rows]
        if self.cells is not None:
            here, rows = self.cells.rows(ids)
            found[here] = self.cells.vectors(rows)
        return found

    def changed(self, changes: Changes, revision: int) -> "Snapshot":
        stamped = np.concatenate((changes.ids, changes.gone))
        cells = self.cells and self.cells.without(stamped)
        return Snapshot(
            revision, self.token, cells, self.recent.changed(stamped, changes.ids, changes.vectors)
        )


class VectorIndex:
    def __init__(self, store: CellStore, chores: Chores) -> None:
        self._store = store
        self._chores = chores
        self._catching_up = threading.Lock()
        self._building = threading.Lock()
        self.latest = self._starting_from(None)

    def at(self, revision: int) -> Snapshot:
        if self.latest.revision < revision:
            with self._catching_up:
                if self.latest.revision < revision:
                    self.latest = self._caught_up(self.latest, revision)
        return self.latest

    def upkeep(self, tolerated: int | None = None) -> FitRecord | None:
        """Build new cells if those on disk lag too far behind the catalog."""
        with self._building:
            record = self._store.record()
            usable = record is not None and self._store.load(record) is not None
            behind = self._behind(record.revision if record and usable else 0)
            return self._store.build() if behind > (tolerated or MAX_RECENT) else record

    def _caught_up(self, snapshot: Snapshot, revision: int) -> Snapshot:
        store = self._store
        record = store.record()
        if record is not None and record.token != snapshot.token:
            snapshot = self._starting_from(record)
        behind = self._behind(snapshot.revision)
        if behind > MAX_BEHIND:
            snapshot = self._starting_from(self.upkeep(MAX_BEHIND))
        with store.database.read() as db:
            for changes in vectors.changes(db, store.collection_id, store.descriptor, snapshot.revision):
                snapshot = snapshot.changed(changes, revision)
        if behind and snapshot.recent.count > MAX_RECENT:
            self._chores.soon(self.upkeep)
        return Snapshot(revision, snapshot.token, snapshot.cells, snapshot.recent)

    def _starting_from(self, record: FitRecord | None) -> Snapshot:
        cells = record and self._store.load(record)
        revision = record.revision if record and cells else 0
        return Snapshot(revision, record and record.token, cells, Recent.empty(self._store.descriptor.size))

    def _behind(self, revision: int) -> int:
        """How many searchable images were stamped since then."""
        store = self._store
        with store.database.read() as db:
            return images.count(
                db, store.collection_id, images.stamped_since(revision), vectors.has(store.descriptor)
            )
