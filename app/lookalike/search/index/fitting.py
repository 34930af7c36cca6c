"""What a method fits on a collection, such as `two-phase`'s clusters."""

import math

from lookalike.background import BackgroundTasks
from lookalike.search.index.lifecycle import Build, Lifecycle, Status
from lookalike.search.method import Fit, Fitted
from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import images, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.fits import FitRecord

UNLABELLED_CLUSTERS = 10
# Up to this many images a refit takes moments, so a search does it first instead of leaving it for later.
QUICK_FIT = 5000


def cluster_count(collection: Collection, counts: images.Counts) -> int:
    """The paper's k: the number of labels."""
    count, labels = counts.states["present"], len(counts.labels)
    if collection.clusters:
        return min(collection.clusters, count)
    return min(labels if labels >= 2 else UNLABELLED_CLUSTERS, math.isqrt(count))


class StoredFit(Lifecycle[Fitted]):
    """A method's fit on one collection.

    Its view is the fitted arrays, which are empty while no image has the vectors.
    """

    def __init__(self, database: Database, tasks: BackgroundTasks, collection: Collection, fit: Fit) -> None:
        super().__init__(database, tasks, collection, fit.descriptor, "fit")
        self._fit = fit

    def _build(self, status: Status, ids: Ids, record: FitRecord) -> Build:
        clusters = self._k(status.collection)
        with self._database.read() as db:
            sample = vectors.sample(db, self._fit.descriptor, ids, self._fit.sample)
        arrays = self._fit.compute(sample, min(clusters, len(sample))) if len(sample) else {}
        return Build(record._replace(clusters=clusters), arrays)

    def _open(self, build: Build) -> Fitted:
        return build.arrays

    def _must_wait(self, status: Status, is_lost: bool) -> bool:
        return status.record.images <= QUICK_FIT and (self._is_due(status) or self._is_outdated(status))

    def _is_outdated(self, status: Status) -> bool:
        return status.record.images > 0 and self._k(status.collection) != status.record.clusters

    def _k(self, collection: Collection) -> int:
        if not self._fit.uses_k:
            return 0
        with self._database.read() as db:
            return cluster_count(collection, images.counts(db, collection.id))
