"""Write the rows of a list to the catalog, a batch at a time."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from lookalike.library.importing import matching
from lookalike.library.importing.matching import Entry, Matcher
from lookalike.library.importing.tally import Tally
from lookalike_indexer.catalog import attributes, contents, images, imports, vectors
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.imports import ListIndex, Record, StoredImage
from lookalike_indexer.sync.describe import Described, Recipe
from lookalike_types.errors import Conflict, LookalikeError


class Picture(NamedTuple):
    """An entry that is ready to be written."""

    entry: Entry
    data: bytes | None = None  # None if the picture did not have to be read
    described: Described | None = None  # None if its vectors are already stored


class Writer:
    """Writes batches of rows.

    Each batch is matched again inside its transaction, so that imports at the same time double nothing.
    """

    def __init__(
        self,
        database: Database,
        collection_id: int,
        list_index: ListIndex,
        columns: Sequence[str],
        tally: Tally,
    ) -> None:
        self._database, self._collection_id, self._list_index = database, collection_id, list_index
        self._columns, self._tally, self._dry_run = columns, tally, tally.report.dry_run

    def write(self, pictures: Sequence[Picture], recipe: Recipe | None = None) -> None:
        """Write a batch in one transaction, or in a dry run only count it. `recipe` described it."""
        if not pictures:
            return
        self._tally.progress("importing")
        with self._database.read() if self._dry_run else self._database.write() as db:
            content_ids = {} if self._dry_run else self._store_contents(db, pictures, recipe)
            entries = [picture.entry for picture in pictures]
            while entries:
                entries = self._write_entries(db, entries, content_ids)

    def _store_contents(
        self, db: Connection, pictures: Sequence[Picture], recipe: Recipe | None
    ) -> dict[bytes, tuple[int, int]]:
        """Store the new bytes and vectors. Returns the id and size of each picture's content, by hash."""
        hashes = [picture.entry.hash for picture in pictures if picture.entry.hash]
        before = contents.ids_by_hash(db, hashes)
        described = {found.content.hash: found for _, _, found in pictures if found}
        if described and recipe:
            ids = contents.store(db, [found.content for found in described.values()])
            by_content = {ids[content]: found.vectors for content, found in described.items()}
            vectors.store(db, recipe.descriptors, by_content)
            vectors.mark_images_changed(db, [before[content] for content in described if content in before])
            self._tally.report.described += len(described)
        found_now = contents.ids_and_sizes(db, hashes)
        contents.store_blobs(
            db,
            {
                found_now[entry.hash][0]: data
                for entry, data, _ in pictures
                if data and entry.hash in found_now
            },
        )
        return found_now

    def _write_entries(
        self, db: Connection, entries: Sequence[Entry], content_ids: dict[bytes, tuple[int, int]]
    ) -> list[Entry]:
        """Write the entries that concern different images. Returns the others, to be matched afresh."""
        matcher = Matcher(db, self._collection_id, self._list_index, entries)
        hashes = [entry.hash for entry in entries if entry.hash and (entry.own_id or not entry.external_id)]
        same_bytes: dict[bytes | None, list[StoredImage]] = {}
        for stored in imports.with_hashes(db, self._collection_id, hashes):
            same_bytes.setdefault(stored.hash, []).append(stored)
        later, touched = [], set[int]()
        replaced: list[StoredImage] = []
        added: list[tuple[Entry, dict[str, Any]]] = []
        changes: dict[int, dict[str, Any]] = {}
        records: list[Record] = []
        for entry in entries:
            try:
                image, content, previous = matcher.match(entry)
                image = image or self._same_upload(entry, same_bytes.get(content, ()))
                concerned = {other.id for other in (image, previous) if other}
                if concerned & touched and not self._dry_run:
                    later.append(entry)
                    continue
                values = matching.values_after_row(entry, image, self._columns)
                if previous and previous.added_by_import:
                    values = matching.with_users_edits(values, previous)
                changed = image is None or content != image.hash or not matching.has_values(image, values)
                if (image is None or content != image.hash) and not self._dry_run:
                    if content not in content_ids:
                        raise Conflict("Its image was changed during the import. Import the list again.")
                    content_id, size = content_ids[content]
                    name = entry.path.rpartition(b"/")[2]
                    values |= {"content_id": content_id, "size": size, "path": name}
            except LookalikeError as error:
                self._tally.fail(entry, str(error))
                continue
            touched |= concerned
            self._tally.keep(image)
            self._tally.count(image or previous, changed or previous is not None)
            replaced += [previous] if previous else []
            if image is None:
                added.append((entry, values))
            else:
                if not matching.is_edit(entry, image, content):
                    records.append(matching.record_of(entry, image.id, image))
                changes |= {image.id: values} if changed else {}
        if not self._dry_run:
            self.remove(db, replaced)
            self._change(db, changes)
            new_ids = images.add_many(db, self._collection_id, [values for _, values in added])
            for (entry, _), image_id in zip(added, new_ids, strict=True):
                records.append(matching.record_of(entry, image_id, None))
                self._tally.keep_id(image_id)
            imports.store(db, records)
        return later

    def _same_upload(self, entry: Entry, same_bytes: Iterable[StoredImage]) -> StoredImage | None:
        """Find the upload, with no external id, that the row was exported from or is a repeat of."""
        free = [image for image in same_bytes if not (image.external_id or self._tally.is_kept(image.id))]
        repeated = (
            image
            for image in free
            if entry.external_id is None
            and image.user_label == entry.label
            and attributes.same(image.metadata or {}, entry.metadata)
        )
        return next((image for image in free if image.id == entry.own_id), None) or next(repeated, None)

    def _change(self, db: Connection, changes: dict[int, dict[str, Any]]) -> None:
        for with_content in True, False:
            part = {image: new for image, new in changes.items() if ("content_id" in new) == with_content}
            images.change_many(db, self._collection_id, part)

    def remove(self, db: Connection, dropped: Sequence[StoredImage]) -> None:
        """Destroy the images that an import added. The others only lose the fields that imports set."""
        if added := [image.id for image in dropped if image.added_by_import]:
            images.destroy(db, self._collection_id, images.among(added))
        if found := {image.id: matching.values_before_import(image) for image in dropped if image.original}:
            self._change(db, found)
            imports.remove(db, list(found))
