"""An indexing run as users ask for it: which folders, which methods, and the upkeep afterwards."""

import os
from collections.abc import Sequence
from functools import partial

from lookalike.search import methods
from lookalike.search.store import DEMO_FOLDER, Store
from lookalike_indexer.catalog import collections, folders, images
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.paths import as_text, relative_to
from lookalike_indexer.sync import roots
from lookalike_indexer.sync.describe import Recipe
from lookalike_indexer.sync.exclusions import Exclusions
from lookalike_indexer.sync.run import Run
from lookalike_indexer.sync.walk import WalkRules
from lookalike_indexer.sync.workers import LocalWorkers, Workers
from lookalike_types.errors import InvalidRequest
from lookalike_types.options import IndexOptions
from lookalike_types.reports import IndexReport, OnProgress, Progress


class Indexing:
    def __init__(self, store: Store) -> None:
        self._store = store

    def check(self, paths: Sequence[bytes], options: IndexOptions) -> None:
        roots.check_labels(options.get("labels"))
        for name in options["with_methods"]:
            methods.named(name)
        with self._store.database.read() as db:
            collection = collections.find(db, options["collection"])
            known = [folder.path for folder in folders.every(db, collection.id)] if collection else []
        for path in paths:
            if path not in known:  # a known one may only be unmounted, which its walk reports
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
        collection, known, chosen = self._register(paths, options)
        recipe, notes = self._store.recipe(collection.methods)
        workers = self._workers(recipe, cores, scheduler)
        run = Run(
            self._store.database,
            collection.id,
            recipe,
            workers,
            self._store.folder,
            on_progress,
            options["retry_failed"],
        )
        run.report.notes += notes
        run.sync(chosen, partial(self._walk_rules, known))
        if not known:
            run.report.notes.append("This collection has no folders yet. Name one to index it.")
        on_progress(Progress("fitting", 0, None, run.report))
        self.upkeep(collection)
        return run.report

    def upkeep(self, collection: Collection) -> None:
        """Refit and rebuild what is due, so that no search has to."""
        with self._store.database.read() as db:
            collection = collections.current(db, collection.id)
        self._store.indexes.update(collection, methods.switched_on(collection.methods))

    def _register(
        self, paths: Sequence[bytes], options: IndexOptions
    ) -> tuple[Collection, list[Folder], list[Folder]]:
        """The collection, all its folders, and those to walk."""
        collection = self._store.collection(
            options["collection"], create=bool(paths or options["with_methods"])
        )
        with self._store.database.write() as db:
            optional = {name for name in options["with_methods"] if methods.named(name).optional}
            remembered = collections.current(db, collection.id).methods
            collections.change(db, collection.id, methods=sorted({*remembered, *optional}))
            for path in paths or [folder.path for folder in folders.every(db, collection.id)]:
                roots.register(db, collection.id, path, options.get("labels"), options.get("excludes"))
            known = folders.every(db, collection.id)
            chosen = roots.related(known, paths) if paths else known
            if options["include_forgotten"]:
                for folder in chosen:
                    forgotten = images.in_folder(folder.id), images.IN_STATE["forgotten"]
                    images.mark_changed(db, collection.id, *forgotten, forgotten=False)
            return collections.current(db, collection.id), known, chosen

    def _walk_rules(self, known: Sequence[Folder], folder: Folder) -> WalkRules:
        ours = map(os.fsencode, (self._store.cache, self._store.folder / DEMO_FOLDER))
        left_out = {*ours, *(other.path for other in known if other.id != folder.id)}
        return WalkRules(Exclusions(folder.excludes), left_out, self._store.settings.follow_links)

    def _workers(self, recipe: Recipe, cores: int | None, scheduler: str | None) -> Workers:
        if scheduler:
            from lookalike_indexer.sync.dask_workers import DaskWorkers

            return DaskWorkers(scheduler)
        heavy = any(descriptor.heavy for descriptor in recipe.descriptors)
        return LocalWorkers(cores or self._store.settings.workers, heavy)
