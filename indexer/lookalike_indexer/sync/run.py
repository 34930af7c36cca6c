"""One indexing run, from the walk to the last commit."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from sqlalchemy import Connection

from lookalike_indexer.catalog import collections, contents, failures, files, folders, images, vectors
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.failures import Failure
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.content import content_hash, read_file
from lookalike_indexer.paths import as_text, join
from lookalike_indexer.spool import Spool
from lookalike_indexer.sync import roots, sidecars, twins
from lookalike_indexer.sync.compare import Comparison, File, Unavailable
from lookalike_indexer.sync.complete import Completion
from lookalike_indexer.sync.describe import Described, Failed, Outcome, Recipe, unreadable
from lookalike_indexer.sync.exclusions import Exclusions
from lookalike_indexer.sync.matching import Matcher
from lookalike_indexer.sync.walk import Walk
from lookalike_indexer.sync.workers import Pipeline, Task, Workers
from lookalike_types.errors import Conflict
from lookalike_types.reports import FailedFile, IndexReport, OnProgress, Progress

LISTED_EMPTY_FOLDERS = 10


@dataclass
class Run:
    """Walks folders, matches their files with images, and describes the contents that are new."""

    database: Database
    collection_id: int
    recipe: Recipe
    workers: Workers
    scratch: Path
    on_progress: OnProgress
    on_new_pixels: Callable[[list[bytes]], None]  # told the hashes of contents whose previews are out of date
    retry_failed: bool = False
    reread: bool = False
    report: IndexReport = field(default_factory=IndexReport)

    def __post_init__(self) -> None:
        with self.database.read() as db:
            self._began = collections.current(db, self.collection_id).revision
            self._folders = {folder.id: folder for folder in folders.every(db, self.collection_id)}
        self._walked: list[Folder] = []
        self._matcher = Matcher(self.collection_id, self._folders, self.report, self._began)

    def sync(self, paths: Sequence[bytes], left_out: Collection[bytes], follow_links: bool) -> None:
        """Bring the catalog in line with the folders at or around these paths or, given none, with all."""
        known = list(self._folders.values())
        self._walked = roots.related(known, paths)
        if not known:
            self.report.notes.append("This collection has no folders yet. Name one to index it.")
        try:
            found = self._compare({*left_out, *(folder.path for folder in known)}, follow_links)
            known_contents, unknown = self._sort_by_content(found)
            self._match_known(known_contents)
            self._in_batches("matching", found.vanished, self._matcher.drop_vanished)
            self._describe(unknown)
            self._read_sidecars(found.with_new_sidecars, known_contents)
            with self.database.read() as db:
                self.report.removed += images.count(db, self.collection_id, files.lost_since(self._began))
            self._complete([join(place.folder.path, place.path) for place in found.unavailable])
        finally:
            self.workers.reset()
        self._finish(found)

    def _complete(self, away: Sequence[bytes]) -> None:
        """Bring up to date what does not depend on the walk: old contents, twins and lacking vectors."""
        completion = Completion(
            self.database, self.collection_id, self.workers, self.report, self._progress, away
        )
        completion.upgrade(self.recipe, self.on_new_pixels)
        for folder in self._walked:
            twins.pair(self.database, folder)
        completion.describe_lacking(self.recipe)

    def _compare(self, left_out: Collection[bytes], follow_links: bool) -> Comparison:
        found = Comparison(self.database, self.report, self.scratch, self.retry_failed, self.reread)

        def progress() -> None:
            self._progress("walking", None, self.report.unchanged + len(found.new) + len(found.touched))

        for folder in self._walked:
            progress()
            exclusions = Exclusions(folder.path, folder.excludes)
            found.add(folder, Walk(folder.path, exclusions, left_out, follow_links), progress)
        return found

    def _finish(self, found: Comparison) -> None:
        """Report what was lost or could not be seen, and record that the run finished."""
        report = self.report
        with self.database.read() as db:
            for place in found.unavailable:
                here = (
                    images.in_folder(place.folder.id),
                    files.beneath(place.path),
                    images.IN_STATE["present"],
                )
                self._report_unavailable(place, images.count(db, self.collection_id, *here))
            last = images.last_id(db)
        if report.removed:
            report.notes.append("Removed images keep their labels and metadata until `lookalike purge`.")
            report.notes += [
                f"{as_text(path)} now stands empty, so `lookalike purge` spares the images that were in it."
                for path in found.emptied[:LISTED_EMPTY_FOLDERS]
            ]
        if behind := [folder for folder in self._walked if folder.last_image_id < last]:
            with self.database.write() as db:
                for folder in behind:
                    folders.change(db, folder.id, last_image_id=last)

    def _report_unavailable(self, place: Unavailable, kept: int) -> None:
        path = join(place.folder.path, place.path)
        name, report = as_text(path), self.report
        if place.is_guarded:
            report.notes.append(
                f"{name} {place.problem}, and is passed over. On macOS, reading it takes Full Disk Access."
            )
        elif place.is_denied:
            report.folder_errors.append(f"{name} {place.problem}, so its images are kept.")
        elif kept:
            report.folder_errors.append(
                f"{name} {place.problem}, so its images are kept. Mount it or, if it has moved or gone for "
                "good, see `lookalike folders --help`."
            )
        elif not place.path and not os.path.lexists(path):
            report.notes.append(
                f"{name} is gone and has no images. `lookalike folders forget` drops it from the list."
            )

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        """A write transaction, once it is certain that the folders still are as they were walked."""
        with self.database.write() as db:
            now = {folder.id: folder.excludes for folder in folders.every(db, self.collection_id)}
            if any(now.get(folder.id) != folder.excludes for folder in self._walked):
                raise Conflict(
                    "A folder was forgotten, merged into another or given other exclusions during this run. "
                    "Index again."
                )
            yield db

    def _in_batches(
        self, stage: str, spool: Spool[File], step: Callable[[Connection, list[File]], None]
    ) -> None:
        for batch in spool.batches():
            self._progress(stage, None, self.report.moved)
            with self._writing() as db:
                step(db, batch)

    def _sort_by_content(self, found: Comparison) -> tuple[Spool[File], Spool[File]]:
        """Match the files that were only touched, and return the others as (of known content, of unknown)."""
        for batch in found.vanished.batches():
            self._progress("comparing", None, 0)
            with self.database.read() as db:
                self._matcher.note_vanished(db, batch)
        known, unknown = Spool(File, self.scratch), Spool(File, self.scratch)
        total, done = len(found.touched) + len(found.new), 0
        for spool in (found.touched, found.new):
            for batch in spool.batches():
                progress = partial(self._progress, "comparing", total, done)
                done += len(batch)
                batch = list(self._hashed_if_size_is_known(batch, progress))
                if spool is found.touched or any(file.hash for file in batch):
                    with self._writing() as db:
                        batch = self._matcher.by_path_and_content(db, batch)
                with self.database.read() as db:
                    stored = contents.ids_by_hash(db, [file.hash for file in batch if file.hash])
                for file in batch:
                    (known if file.hash in stored else unknown).append(file)
        return known, unknown

    def _hashed_if_size_is_known(self, batch: list[File], progress: Callable[[], None]) -> Iterator[File]:
        """Hash the files whose size some content has. The others are new for certain, and are read once."""
        progress()
        with self.database.read() as db:
            sizes = contents.known_sizes(db, [file.size for file in batch])
        for file in batch:
            if file.size not in sizes:
                yield file
                continue
            progress()
            try:
                hashed = file._replace(hash=content_hash(read_file(self._path_of(file))))
            except OSError as error:
                with self._writing() as db:
                    self._fail(db, [(file, unreadable(error))])
            else:
                yield hashed

    def _match_known(self, known_contents: Spool[File]) -> None:
        """Match the files of known content. Moves go first, since an edit would take a moved image's id."""
        unmoved = Spool(File, self.scratch)
        self._in_batches(
            "matching", known_contents, lambda db, batch: unmoved.extend(self._matcher.by_content(db, batch))
        )
        self._in_batches("matching", unmoved, self._matcher.by_path)

    def _describe(self, unknown: Spool[File]) -> None:
        pipeline = Pipeline(self.workers, self.recipe, partial(self._progress, "describing", len(unknown)))
        tasks = (Task(file, self._path_of(file), file.size) for file in unknown)
        for batch in pipeline.run(tasks, len(unknown)):
            with self._writing() as db:
                self._store(db, batch)

    def _store(self, db: Connection, batch: list[tuple[File, Outcome]]) -> None:
        good = [(file, outcome) for file, outcome in batch if isinstance(outcome, Described)]
        ids = contents.store(db, [outcome.content for _, outcome in good])
        by_content = {ids[outcome.content.hash]: outcome.vectors for _, outcome in good}
        vectors.store(db, self.recipe.descriptors, by_content)
        self._matcher.by_path(db, [file._replace(hash=outcome.content.hash) for file, outcome in good])
        failed = [(file, outcome) for file, outcome in batch if isinstance(outcome, Failed)]
        self._matcher.drop_unreadable(db, [file for file, _ in failed])
        self._fail(db, failed)
        self.report.described += len(good)

    def _read_sidecars(self, changed: Spool[File], moved: Spool[File]) -> None:
        """Store the facts of new and changed sidecars, and drop those that a moved file has left behind."""
        without = ([file for file in batch if not file.sidecars] for batch in moved.batches())
        done = 0
        for batch in chain(changed.batches(), without):
            self._progress("reading sidecars", None, done)
            done += len(batch)
            read = {
                file: sidecars.read(os.path.dirname(os.fsencode(self._path_of(file))), file.sidecars)
                for file in batch
            }
            with self._writing() as db:
                self._matcher.store_sidecars(db, {file: found for file, found in read.items() if found})

    def _fail(self, db: Connection, failed: list[tuple[File, Failed]]) -> None:
        failures.record(
            db, [Failure(file.folder_id, file.path, file.size, file.mtime_ns, *why) for file, why in failed]
        )
        for file, why in failed:
            self.report.fail(
                FailedFile(as_text(self._folders[file.folder_id].path), as_text(file.path), why.reason)
            )

    def _path_of(self, file: File) -> Path:
        return Path(os.fsdecode(join(self._folders[file.folder_id].path, file.path)))

    def _progress(self, stage: str, total: int | None, done: int) -> None:
        self.on_progress(Progress(stage, done, total, self.report))
