"""`library.folders`: indexed folders that have moved or gone."""

import os

from lookalike.search.store import Store
from lookalike_indexer.catalog import contents
from lookalike_indexer.paths import resolved
from lookalike_indexer.sync import roots
from lookalike_types.options import DEFAULT_COLLECTION

FolderPath = str | bytes | os.PathLike[str]


class Folders:
    def __init__(self, store: Store) -> None:
        self._store = store

    def move(self, old: FolderPath, new: FolderPath, collection: str = DEFAULT_COLLECTION) -> None:
        """Point an indexed folder at its new place. Ids, labels and metadata stay."""
        collection_id = self._store.collection(collection).id
        with self._store.database.write() as db:
            roots.repoint(db, roots.named(db, collection_id, old), resolved(new))

    def forget(self, folder: FolderPath, collection: str = DEFAULT_COLLECTION) -> int:
        """Drop a folder's images, with their labels and metadata; give their number. Its files stay."""
        collection_id = self._store.collection(collection).id
        with self._store.database.write() as db:
            count = roots.forget(db, roots.named(db, collection_id, folder))
            spare = contents.drop_unused(db)
        self._store.pictures.erase(spare)
        return count
