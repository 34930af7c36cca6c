"""One import: check the rows, compare them with the catalog, then write only what has changed."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing

from lookalike.library.importing import matching
from lookalike.library.importing.checking import RowChecker
from lookalike.library.importing.matching import Entry, Match, Matcher, NotIndexed
from lookalike.library.importing.pictures import PictureReader, describe_and_write, is_excluded
from lookalike.library.importing.sources import Locator, file_state_of
from lookalike.library.importing.tally import Tally
from lookalike.library.importing.writer import Picture, Writer
from lookalike.library.indexing import Indexing
from lookalike.lists.reading import PictureList
from lookalike.search import methods
from lookalike.search.store import Store
from lookalike_indexer.catalog import collections, contents, folders, images, imports, vectors
from lookalike_indexer.catalog.imports import ListIndex, StoredImage
from lookalike_indexer.paths import as_on_disk
from lookalike_indexer.spool import BATCH, Spool
from lookalike_types.errors import Conflict, LookalikeError
from lookalike_types.options import ImageChanges, ImportOptions, IndexOptions
from lookalike_types.reports import ImportReport, OnProgress
from lookalike_types.validation import checked

NO_COLLECTION = -1  # the id that a dry run uses for a collection that is not there yet


class ImportRun:
    """Imports one list. Each batch is one transaction, so an interrupted import resumes when run again.

    `allowed` are the only folders that it may read, on a server; None allows any path and any host.
    """

    def __init__(
        self,
        store: Store,
        indexing: Indexing,
        options: ImportOptions,
        base: bytes | None,
        allowed: Sequence[bytes] | None,
        on_progress: OnProgress,
        cores: int | None = None,
    ) -> None:
        self._store, self._database, self._indexing = store, store.database, indexing
        self._options, self._cores = options, cores
        self.report = ImportReport(dry_run=options["dry_run"])
        self._tally = Tally(self.report, on_progress)
        with self._database.read() as db:
            found = collections.find(db, options["collection"])
            self._collection_id = found.id if found else NO_COLLECTION
            self._folders = {folder.id: folder for folder in folders.every(db, self._collection_id)}
        self._locator = Locator(base, list(self._folders.values()), allowed, store.settings.follow_links)
        self._resources = ExitStack()
        self._list_index = self._resources.enter_context(closing(ListIndex()))
        self._unreadable = 0  # rows whose files cannot be read, and whose images stay

    def run(self, picture_list: PictureList) -> ImportReport:
        report = self.report
        with self._resources:
            rows = picture_list.rows(
                self._store.folder, lambda done: self._tally.progress("reading", done, None)
            )
            self._columns = list(picture_list.columns)
            report.columns = {key: column.kind for key, column in picture_list.columns.items()}
            report.notes += picture_list.notes
            checker = RowChecker(
                self._store, self._collection_id, self._options, self._locator, self._list_index, self._tally
            )
            ready, to_read = self._compare_all(checker.entries(rows))
            if self._options["sync"]:
                self._check_removal()
            if (len(ready) or len(to_read)) and not report.dry_run:
                self._collection_id = self._store.collection(self._options["collection"], create=True).id
            self._writer = Writer(
                self._database, self._collection_id, self._list_index, self._columns, self._tally
            )
            for batch in ready.batches():
                self._writer.write(list(map(Picture, batch)))
            if len(to_read):
                self._import_pictures(to_read)
        if self._options["sync"]:
            self._remove_dropped()
        self._finish()
        return report

    def _compare_all(self, entries: Spool[Entry]) -> tuple[Spool[Entry], Spool[Entry]]:
        """Count the unchanged entries. Returns the others: those that are ready, and those to be read."""
        ready, to_read, to_index = (Spool(Entry, self._store.folder) for _ in range(3))
        folder_ids = set()
        for batch in entries.batches():
            for entry in self._compare(batch, ready, to_read):
                folder_ids.add(entry.folder_id)
                to_index.append(entry)
        if len(to_index):
            with self._database.read() as db:
                revision = collections.current(db, self._collection_id).revision
                self._tally.before_indexing = images.last_id(db), revision
            if not self.report.dry_run:
                self._index([folder.path for folder in self._folders.values() if folder.id in folder_ids])
            for batch in to_index.batches():
                self._compare(batch, ready, to_read)
        return ready, to_read

    def _compare(self, batch: list[Entry], ready: Spool[Entry], to_read: Spool[Entry]) -> list[Entry]:
        """Put each changed entry in `ready` or `to_read`. Returns those whose folders need indexing first."""
        self._tally.progress("comparing", self.report.rows + len(ready) + len(to_read), self._tally.rows)
        with self._database.read() as db:
            matcher = Matcher(db, self._collection_id, self._list_index, batch)
            corrected = [entry if matcher.has_file(entry) else _as_on_disk(entry) for entry in batch]
            if corrected != batch:
                batch, matcher = corrected, Matcher(db, self._collection_id, self._list_index, corrected)
        to_index = []
        for entry in batch:
            self._tally.keep(matcher.earlier_image(entry))
            try:
                image, content, _ = match = matcher.match(entry)
                self._tally.keep(image)
                if self._tally.before_indexing is None and _is_stale(image, entry):
                    to_index.append(entry)
                    continue
                self._unreadable += entry.problem is not None
                if self._options["reread"] and not (entry.problem or (image and image.folder_id)):
                    content = None
                if content and self._is_unchanged(entry, match):
                    self._tally.count(image, changed=False)
                    continue
                values = matching.values_after_row(entry, image, self._columns)
                if image is None or not matching.has_values(image, values):
                    checked(ImageChanges, {"label": entry.label, "metadata": entry.metadata})
                    self._store.settings.check_metadata(values["metadata"])
                (ready if content else to_read).append(entry._replace(hash=content))
            except NotIndexed as error:
                if is_excluded(self._store, entry.source):
                    self._tally.fail(entry, "The file is excluded from its indexed folder.")
                elif self._tally.before_indexing is None:
                    to_index.append(entry)
                elif self.report.dry_run:
                    self.report.added += 1
                else:
                    self._tally.fail(entry, str(error))
            except LookalikeError as error:
                self._tally.fail(entry, str(error))
        return to_index

    def _is_unchanged(self, entry: Entry, match: Match) -> bool:
        image = match.image
        return (
            image is not None
            and match.previous is None
            and match.hash == image.hash
            and matching.has_values(image, matching.values_after_row(entry, image, self._columns))
            and (
                matching.is_edit(entry, image, match.hash)
                or matching.has_record(image, matching.record_of(entry, image.id, image))
            )
        )

    def _index(self, paths: Sequence[bytes]) -> None:
        options = checked(IndexOptions, {"collection": self._options["collection"]})
        indexed = self._indexing.run(
            paths, options, lambda now: self._tally.progress("indexing", now.done, now.total), self._cores
        )
        self.report.described += indexed.described
        self.report.notes += indexed.folder_errors

    def _import_pictures(self, entries: Spool[Entry]) -> None:
        """Read, describe and write the entries whose pictures are new or changed."""
        reader = PictureReader(self._store, self._collection_id, self._locator, self._tally)
        self._resources.callback(reader.close)
        if self.report.dry_run:
            for part in entries.batches():
                self._writer.write([Picture(picture.entry) for picture in reader.read(part) if picture])
            return
        with self._database.read() as db:
            optional_methods = collections.current(db, self._collection_id).methods
        recipe, notes = self._store.recipe(optional_methods)
        self.report.notes += notes
        workers = self._indexing.workers(recipe, self._cores)
        self._resources.callback(workers.reset)
        describe_and_write(reader.read(entries), self._database, workers, recipe, self._writer, self._tally)

    def _dropped(self) -> tuple[list[int], int]:
        """The imported images that no row refers to, and the number of all imported images."""
        with self._database.read() as db:
            imported = imports.image_ids(db, self._collection_id)
        return self._tally.not_kept(imported), len(imported)

    def _check_removal(self) -> None:
        """Refuse a --sync that would remove over half of the imported images, unless it is forced."""
        dropped, imported = self._dropped()
        if 2 * len(dropped) > imported and not self._options["force"]:
            refusal = (
                f"This list would remove {len(dropped):,} of the {imported:,} imported images, so --sync "
                "refuses it. Check that it is whole, and add --force if it is."
            )
            if not self.report.dry_run:
                raise Conflict(f"{refusal} Nothing was imported.")
            self.report.notes.append(refusal)

    def _remove_dropped(self) -> None:
        dropped, _ = self._dropped()
        if self.report.dry_run:
            self.report.removed = len(dropped)
            return
        for start in range(0, len(dropped), BATCH):
            self._tally.progress("removing", start, len(dropped))
            with self._database.write() as db:
                found = imports.with_ids(db, self._collection_id, dropped[start : start + BATCH])
                self._writer.remove(db, found)
            self.report.removed += len(found)

    def _finish(self) -> None:
        report = self.report
        report.failures.sort(key=lambda failure: failure.line)
        if self._unreadable:
            report.notes.append(
                f"{self._unreadable:,} of the files cannot be read now. Their images keep their pictures."
            )
        if report.dry_run or self._collection_id == NO_COLLECTION:
            return
        # Only now, since one row may take the picture that another has given up.
        with self._database.write() as db:
            unused = contents.drop_unused(db)
            collection = collections.current(db, self._collection_id)
            wanted = methods.descriptors_of(methods.switched_on(collection.methods))
            if not vectors.count_lacking(db, collection, wanted):  # so that no new process has to count
                vectors.mark_complete(db, collection, wanted)
        self._store.pictures.erase(unused)
        self._tally.progress("fitting", 0, None)
        self._indexing.update_indexes(collection)


def _is_stale(image: StoredImage | None, entry: Entry) -> bool:
    """Whether an indexed file has changed since it was indexed."""
    if image is None or image.folder_id is None or entry.problem:
        return False
    return file_state_of(image.size, image.mtime_ns) != entry.file_state


def _as_on_disk(entry: Entry) -> Entry:
    """Spell an indexed file's name as the disk does. macOS and Windows take it in any letter case."""
    if entry.folder_id is None:
        return entry
    name = os.path.basename(as_on_disk(entry.source))
    return entry._replace(path=entry.path[: entry.path.rfind(b"/") + 1] + name)
