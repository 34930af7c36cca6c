"""`library.folders`: re-point or forget an indexed folder, and count what that or a purge would drop."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from lookalike.search.store import Store
from lookalike_indexer.catalog import collections, contents, folders
from lookalike_indexer.catalog.files import FileRow
from lookalike_indexer.paths import as_text, resolved
from lookalike_indexer.sync import roots
from lookalike_types.files import FolderPath
from lookalike_types.options import DEFAULT_COLLECTION


class Loss(NamedTuple):
    """What a purge, or forgetting a folder, destroys."""

    images: int
    annotated: int  # those with a label, external id or metadata that the user gave
    spared: dict[str, int]  # missing images that are kept, by the folder that stands empty above them

    @classmethod
    def of(cls, rows: Sequence[FileRow]) -> Self:
        return cls(len(rows), sum(row.is_annotated for row in rows), {})


class Folders:
    def __init__(self, store: Store) -> None:
        self._store = store

    def move(self, old: FolderPath, new: FolderPath, collection: str = DEFAULT_COLLECTION) -> None:
        """Point an indexed folder at its new place. Ids, labels and metadata stay."""
        collection_id = self._store.collection(collection).id
        with self._store.database.write() as db:
            roots.repoint(db, roots.named(db, collection_id, old), resolved(new))

    def forget(self, folder: FolderPath, collection: str = DEFAULT_COLLECTION) -> int:
        """Destroy a folder's images, with their labels and metadata, and return how many. Its files stay.

        `folder` is an indexed folder, or a sub-folder of one whose files are all gone.
        """
        collection_id = self._store.collection(collection).id
        with self._store.database.write() as db:
            whole, rows = roots.to_forget(db, collection_id, folder)
            roots.destroy(db, collection_id, rows)
            if whole:
                collections.next_revision(db, collection_id)
                folders.remember_exclusions(db, [whole])
                folders.remove(db, whole.id)
            unused = contents.drop_unused(db)
        self._store.pictures.erase(unused)
        return len(rows)

    def plan_forget(self, folder: FolderPath, collection: str = DEFAULT_COLLECTION) -> Loss:
        """What `forget` would destroy."""
        collection_id = self._store.collection(collection).id
        with self._store.database.read() as db:
            return Loss.of(roots.to_forget(db, collection_id, folder)[1])

    def plan_purge(self, collection: str = DEFAULT_COLLECTION, *, include_empty: bool = False) -> Loss:
        """What `collections.purge` would destroy, and what it would spare."""
        collection_id = self._store.collection(collection).id
        with self._store.database.read() as db:
            rows, spared = roots.to_purge(db, collection_id, include_empty)
        return Loss.of(rows)._replace(spared={as_text(path): count for path, count in spared.items()})
