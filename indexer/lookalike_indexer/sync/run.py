"""One indexing run, from the walk to the last commit."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from lookalike_indexer.catalog import collections, contents, failures, folders, images, vectors
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.failures import Failure
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.content import content_hash, read_file
from lookalike_indexer.paths import as_text
from lookalike_indexer.sync.compare import Differences, File, Spool, compare
from lookalike_indexer.sync.complete import Completion
from lookalike_indexer.sync.describe import Described, Failed, Outcome, Recipe, unreadable
from lookalike_indexer.sync.matching import Matcher
from lookalike_indexer.sync.walk import Walk, WalkRules
from lookalike_indexer.sync.workers import Pipeline, Task, Workers
from lookalike_types.errors import Conflict
from lookalike_types.reports import FailedFile, IndexReport, OnProgress, Progress


@dataclass
class Run:
    database: Database
    collection_id: int
    recipe: Recipe
    workers: Workers
    scratch: Path
    on_progress: OnProgress
    retry_failed: bool = False
    report: IndexReport = field(default_factory=IndexReport)

    def __post_init__(self) -> None:
        self._walked: dict[int, Folder] = {}
        self._unseen: list[tuple[Folder, str]] = []
        with self.database.read() as db:
            self._began = collections.current(db, self.collection_id).revision
        self._matcher = Matcher(self.collection_id, self._walked, self.report, self._began)

    def sync(self, chosen: Sequence[Folder], rules: Callable[[Folder], WalkRules]) -> None:
        try:
            known, unknown = self._sort_out(self._compare(chosen, rules))
            self._settle_known(known)
            self._describe(unknown)
            away = {folder.path for folder, _ in self._unseen}
            Completion(self.database, self.workers, self.report, self._tell, away).run(
                self.collection_id, self.recipe
            )
        finally:
            self.workers.reset()
        self._report_losses()

    def _compare(self, chosen: Sequence[Folder], rules: Callable[[Folder], WalkRules]) -> Differences:
        found = Differences.spooled_in(self.scratch)

        def tell() -> None:
            self._tell("walking", None, self.report.unchanged + len(found.fresh) + len(found.touched))

        for folder in chosen:
            tell()
            walk = Walk(folder.path, rules(folder))
            if problem := compare(self.database, folder, walk, found, self.report, self.retry_failed, tell):
                self._unseen.append((folder, problem))
            else:
                self._walked[folder.id] = folder
        return found

    def _report_losses(self) -> None:
        report = self.report
        with self.database.read() as db:
            now_missing = images.IN_STATE["missing"], images.changed_since(self._began)
            report.removed = images.count(db, self.collection_id, *now_missing)
            for folder, problem in self._unseen:
                holds_images = images.count(
                    db, self.collection_id, images.in_folder(folder.id), images.IN_STATE["present"]
                )
                is_there = os.path.lexists(folder.path)
                if holds_images or (is_there and not os.access(folder.path, os.R_OK | os.X_OK)):
                    report.folder_errors.append(
                        f"{as_text(folder.path)} {problem}, so its images are kept. Mount it or, if it has "
                        "moved or gone for good, see `lookalike folders --help`."
                    )
                elif not is_there:
                    report.notes.append(
                        f"{as_text(folder.path)} is gone, and no image is left in it. "
                        "`lookalike folders forget` drops it from the list."
                    )
        if report.removed:
            report.notes.append("Removed images keep their labels and metadata until `lookalike purge`.")

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        with self.database.write() as db:
            if self._walked.keys() - {folder.id for folder in folders.every(db, self.collection_id)}:
                raise Conflict(
                    "A folder was forgotten, or merged into another, during this run. Index again."
                )
            yield db

    def _sort_out(self, found: Differences) -> tuple[Spool[File], Spool[File]]:
        """The files that are not an image in its old place: those of known content, and the others."""
        for batch in found.vanished.batches():
            self._tell("comparing", None, 0)
            with self._writing() as db:
                self._matcher.release(db, batch)
        known, unknown = Spool(File, self.scratch), Spool(File, self.scratch)
        total = len(found.touched) + len(found.fresh)

        def tell() -> None:
            self._tell("comparing", total, len(known) + len(unknown))

        for spool in (found.touched, found.fresh):
            for batch in spool.batches():
                batch = list(self._hashed_if_familiar(batch, tell))
                if spool is found.touched or any(file.hash for file in batch):
                    with self._writing() as db:
                        batch = self._matcher.by_path_and_content(db, batch)
                with self.database.read() as db:
                    stored = contents.ids_by_hash(db, [file.hash for file in batch if file.hash])
                for file in batch:
                    (known if file.hash in stored else unknown).append(file)
        return known, unknown

    def _hashed_if_familiar(self, batch: list[File], tell: Callable[[], None]) -> Iterator[File]:
        """A file of a size never seen is new for certain, so only its worker need read it."""
        tell()
        with self.database.read() as db:
            sizes = contents.known_sizes(db, [file.size for file in batch])
        for file in batch:
            if file.size not in sizes:
                yield file
                continue
            tell()
            try:
                hashed = file._replace(hash=content_hash(read_file(self._place(file))))
            except OSError as error:
                with self._writing() as db:
                    self._fail(db, [(file, unreadable(error))])
            else:
                yield hashed

    def _settle_known(self, known: Spool[File]) -> None:
        """Every move is settled before any edit, since an edit would take the moved image's id."""
        unmoved = Spool(File, self.scratch)
        for batch in known.batches():
            self._tell("matching", None, self.report.moved)
            with self._writing() as db:
                unmoved.extend(self._matcher.by_content(db, batch))
        for batch in unmoved.batches():
            self._tell("matching", None, self.report.moved)
            with self._writing() as db:
                self._matcher.by_path(db, batch)

    def _describe(self, unknown: Spool[File]) -> None:
        pipeline = Pipeline(self.workers, self.recipe, partial(self._tell, "describing", len(unknown)))
        tasks = (Task(file, self._place(file), file.size) for file in unknown)
        for batch in pipeline.run(tasks, len(unknown)):
            with self._writing() as db:
                self._store(db, batch)

    def _store(self, db: Connection, batch: list[tuple[File, Outcome]]) -> None:
        good = [(file, outcome) for file, outcome in batch if isinstance(outcome, Described)]
        ids = contents.store(db, [outcome.content for _, outcome in good])
        by_content = {ids[outcome.content.hash]: outcome.vectors for _, outcome in good}
        vectors.store(db, self.recipe.descriptors, by_content)
        self._matcher.by_path(db, [file._replace(hash=outcome.content.hash) for file, outcome in good])
        self._fail(db, [(file, outcome) for file, outcome in batch if isinstance(outcome, Failed)])
        self.report.described += len(good)

    def _fail(self, db: Connection, failed: list[tuple[File, Failed]]) -> None:
        failures.record(
            db, [Failure(file.folder_id, file.path, file.size, file.mtime_ns, *why) for file, why in failed]
        )
        for file, why in failed:
            self.report.fail(
                FailedFile(as_text(self._walked[file.folder_id].path), as_text(file.path), why.reason)
            )

    def _place(self, file: File) -> Path:
        return Path(os.fsdecode(os.path.join(self._walked[file.folder_id].path, file.path)))

    def _tell(self, stage: str, total: int | None, done: int) -> None:
        self.on_progress(Progress(stage, done, total, self.report))
