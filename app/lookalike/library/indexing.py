"""An indexing run as users ask for it: which folders and methods, then updating the search indexes."""

import os
from collections.abc import Sequence

from lookalike.search import methods
from lookalike.search.store import DEMO_FOLDER, Store
from lookalike_indexer.catalog import collections, folders, images
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.paths import as_on_disk, as_text, relative_to
from lookalike_indexer.sync import roots
from lookalike_indexer.sync.describe import Recipe
from lookalike_indexer.sync.labels import check_labels
from lookalike_indexer.sync.run import Run
from lookalike_indexer.sync.workers import LocalWorkers, Workers
from lookalike_types.errors import InvalidRequest
from lookalike_types.options import IndexOptions
from lookalike_types.reports import IndexReport, OnProgress, Progress


class Indexing:
    """Checks the options of a run, stores its folders, runs it and updates the search indexes."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def check(self, paths: Sequence[bytes], options: IndexOptions) -> None:
        check_labels(options.get("labels"))
        for name in [*options["with_methods"], *options["without_methods"]]:
            methods.named(name)
        with self._store.database.read() as db:
            collection = collections.find(db, options["collection"])
            known = [folder.path for folder in folders.every(db, collection.id)] if collection else []
        for path in paths:
            if path not in map(as_on_disk, known):  # a known one may only be unmounted
                roots.check_is_folder(path)
            if relative_to(os.fsencode(self._store.cache), path) is not None:
                raise InvalidRequest(
                    f"{as_text(path)} is Lookalike's own cache. Name a folder of your pictures."
                )

    def run(
        self,
        paths: Sequence[bytes],
        options: IndexOptions,
        on_progress: OnProgress,
        cores: int | None = None,
        scheduler: str | None = None,
    ) -> IndexReport:
        self.check(paths, options)
        for descriptor in methods.descriptors_of(map(methods.named, options["with_methods"])):
            descriptor.prepare()  # before the collection remembers a method that cannot run
        collection, hidden = self._register(paths, options)
        recipe, notes = self._store.recipe(collection.methods)
        run = Run(
            self._store.database,
            collection.id,
            recipe,
            self.workers(recipe, cores, scheduler),
            self._store.folder,
            on_progress,
            self._store.pictures.erase,
            options["retry_failed"],
            options["reread"],
            IndexReport(removed=hidden, notes=notes),
        )
        ours = [os.fsencode(folder) for folder in (self._store.cache, self._store.folder / DEMO_FOLDER)]
        run.sync(paths, ours, self._store.settings.follow_links)
        on_progress(Progress("fitting", 0, None, run.report))
        self.update_indexes(collection)
        return run.report

    def update_indexes(self, collection: Collection) -> None:
        """Refit and rebuild what is due, so that no search has to."""
        with self._store.database.read() as db:
            collection = collections.current(db, collection.id)
        self._store.indexes.update(collection, methods.switched_on(collection.methods))

    def _register(self, paths: Sequence[bytes], options: IndexOptions) -> tuple[Collection, int]:
        """Store the folders and options. Returns the collection, and how many images are newly excluded."""
        collection = self._store.collection(
            options["collection"], create=bool(paths or options["with_methods"] or options["without_methods"])
        )
        with self._store.database.write() as db:
            switched = options["with_methods"], options["without_methods"]
            changes = methods.switch(collections.current(db, collection.id), *switched)
            collections.change(db, collection.id, **changes)
            hidden = roots.register(db, collection.id, paths, options.get("labels"), options.get("excludes"))
            if options["include_forgotten"]:
                for folder in roots.related(folders.every(db, collection.id), paths):
                    forgotten = images.in_folder(folder.id), images.IN_STATE["forgotten"]
                    images.mark_changed(db, collection.id, *forgotten, forgotten=False)
            return collections.current(db, collection.id), hidden

    def workers(self, recipe: Recipe, cores: int | None, scheduler: str | None = None) -> Workers:
        if scheduler:
            from lookalike_indexer.sync.dask_workers import DaskWorkers

            return DaskWorkers(scheduler)
        heavy = any(descriptor.heavy for descriptor in recipe.descriptors)
        return LocalWorkers(cores or self._store.settings.workers, heavy)
