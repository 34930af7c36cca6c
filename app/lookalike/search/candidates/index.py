"""One collection's vectors of one descriptor, kept in step with the catalog by increments."""

import threading
import time
from contextlib import suppress
from dataclasses import replace

from lookalike.background import BackgroundTasks
from lookalike.search.candidates.cell_store import CellStore, Loaded, tolerated
from lookalike.search.candidates.snapshot import Snapshot
from lookalike_indexer.catalog import collections, vectors
from lookalike_indexer.catalog.fits import FitRecord
from lookalike_types.errors import Busy, NotFound

# Past this many changes, a search waits for new cells rather than hold them all in memory meanwhile.
MAX_BEHIND = 200_000
# After building in the background, rest this many times as long, so that a long import is not starved.
REST = 3
REST_AFTER_FAILURE_SECONDS = 60


class VectorIndex:
    def __init__(self, store: CellStore, background: BackgroundTasks) -> None:
        self._store = store
        self._background = background
        self._catching_up = threading.Lock()
        self._building = threading.Lock()  # nobody who holds this waits for the other lock
        self._latest = self._starting_from(None, None)
        self._superseded = False
        self._resting_until = 0.0

    @property
    def revision(self) -> int:
        return self._latest.revision

    def at(self, revision: int) -> Snapshot:
        """With all that was committed up to this revision, and perhaps more."""
        snapshot = self._latest
        altered = snapshot.file is not None and snapshot.file.was_altered()
        if altered or snapshot.revision < revision:
            with self._catching_up:
                if altered and self._latest.file == snapshot.file:
                    self._latest = self._starting_from(None, None)
                if self._latest.revision < revision:
                    self._latest = self._caught_up(self._best_start(self._latest))
                snapshot = self._latest
        if time.monotonic() >= self._resting_until and self._needs_renewing():
            self._background.submit(self._renew)
        return snapshot

    def upkeep(self) -> None:
        with self._building, suppress(Busy):  # the library is closing; a later search sees to it
            self._store.refresh()

    def _best_start(self, snapshot: Snapshot) -> Snapshot:
        """What to catch up from. Whatever can wait is left to the background."""
        store, record = self._store, self._store.record()
        behind = store.stamped_since(snapshot.revision)
        self._superseded = (record and record.token) != snapshot.token
        if record and self._superseded and (not snapshot.revision or behind > tolerated(0)):
            self._superseded = False
            if (loaded := store.load(record)) is None:
                return self._fresh()
            snapshot = self._starting_from(loaded, record)
            behind = store.stamped_since(snapshot.revision)
        return self._fresh() if behind > MAX_BEHIND else snapshot

    def _caught_up(self, snapshot: Snapshot) -> Snapshot:
        store = self._store
        with store.database.read() as db:
            revision = collections.current(db, store.collection_id).revision
            for changes in vectors.changes(db, store.collection_id, store.descriptor, snapshot.revision):
                snapshot = snapshot.changed(changes)
        return replace(snapshot, revision=revision)

    def _needs_renewing(self) -> bool:
        snapshot = self._latest
        deleted = snapshot.file is not None and snapshot.file.was_deleted()
        return self._superseded or deleted or snapshot.wants_new_cells

    def _renew(self) -> None:
        """Searches go on with the old cells until the new ones have caught up."""
        if not self._needs_renewing():
            return
        began = time.monotonic()
        self._resting_until = began + REST_AFTER_FAILURE_SECONDS
        with suppress(NotFound, Busy):  # the collection is gone, or the library is closing
            snapshot = self._caught_up(self._fresh())
            with self._catching_up:
                self._latest, self._superseded = self._caught_up(snapshot), False
            self._resting_until = time.monotonic() + REST * (time.monotonic() - began)

    def _fresh(self) -> Snapshot:
        with self._building:
            loaded = self._store.fresh()
        self._superseded = False
        return self._starting_from(loaded, self._store.record())

    def _starting_from(self, loaded: Loaded | None, record: FitRecord | None) -> Snapshot:
        return Snapshot.of(loaded, self._store.descriptor.size, record.token if record else None)
