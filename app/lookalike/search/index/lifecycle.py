"""When an index or a fit catches up with its collection, and when it is built again.

- Before a search, it catches up with the collection's revision.
- It is due for a build once a tenth of the images have changed since the last one, or that one is lost.
- `update` builds what is due. A search leaves that to the background, unless it cannot do without.
- The catalog records each build, so that every process uses the same one.
"""

import logging
import math
import secrets
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Generic, Literal, NamedTuple, TypeVar

from lookalike.background import BackgroundTasks
from lookalike.search.method import Fitted
from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import collections, fits, images, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.fits import FitRecord
from lookalike_indexer.features.descriptor import BaseDescriptor
from lookalike_types.errors import Busy, NotFound, StorageFull

REFIT_SHARE = 0.1
# After a build, searches start no other for this many times as long, so that a long import is not starved.
BACKOFF_FACTOR = 3
BACKOFF_AFTER_FAILURE_SECONDS = 60

NEVER_BUILT = FitRecord(token="", revision=0, images=0, clusters=0)

log = logging.getLogger("lookalike")

View = TypeVar("View")  # what searches read: an index or a fit as it was at one revision
# A view whose build is `lost` still answers rightly. A `broken` one must not be used again.
Health = Literal["sound", "lost", "broken"]


class Build(NamedTuple):
    """What the catalog stores of one build."""

    record: FitRecord
    arrays: Fitted


class Status(NamedTuple):
    """How far a collection has changed since the last build."""

    collection: Collection
    record: FitRecord  # of the last build
    changed: int  # images, since then


class _Opened(NamedTuple, Generic[View]):
    view: View
    revision: int
    token: str
    is_due: bool


class Lifecycle(ABC, Generic[View]):
    """One index or fit of one collection. A back end says how it is built, opened and caught up.

    Searches are given a `View`, which is never changed, so they take no lock.
    """

    min_images = 0  # a collection of no more than these is searched without a build
    max_pending: float = math.inf  # so many changes make a build due, even if they are under a tenth

    def __init__(
        self,
        database: Database,
        tasks: BackgroundTasks,
        collection: Collection,
        descriptor: BaseDescriptor,
        kind: str,
    ) -> None:
        self._database = database
        self._tasks = tasks
        self._collection_id, self._epoch = collection.id, collection.epoch
        self._has_descriptor = vectors.has(descriptor)
        self._name = f"{kind}:{vectors.key_of(descriptor)}"
        self._opened: _Opened[View] | None = None
        self._unsaved: Build | None = None  # one that the catalog had no room for
        self._was_updated = False
        self._cache_failed = False  # searches then stop waiting for builds
        self._next_build_at = 0.0
        self._catching_up = threading.Lock()
        self._building = threading.Lock()  # whoever holds this never waits for the other lock

    def at(self, revision: int) -> View:
        """Give a view of all that was committed up to this revision, and perhaps of more."""
        opened = self._opened
        health = self._health(opened.view) if opened else "sound"
        if opened is None or opened.revision < revision or health == "broken" or self._was_updated:
            with self._catching_up:
                if health == "broken" and self._opened is opened:
                    self._opened = None
                if self._opened is None or self._opened.revision < revision or self._was_updated:
                    self._opened = self._refreshed(self._opened)
                opened, health = self._opened, "sound"
        if (opened.is_due or health == "lost") and time.monotonic() >= self._next_build_at:
            self._tasks.submit(self._update_in_background)
        return opened.view

    def update(self) -> None:
        """Build now, if a build is due. Of several processes that build at once, the first to finish wins."""
        with self._building:
            status = self._status()
            if self._needs_build(status):
                began = time.monotonic()
                self._next_build_at = began + BACKOFF_AFTER_FAILURE_SECONDS
                try:
                    self._save(self._new_build(status), replacing=status.record)
                except OSError as error:
                    log.warning("The search cache cannot be written, which costs time: %s", error)
                    self._cache_failed = True
                else:
                    self._next_build_at = time.monotonic() + BACKOFF_FACTOR * (time.monotonic() - began)
                    self._cache_failed = False
                finally:
                    self._discard_all_but(self._status().record)
            self._was_updated = True

    @abstractmethod
    def _build(self, status: Status, ids: Ids, record: FitRecord) -> Build:
        """Build over these images. `record` is the new build's, to be completed."""

    @abstractmethod
    def _open(self, build: Build) -> View: ...

    def _caught_up(self, view: View, revision: int) -> View:
        return view

    def _must_wait(self, status: Status, is_lost: bool) -> bool:
        """Whether a search cannot do without the build that is due."""
        return False

    def _is_outdated(self, status: Status) -> bool:
        """Whether anything but changed images calls for a build."""
        return False

    def _exists(self, record: FitRecord) -> bool:
        """Whether what this build made outside the catalog is still there, and whole."""
        return True

    def _health(self, view: View) -> Health:
        """Say whether a view can still be used. Asked before every search, so it must be quick."""
        return "sound"

    def _discard_all_but(self, record: FitRecord) -> None:
        """Delete what other builds made outside the catalog."""

    def _check_open(self) -> None:
        """Raise `Busy` if the library is closing. Long builds call this often."""
        if self._tasks.stopping.is_set():
            raise Busy("Lookalike is closing. Try again once it has restarted.")

    def _refreshed(self, opened: _Opened[View] | None) -> _Opened[View]:
        self._was_updated = False
        status = self._status()
        is_new = opened is None or opened.token != status.record.token
        is_lost = is_new and self._is_lost(status.record)
        if not self._cache_failed and self._must_wait(status, is_lost):
            self.update()
            status, is_lost = self._status(), False
        if opened is None or opened.token != status.record.token:
            build = self._last_build()
            view, token = self._open(build), build.record.token
        else:
            view, token = opened.view, opened.token
        revision, is_due = status.collection.revision, is_lost or self._cache_failed or self._is_due(status)
        return _Opened(self._caught_up(view, revision), revision, token, is_due)

    def _needs_build(self, status: Status) -> bool:
        return self._is_due(status) or self._is_outdated(status) or self._is_lost(status.record)

    def _is_due(self, status: Status) -> bool:
        tolerated = min(self.max_pending, REFIT_SHARE * status.record.images)
        return status.changed >= tolerated and status.changed > max(0, self.min_images - status.record.images)

    def _is_lost(self, record: FitRecord) -> bool:
        return record.images > self.min_images and not self._exists(record)

    def _status(self) -> Status:
        with self._database.read() as db:
            collection = collections.current(db, self._collection_id)
            record = fits.find(db, collection.id, self._name) or NEVER_BUILT
            if self._unsaved and self._unsaved.record.revision >= record.revision:
                record = self._unsaved.record
            changed = images.count(db, collection.id, images.changed_since(record.revision))
        return Status(collection, record, changed)

    def _last_build(self) -> Build:
        with self._database.read() as db:
            build = Build(*fits.load(db, self._collection_id, self._name) or (NEVER_BUILT, {}))
        unsaved = self._unsaved
        return unsaved if unsaved and unsaved.record.revision >= build.record.revision else build

    def _new_build(self, status: Status) -> Build:
        with self._database.read() as db:
            ids = images.ids(db, self._collection_id, self._has_descriptor)
        record = FitRecord(secrets.token_hex(8), status.collection.revision, len(ids), clusters=0)
        return self._build(status, ids, record) if len(ids) > self.min_images else Build(record, {})

    def _save(self, build: Build, replacing: FitRecord) -> None:
        try:
            with self._database.write() as db:
                if collections.current(db, self._collection_id).epoch != self._epoch:
                    raise NotFound("The collection was restored from a backup meanwhile. Try again.")
                stored = fits.find(db, self._collection_id, self._name) or NEVER_BUILT
                if stored == replacing or self._unsaved:
                    fits.store(db, self._collection_id, self._name, *build)
            self._unsaved = None
        except StorageFull:
            self._unsaved = build

    def _update_in_background(self) -> None:
        if time.monotonic() >= self._next_build_at:
            with suppress(NotFound, Busy):  # the collection is gone, or the library is closing
                self.update()
