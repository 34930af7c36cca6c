"""The indexes and fits of every collection."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lookalike.background import BackgroundTasks
from lookalike.search.candidates.finder import Finder
from lookalike.search.candidates.local import LocalFinder
from lookalike.search.coverage import Coverage
from lookalike.search.fitting import Fitter
from lookalike.search.method import Method
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.features.descriptor import Descriptor


class Indexes:
    def __init__(self, database: Database, cache: Path, tasks: BackgroundTasks) -> None:
        self._database = database
        self._finder: Finder = LocalFinder(database, cache / "cells", tasks)
        if not database.is_sqlite:
            from lookalike.search.candidates.postgresql import PostgresqlFinder

            self._finder = PostgresqlFinder(database, tasks)
        self._fitter = Fitter(database, tasks)
        self.nearest, self.drop = self._finder.nearest, self._finder.drop
        self.fitted, self.coverage = self._fitter.fitted, Coverage(database).of

    def vectors(self, collection: Collection, descriptor: Descriptor, ids: Ids) -> Matrix:
        if (held := self._finder.held(collection, descriptor, ids)) is not None:
            return held
        wanted = ids.tolist()
        with self._database.read() as db:
            found = vectors.of_images(db, descriptor, wanted)
        zeros = descriptor.encode(np.zeros(descriptor.size, np.float32))
        return descriptor.decode([found.get(image_id, zeros) for image_id in wanted])

    def update(self, collection: Collection, methods: Sequence[Method]) -> None:
        """Refit and rebuild what is due, so that no search has to."""
        for method in methods:
            if method.fit:
                self._fitter.upkeep(collection, method.fit, settings_changed=True)
        for descriptor in dict.fromkeys(descriptor for method in methods for descriptor in method.scanned):
            self._finder.upkeep(collection, descriptor)
