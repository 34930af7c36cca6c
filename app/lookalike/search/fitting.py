"""What methods fit on a collection: made when due, stored, and shared by every process."""

import math
import secrets
import threading
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from lookalike.background import BackgroundTasks
from lookalike.search.method import Fit, Fitted
from lookalike_indexer.catalog import collections, fits, images, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.fits import REFIT_SHARE, FitRecord
from lookalike_types.errors import StorageFull

UNLABELLED_CLUSTERS = 10
# Up to this many images a refit takes moments, so a search does it first instead of leaving it for later.
QUICK_FIT = 5000


class _Loaded(NamedTuple):
    checked: int  # the collection's revision
    record: FitRecord
    arrays: Fitted


def cluster_count(collection: Collection, counts: images.Counts) -> int:
    """The paper's k: the number of labels."""
    count, labels = counts.states["present"], len(counts.labels)
    if collection.clusters:
        return min(collection.clusters, count)
    return min(labels if labels >= 2 else UNLABELLED_CLUSTERS, math.isqrt(count))


class Fitter:
    def __init__(self, database: Database, background: BackgroundTasks) -> None:
        self._database = database
        self._background = background
        self._loaded: dict[tuple[str, str], _Loaded] = {}
        self._fitting = threading.Lock()

    def fitted(self, collection: Collection, fit: Fit) -> Fitted:
        """Empty if no image has the vectors yet."""
        key = collection.epoch, _stored_name(fit)
        loaded = self._loaded.get(key)
        if loaded and loaded.checked >= collection.revision:
            return loaded.arrays
        with self._database.read() as db:
            record = fits.find(db, collection.id, _stored_name(fit))
            changed = _changed_since(db, collection, record)
        if record is None or record.images <= QUICK_FIT:
            record = self.upkeep(collection, fit) if changed else record
        elif changed >= REFIT_SHARE * record.images:
            self._background.submit(partial(self.upkeep, collection, fit), key)
        if record is None:
            return {}
        if (loaded := self._loaded.get(key)) and loaded.record.token == record.token:
            arrays = loaded.arrays
        else:
            with self._database.read() as db:
                arrays = fits.arrays(db, collection.id, _stored_name(fit))
        self._loaded[key] = _Loaded(collection.revision, record, arrays)
        return arrays

    def upkeep(self, collection: Collection, fit: Fit, *, settings_changed: bool = False) -> FitRecord | None:
        """Refit if a tenth of the collection, or its k, has changed."""
        with self._fitting, self._database.read() as db:
            collection = collections.current(db, collection.id)
            record = fits.find(db, collection.id, _stored_name(fit))
            changed = _changed_since(db, collection, record)
            if not changed and not settings_changed:
                return record
            clusters = cluster_count(collection, images.counts(db, collection.id)) if fit.uses_k else 0
            if record and changed < REFIT_SHARE * record.images and clusters == record.clusters:
                return record
            ids = images.ids(db, collection.id, vectors.has(fit.descriptor))
            sample = vectors.sample(db, fit.descriptor, ids, fit.sample)
            if not len(sample):
                return record
            arrays = fit.compute(sample, min(clusters, len(sample)))
            record = FitRecord(secrets.token_hex(8), collection.revision, len(ids), clusters)
            self._loaded[collection.epoch, _stored_name(fit)] = _Loaded(0, record, arrays)
            # With the disk full, searches go on with the fit in memory.
            with suppress(StorageFull), self._database.write() as writer:
                fits.store(writer, collection.id, _stored_name(fit), record, arrays)
            return record


def _changed_since(db: Connection, collection: Collection, record: FitRecord | None) -> int:
    return images.count(db, collection.id, images.changed_since(record.revision if record else 0))


def _stored_name(fit: Fit) -> str:
    return f"fit:{vectors.key_of(fit.descriptor)}"
