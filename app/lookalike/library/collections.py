"""`library.collections`: what each collection holds, its settings, and what it failed to read."""

import hashlib
from typing import Unpack

from sqlalchemy import Connection

from lookalike import restrictions
from lookalike.search import methods
from lookalike.search.store import Store
from lookalike_indexer.catalog import collections, contents, failures, folders, images
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.paths import as_text
from lookalike_indexer.sync import roots
from lookalike_types.errors import Conflict
from lookalike_types.options import DEFAULT_COLLECTION, CollectionChanges, InCollection, Page
from lookalike_types.replies import CollectionInfo, FailurePage, FolderInfo, MethodInfo
from lookalike_types.reports import FailedFile
from lookalike_types.validation import checked


class Collections:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cached_info: dict[str, tuple[Collection, CollectionInfo]] = {}

    def methods(self, name: str = DEFAULT_COLLECTION) -> list[MethodInfo]:
        """Every search method, and whether the collection is indexed for it."""
        enabled = methods.switched_on(self._store.collection(name).methods)
        return [
            MethodInfo(
                name=method.name,
                summary=method.summary,
                accepts=sorted(method.accepts),
                enabled=method in enabled,
                near=method.near,
            )
            for method in methods.METHODS.values()
        ]

    def names(self) -> list[str]:
        with self._store.database.read() as db:
            return [found.name for found in collections.every(db) if restrictions.may_see(found.name)]

    def list(self) -> list[CollectionInfo]:
        with self._store.database.read() as db:
            found = collections.every(db)
        if not found and restrictions.may_see(DEFAULT_COLLECTION):
            found = [self._store.collection(DEFAULT_COLLECTION)]
        return [self._info(collection) for collection in found if restrictions.may_see(collection.name)]

    def get(self, name: str = DEFAULT_COLLECTION) -> CollectionInfo:
        return self._info(self._store.collection(name))

    def update(self, name: str = DEFAULT_COLLECTION, **changes: Unpack[CollectionChanges]) -> CollectionInfo:
        """Change a collection's settings."""
        wanted = checked(CollectionChanges, changes)
        collection = self._store.collection(name)
        if (default_method := wanted.get("default_method")) is not None:
            methods.usable(collection, default_method)
        with self._store.database.write() as db:
            collections.next_revision(db, collection.id)
            collections.change(db, collection.id, **wanted)
        if "clusters" in changes:
            self._store.indexes.update(collection, methods.switched_on(collection.methods))
        return self.get(name)

    def rename(self, name: str, new_name: str) -> CollectionInfo:
        """Give a collection another name. Its images keep their ids, and its jobs and keys follow it."""
        checked(InCollection, {"collection": new_name})
        collection = self._store.collection(name)
        with self._store.database.write() as db:
            holder = collections.find(db, new_name)
            if holder and holder.id != collection.id:
                raise Conflict(f"There is already a collection called {new_name!r}. Choose another name.")
            collections.rename(db, collection, new_name)
        self._cached_info.pop(name, None)
        return self.get(new_name)

    def version(self, name: str = DEFAULT_COLLECTION) -> str:
        """A short text that differs whenever `list` or the collection's images would. It reads no image."""
        collection = self._store.collection(name)
        with self._store.database.read() as db:
            settings = collection._replace(described={})  # an indexing run's own bookkeeping
            known = [(one.path, one.labels, one.excludes) for one in folders.every(db, collection.id)]
            seen = settings, failures.count(db, collection.id), known
        return hashlib.sha256(repr((seen, self.names())).encode()).hexdigest()[:16]

    def switch_off(self, method: str, name: str = DEFAULT_COLLECTION) -> None:
        """Stop indexing for an optional method. Its vectors are kept, so switching it on again is cheap."""
        collection_id = self._store.collection(name).id
        with self._store.database.write() as db:
            changes = methods.switch(collections.current(db, collection_id), off=[method])
            collections.change(db, collection_id, **changes)

    def delete(self, name: str) -> None:
        """Delete a collection with its uploads, labels and metadata. Files in its folders are left alone."""
        collection = self._store.collection(name)
        with self._store.database.write() as db:
            folders.remember_exclusions(db, folders.every(db, collection.id))
            collections.remove(db, collection.id)
            unused = contents.drop_unused(db)
        self._store.indexes.drop(collection)
        self._store.pictures.erase(unused)
        self._cached_info.pop(name, None)

    def purge(self, name: str = DEFAULT_COLLECTION, *, include_empty: bool = False) -> int:
        """Destroy the missing and excluded images, with their labels and metadata, and return how many.

        Those under a folder that stands empty, as an unmounted drive does, go only with `include_empty`.
        """
        collection = self._store.collection(name)
        with self._store.database.write() as db:
            rows, _ = roots.to_purge(db, collection.id, include_empty)
            roots.destroy(db, collection.id, rows)
            unused = contents.drop_unused(db)
        self._store.pictures.erase(unused)
        return len(rows)

    def failures(self, name: str = DEFAULT_COLLECTION, limit: int = 100, offset: int = 0) -> FailurePage:
        """One page of the files that could not be indexed, with the reasons."""
        page = checked(Page, {"collection": name, "limit": limit, "offset": offset})
        collection = self._store.collection(page["collection"])
        with self._store.database.read() as db:
            rows = failures.page(db, collection.id, page["limit"], page["offset"])
            listed = [FailedFile(as_text(folder), as_text(path), reason) for folder, path, reason in rows]
            return FailurePage(failures=listed, total=failures.count(db, collection.id))

    def _info(self, collection: Collection) -> CollectionInfo:
        """Describe a collection. Counting reads every image, so the counts are cached until it changes."""
        counted_at, info = self._cached_info.get(collection.name, (None, None))
        with self._store.database.read() as db:
            if info is None or counted_at != collection:
                info = self._counted(db, collection)
                self._cached_info[collection.name] = collection, info
            failed = failures.count(db, collection.id)
        shares = {
            method.name: self._store.indexes.coverage(collection, method)
            for method in methods.switched_on(collection.methods)
        }
        coverage = {name: share for name, share in shares.items() if share is not None}
        return info.model_copy(update={"failed": failed, "coverage": coverage})

    @staticmethod
    def _counted(db: Connection, collection: Collection) -> CollectionInfo:
        counts = images.counts(db, collection.id)
        return CollectionInfo(
            name=collection.name,
            images=counts.states["present"],
            missing=counts.states["missing"],
            forgotten=counts.states["forgotten"],
            failed=0,
            labels=dict(sorted(counts.labels.items())),
            folders=[
                FolderInfo(
                    path=as_text(folder.path),
                    labels=folder.labels,
                    excludes=folder.excludes,
                    images=counts.folders[folder.id],
                )
                for folder in folders.every(db, collection.id)
            ],
            methods=[method.name for method in methods.switched_on(collection.methods)],
            default_method=methods.default_of(collection),
            clusters=collection.clusters,
            coverage={},
        )
