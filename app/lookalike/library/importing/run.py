"""One import: check the rows, compare them with the catalog, then write only what has changed."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lookalike.library.importing import matching
from lookalike.library.importing.matching import Entry, Match, Matcher, NotIndexed
from lookalike.library.importing.sources import NOT_ALLOWED, STORED, Locator, is_address, stamp_of
from lookalike.library.indexing import Indexing
from lookalike.lists.reading import BadRow, PictureList, Row
from lookalike.search.store import Store
from lookalike_indexer.catalog import (
    attributes,
    collections,
    contents,
    files,
    folders,
    images,
    imports,
    vectors,
)
from lookalike_indexer.catalog.imports import ListIndex, Record, Stored
from lookalike_indexer.content import content_hash, read_file
from lookalike_indexer.paths import as_on_disk, relative_to
from lookalike_indexer.sync import roots
from lookalike_indexer.sync.compare import Spool
from lookalike_indexer.sync.describe import Described, Failed, Recipe
from lookalike_indexer.sync.workers import Pipeline, Task
from lookalike_types.errors import Conflict, FileUnavailable, Forbidden, InvalidRequest, LookalikeError
from lookalike_types.options import ImageChanges, ImportOptions, IndexOptions
from lookalike_types.reports import FailedRow, ImportReport
from lookalike_types.validation import checked

if TYPE_CHECKING:
    from lookalike.fetching import Fetcher

BATCH = 500
BATCH_BYTES = 32 * 2**20
DOWNLOADS_AHEAD = 24
COMMIT_SECONDS = 1.0
POLL_SECONDS = 0.1
NO_COLLECTION = -1  # the id that a dry run uses for a collection that is not there yet

OnImportProgress = Callable[[str, int, int | None, ImportReport], None]


class _Picture(NamedTuple):
    """An entry that is ready to be written."""

    entry: Entry
    data: bytes | None = None  # None if the picture did not have to be read
    described: Described | None = None  # None if its vectors are already stored


class ImportRun:
    """Each batch is one transaction, so a run that is cut short is resumed by running it again.

    `allowed` are the only folders that it may read, on a server; None allows any path and any host.
    """

    def __init__(
        self,
        store: Store,
        indexing: Indexing,
        options: ImportOptions,
        base: bytes | None,
        allowed: Sequence[bytes] | None,
        on_progress: OnImportProgress,
        cores: int | None = None,
    ) -> None:
        self._store, self._database, self._indexing = store, store.database, indexing
        self._options, self._allowed, self._cores = options, allowed, cores
        self._on_progress = on_progress
        self.report = ImportReport(dry_run=options["dry_run"])
        with self._database.read() as db:
            found = collections.find(db, options["collection"])
            self._collection_id = found.id if found else NO_COLLECTION
            self._folders = {folder.id: folder for folder in folders.every(db, self._collection_id)}
        self._locator = Locator(base, list(self._folders.values()), allowed, store.settings.follow_links)
        self._resources = ExitStack()
        self._listed = self._resources.enter_context(closing(ListIndex()))
        self._in_list = bytearray()  # by image id: whether a row stands for it
        self._rows = self._files_away = 0
        self._before_indexing: tuple[int, int] | None = None  # the highest id and the revision

    def run(self, picture_list: PictureList) -> ImportReport:
        report = self.report
        with self._resources:
            rows = picture_list.rows(self._store.folder, lambda done: self._tell("reading", done, None))
            self._columns = list(picture_list.columns)
            report.columns = {key: column.kind for key, column in picture_list.columns.items()}
            report.notes += picture_list.notes
            ready, to_read = self._compare_all(self._check_all(rows))
            if self._options["sync"]:
                self._check_removal()
            if (len(ready) or len(to_read)) and not report.dry_run:
                self._collection_id = self._store.collection(self._options["collection"], create=True).id
            for batch in ready.batches():
                self._write(list(map(_Picture, batch)))
            if len(to_read):
                self._import_pictures(to_read)
        if self._options["sync"]:
            self._remove_dropped()
        self._finish()
        return report

    # Checking

    def _check_all(self, rows: Iterator[Row | BadRow]) -> Spool[Entry]:
        """Locate each row's picture, and fail the rows that repeat an earlier one."""
        entries = Spool(Entry, self._store.folder)
        while batch := list(islice(rows, BATCH)):
            self._rows += len(batch)
            located = [entry for row in batch if (entry := self._located(row))]
            same_id = self._listed.add_ids(
                [(entry.external_id, entry.line, entry.source) for entry in located if entry.external_id]
            )
            located = [entry for entry in located if not self._repeats(entry, same_id, "external id.")]
            same_source = self._listed.add_sources([(entry.source, entry.line) for entry in located])
            for entry in located:
                if entry.line not in same_source:
                    entries.append(entry)
                elif (
                    entry.external_id
                    or entry.own_id
                    or not self._repeats(
                        entry, same_source, "picture. Rows that share a picture need ids: see --id-column."
                    )
                ):
                    entries.append(entry._replace(is_first=False))
            self._tell("checking", self._rows, None)
        return entries

    def _located(self, row: Row | BadRow) -> Entry | None:
        if isinstance(row, BadRow):
            self.report.fail(FailedRow(row.line, "", row.reason))
            self._spare(row.texts)
            return None
        try:
            if row.external_id is None and self._options.get("id_column"):
                raise InvalidRequest(f"Its {self._options['id_column']} is empty.")
            if row.external_id and not (row.external_id.isprintable() and len(row.external_id) < 100):
                checked(ImageChanges, {"external_id": row.external_id})
            return Entry(*row, *self._locator.locate(row.image))
        except LookalikeError as error:
            self._fail(row, str(error))
            self._spare([row.image, row.external_id or ""])
            return None

    def _repeats(self, entry: Entry, first_lines: dict[int, int], what: str) -> bool:
        if entry.line in first_lines:
            self._fail(entry, f"Line {first_lines[entry.line]} has the same {what}")
        return entry.line in first_lines

    def _spare(self, texts: Sequence[str]) -> None:
        """Keep --sync from removing the image of a bad row, whichever of its texts names it."""
        if not self._options["sync"]:
            return
        texts = [text for text in texts if text and text.isprintable()][:BATCH]
        sources = []
        for text in texts:
            try:
                sources.append(self._locator.locate(text).source)
            except LookalikeError:
                continue
        with self._database.read() as db:
            found = imports.with_external_ids(db, self._collection_id, texts)
            self._keep(*found, *imports.with_sources(db, self._collection_id, sources))

    # Comparing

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
                self._before_indexing = files.highest_id(db), revision
            if not self.report.dry_run:
                self._index([folder.path for folder in self._folders.values() if folder.id in folder_ids])
            for batch in to_index.batches():
                self._compare(batch, ready, to_read)
        return ready, to_read

    def _compare(self, batch: list[Entry], ready: Spool[Entry], to_read: Spool[Entry]) -> list[Entry]:
        """Sort a batch. Returns the entries whose folders must be indexed first."""
        self._tell("comparing", self.report.rows + len(ready) + len(to_read), self._rows)
        with self._database.read() as db:
            matcher = Matcher(db, self._collection_id, self._listed, batch)
            respelt = [entry if matcher.has_file(entry) else _as_on_disk(entry) for entry in batch]
            if respelt != batch:
                batch, matcher = respelt, Matcher(db, self._collection_id, self._listed, respelt)
        to_index = []
        for entry in batch:
            self._keep(matcher.earlier_image(entry))
            try:
                image, content, _ = match = matcher.match(entry)
                self._keep(image)
                if self._before_indexing is None and _is_stale(image, entry):
                    to_index.append(entry)
                    continue
                self._files_away += entry.problem is not None
                if self._options["reread"] and not (entry.problem or (image and image.folder_id)):
                    content = None
                if content and self._is_unchanged(entry, match):
                    self._count(image, changed=False)
                    continue
                values = matching.annotations(entry, image, self._columns)
                if image is None or not matching.has_annotations(image, values):
                    checked(ImageChanges, {"label": entry.label, "metadata": entry.metadata})
                    self._store.settings.check_metadata(values["metadata"])
                (ready if content else to_read).append(entry._replace(hash=content))
            except NotIndexed as error:
                if self._is_excluded(entry.source):
                    self._fail(entry, "The file is excluded from its indexed folder.")
                elif self._before_indexing is None:
                    to_index.append(entry)
                elif self.report.dry_run:
                    self.report.added += 1
                else:
                    self._fail(entry, str(error))
            except LookalikeError as error:
                self._fail(entry, str(error))
        return to_index

    def _is_unchanged(self, entry: Entry, match: Match) -> bool:
        image = match.image
        return (
            image is not None
            and match.left is None
            and match.hash == image.hash
            and matching.has_annotations(image, matching.annotations(entry, image, self._columns))
            and matching.has_record(image, matching.record_of(entry, image.id, image))
        )

    def _index(self, paths: Sequence[bytes]) -> None:
        options = checked(IndexOptions, {"collection": self._options["collection"]})
        indexed = self._indexing.run(
            paths, options, lambda now: self._tell("indexing", now.done, now.total), self._cores
        )
        self.report.described += indexed.described
        self.report.notes += indexed.folder_errors

    def _is_excluded(self, path: bytes) -> bool:
        with self._database.read() as db:
            return roots.is_excluded(db, path)

    # Reading and describing

    def _import_pictures(self, entries: Spool[Entry]) -> None:
        if self.report.dry_run:
            for batch in entries.batches():
                self._write([_Picture(picture.entry) for picture in self._read(batch)])
            return
        with self._database.read() as db:
            self._recipe, notes = self._store.recipe(collections.current(db, self._collection_id).methods)
        self.report.notes += notes
        workers = self._indexing.workers(self._recipe, self._cores)
        self._resources.callback(workers.reset)
        pipeline = Pipeline(workers, self._recipe, lambda _: self._tell("importing"))
        pictures = self._read(entries)
        self._all_read = False
        while not self._all_read:
            for batch in pipeline.run(self._tasks(pictures), self._rows - self.report.rows):
                for picture, outcome in batch:
                    if isinstance(outcome, Failed):
                        self._fail(picture.entry, outcome.reason)
                self._write(
                    [
                        picture._replace(described=outcome)
                        for picture, outcome in batch
                        if isinstance(outcome, Described)
                    ]
                )

    def _tasks(self, pictures: Iterator[_Picture]) -> Iterator[Task[_Picture]]:
        """The pictures that need describing; the others are written from here.

        It stops early when downloads are slow, so that what has arrived is committed meanwhile.
        """
        known: list[_Picture] = []
        size, self._waited = 0, 0.0
        for picture in pictures:
            if picture.data is not None and not self._is_described(picture.entry.hash or b"", self._recipe):
                yield Task(picture, picture.data, len(picture.data))
            else:
                known.append(picture)
                size += len(picture.data or b"")
                if len(known) >= BATCH or size >= BATCH_BYTES:
                    self._write(known)
                    known, size = [], 0
            if self._waited > COMMIT_SECONDS:
                break
        else:
            self._all_read = True
        self._write(known)

    def _is_described(self, content: bytes, recipe: Recipe) -> bool:
        with self._database.read() as db:
            stored = contents.descriptor_versions(db, content)
        return all(stored.get(wanted.name) == wanted.version for wanted in recipe.descriptors)

    def _read(self, entries: Iterable[Entry]) -> Iterator[_Picture]:
        """Each entry with its picture's bytes and hash, in order, while later ones are downloading."""
        waiting = iter(entries)
        ahead: deque[tuple[Entry, Future[bytes] | None]] = deque()
        while True:
            for entry in islice(waiting, DOWNLOADS_AHEAD - len(ahead)):
                download = None
                if is_address(entry.source) and not self.report.dry_run:
                    shared = (other for earlier, other in ahead if earlier.source == entry.source)
                    download = next(shared, None) or self._fetcher.submit(entry.source.decode())
                ahead.append((entry, download))
            if not ahead:
                return
            entry, download = ahead.popleft()
            self._tell("importing")
            if download:
                began = time.monotonic()
                while not wait([download], POLL_SECONDS).done:
                    self._tell("importing")
                self._waited += time.monotonic() - began
            try:
                picture = self._picture(entry, download)
            except LookalikeError as error:
                self._fail(entry, str(error))
            else:
                yield picture

    def _picture(self, entry: Entry, download: Future[bytes] | None) -> _Picture:
        if entry.source.startswith(STORED):
            content = bytes.fromhex(entry.source.removeprefix(STORED).decode())
            with self._database.read() as db:
                if not imports.with_hashes(db, self._collection_id, [content]):
                    raise FileUnavailable("This collection stores no such picture. Export with the command.")
            return _Picture(entry._replace(hash=content))
        if download is None and is_address(entry.source):  # a dry run
            from lookalike.fetching import checked_address

            checked_address(entry.source.decode(), self._hosts)
            return _Picture(entry)
        data = download.result() if download else self._read_file(entry.source)
        return _Picture(entry._replace(hash=content_hash(data)), data)

    def _read_file(self, path: bytes) -> bytes:
        if self._allowed is not None:
            real = os.path.realpath(path)  # a link may have taken the file's place since it was located
            is_cached = relative_to(os.fsencode(self._store.cache), real) is not None
            if is_cached or not self._locator.may_read(real) or self._is_excluded(real):
                raise Forbidden(NOT_ALLOWED)
        try:
            self._store.settings.check_upload_size(os.path.getsize(path))
            return read_file(path)
        except OSError as error:
            raise FileUnavailable(f"The file cannot be read: {error.strerror}.") from error

    @property
    def _hosts(self) -> Sequence[str] | None:
        listed = self._store.settings.fetch_hosts
        return listed if listed or self._allowed is not None else None

    @cached_property
    def _fetcher(self) -> "Fetcher":
        from lookalike.fetching import Fetcher

        return self._resources.enter_context(closing(Fetcher(self._store.settings, self._hosts)))

    # Writing

    def _write(self, pictures: list[_Picture]) -> None:
        """Write a batch in one transaction, or in a dry run only count it."""
        if not pictures:
            return
        self._tell("importing")
        with self._database.read() if self.report.dry_run else self._database.write() as db:
            content_ids = {} if self.report.dry_run else self._store_contents(db, pictures)
            entries = [picture.entry for picture in pictures]
            while entries:
                entries = self._write_entries(db, entries, content_ids)

    def _store_contents(self, db: Connection, pictures: Sequence[_Picture]) -> dict[bytes, tuple[int, int]]:
        """Store the new bytes and vectors. Returns the id and size of each picture's content, by hash."""
        hashes = [picture.entry.hash for picture in pictures if picture.entry.hash]
        before = contents.ids_by_hash(db, hashes)
        if described := {found.content.hash: found for _, _, found in pictures if found}:
            ids = contents.store(db, [found.content for found in described.values()])
            by_content = {ids[content]: found.vectors for content, found in described.items()}
            vectors.store(db, self._recipe.descriptors, by_content)
            vectors.announce(db, [before[content] for content in described if content in before])
            self.report.described += len(described)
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
        matcher = Matcher(db, self._collection_id, self._listed, entries)
        unnamed = [entry.hash for entry in entries if entry.hash and not entry.external_id]
        alike: dict[bytes | None, list[Stored]] = {}
        for stored in imports.with_hashes(db, self._collection_id, unnamed):
            alike.setdefault(stored.hash, []).append(stored)
        later, touched = [], set[int]()
        left: list[Stored] = []
        added: list[tuple[Entry, dict[str, Any]]] = []
        changes: dict[int, dict[str, Any]] = {}
        records: list[Record] = []
        for entry in entries:
            try:
                image, content, leaves = matcher.match(entry)
                image = image or self._same_upload(entry, alike.get(content, ()))
                concerned = {other.id for other in (image, leaves) if other}
                if concerned & touched and not self.report.dry_run:
                    later.append(entry)
                    continue
                values = matching.annotations(entry, image, self._columns)
                changed = (
                    image is None or content != image.hash or not matching.has_annotations(image, values)
                )
                if (image is None or content != image.hash) and not self.report.dry_run:
                    if content not in content_ids:
                        raise Conflict("Its image was changed during the import. Import the list again.")
                    content_id, size = content_ids[content]
                    name = entry.path.rpartition(b"/")[2]
                    values |= {"content_id": content_id, "size": size, "path": name}
            except LookalikeError as error:
                self._fail(entry, str(error))
                continue
            touched |= concerned
            self._keep(image)
            self._count(image or leaves, changed or leaves is not None)
            left += [leaves] if leaves else []
            if image is None:
                added.append((entry, values))
            else:
                records.append(matching.record_of(entry, image.id, image))
                changes |= {image.id: values} if changed else {}
        if not self.report.dry_run:
            self._release(db, left)
            self._change(db, changes)
            new_ids = images.add_many(db, self._collection_id, [values for _, values in added])
            for (entry, _), image_id in zip(added, new_ids, strict=True):
                records.append(matching.record_of(entry, image_id, None))
                self._keep_id(image_id)
            imports.store(db, records)
        return later

    def _same_upload(self, entry: Entry, alike: Iterable[Stored]) -> Stored | None:
        """For a row with no id: the stored image that it was exported from, or that it repeats."""
        free = [
            image
            for image in alike
            if not (entry.external_id or image.external_id or self._is_kept(image.id))
        ]
        repeated = (
            image
            for image in free
            if image.user_label == entry.label and attributes.same(image.metadata or {}, entry.metadata)
        )
        return next((image for image in free if image.id == entry.own_id), None) or next(repeated, None)

    def _change(self, db: Connection, changes: dict[int, dict[str, Any]]) -> None:
        for with_content in True, False:
            part = {image: new for image, new in changes.items() if ("content_id" in new) == with_content}
            files.change(db, self._collection_id, part)
        attributes.replace(db, {image_id: values["metadata"] for image_id, values in changes.items()})

    def _release(self, db: Connection, dropped: Sequence[Stored]) -> None:
        """Destroy the images that imports brought. The others only lose what imports gave them."""
        if brought := [image.id for image in dropped if image.was_brought]:
            images.destroy(db, self._collection_id, images.among(brought))
        if found := {image.id: matching.undone(image) for image in dropped if image.original}:
            self._change(db, found)
            imports.remove(db, list(found))

    # Removing

    def _dropped(self) -> tuple[list[int], int]:
        """The imported images that no row stands for, and the number of all imported images."""
        with self._database.read() as db:
            imported = imports.image_ids(db, self._collection_id)
        in_list = np.flatnonzero(np.frombuffer(bytes(self._in_list), np.uint8))
        return np.setdiff1d(imported, in_list, assume_unique=True).tolist(), len(imported)

    def _check_removal(self) -> None:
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
            self._tell("removing", start, len(dropped))
            with self._database.write() as db:
                found = imports.with_ids(db, self._collection_id, dropped[start : start + BATCH])
                self._release(db, found)
            self.report.removed += len(found)

    def _finish(self) -> None:
        report = self.report
        report.failures.sort(key=lambda failure: failure.line)
        if self._files_away:
            report.notes.append(
                f"{self._files_away:,} of the files cannot be read now. Their images keep their pictures."
            )
        if report.dry_run or self._collection_id == NO_COLLECTION:
            return
        # Only now, since one row may take the picture that another has given up.
        with self._database.write() as db:
            spare = contents.drop_unused(db)
            collection = collections.current(db, self._collection_id)
        self._store.pictures.erase(spare)
        self._tell("fitting", 0, None)
        self._indexing.upkeep(collection)

    # Counting

    def _keep(self, *found: Stored | None) -> None:
        for image in found:
            if image:
                self._keep_id(image.id)

    def _keep_id(self, image_id: int) -> None:
        if image_id >= len(self._in_list):
            self._in_list += bytes(image_id + BATCH - len(self._in_list))
        self._in_list[image_id] = 1

    def _is_kept(self, image_id: int) -> bool:
        return image_id < len(self._in_list) and bool(self._in_list[image_id])

    def _count(self, image: Stored | None, changed: bool) -> None:
        """Count a row. A file that this run had to index is added or updated, whatever its row says."""
        highest_id, revision = self._before_indexing or (None, 0)
        indexed = image is not None and image.folder_id is not None and highest_id is not None
        if image is None or (indexed and image.id > (highest_id or 0)):
            self.report.added += 1
        elif changed or (indexed and image.revision > revision):
            self.report.updated += 1
        else:
            self.report.unchanged += 1

    def _fail(self, row: Row | Entry, reason: str) -> None:
        shown = row.image[:300].encode(errors="backslashreplace").decode().replace("\0", "\\x00")
        self.report.fail(FailedRow(row.line, shown, reason))

    def _tell(self, stage: str, done: int | None = None, total: int | None = None) -> None:
        """Report progress: by default, how many of the rows have been counted."""
        counted = (self.report.rows, self._rows) if done is None else (done, total)
        self._on_progress(stage, *counted, self.report)


def _is_stale(image: Stored | None, entry: Entry) -> bool:
    """Whether an indexed file has changed since it was indexed."""
    is_file = image is not None and image.folder_id is not None and entry.problem is None
    return image is not None and is_file and stamp_of(image.size, image.mtime_ns) != entry.stamp


def _as_on_disk(entry: Entry) -> Entry:
    """Spell an indexed file's name as the disk does. macOS and Windows take it in any letter case."""
    if entry.folder_id is None:
        return entry
    name = os.path.basename(as_on_disk(entry.source))
    return entry._replace(path=entry.path[: entry.path.rfind(b"/") + 1] + name)
