"""Move spare copies to a holding folder, and put them back. Nothing is ever deleted."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lookalike import restrictions
from lookalike.duplicates import holding
from lookalike.duplicates.journal import LOST, MOVE_ERRORS, Journal, by_picture, is_lost, reason_for
from lookalike.duplicates.plan import Planner, Step
from lookalike.library.duplicates import DuplicateFinder
from lookalike.search.store import Store, known_images
from lookalike_indexer.catalog import moves
from lookalike_indexer.catalog.moves import Move
from lookalike_indexer.paths import as_text, relative_to, resolved
from lookalike_types.errors import Conflict, InvalidRequest, StorageFull, StorageUnavailable
from lookalike_types.options import DedupeOptions, DuplicateScope, UndoOptions
from lookalike_types.replies import DedupeReport, LeftFile, MovedFile
from lookalike_types.reports import OnProgress, Progress

# Shown the plan, it says whether to carry it out.
Confirm = Callable[[DedupeReport], bool]

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class Dedupe:
    """Plans a run or an undo, asks `confirm`, and carries the plan out through the journal."""

    def __init__(self, store: Store, finder: DuplicateFinder) -> None:
        self._store = store
        self._finder = finder
        self._journal = Journal(store)

    def run(self, options: DedupeOptions, confirm: Confirm, on_progress: OnProgress) -> DedupeReport:
        collection = self._store.collection(options["collection"])
        keep = list(map(_existing_folder, options["keep"]))
        parent = self._holding_parent(options.get("to"), keep)
        with self._store.database.read() as db:
            known_images(db, options["prefer"], collection.name)
        self._store.filter(collection, spec := options.get("filter"))  # refuses a malformed one
        if unknown := self._store.unknown_keys(collection, spec):  # with `ne`, it would pass every image
            raise InvalidRequest(" ".join([*unknown, "Nothing was moved: correct the filter."]))
        with self._exclusive_lock():
            if not options["dry_run"]:
                self._journal.recover(collection.id)
            scope = DuplicateScope(collection=collection.name, level=options["level"], filter=spec)
            # An upload is in no folder, so it can neither move nor stand in for a file.
            groups, search = self._finder.find(scope, on_progress, with_uploads=False)
            plan = Planner(search, keep, options["prefer"], options.get("only")).plan(groups)
            report = DedupeReport(
                files=[
                    _planned(step, holding.held_path(parent, step.spare.full_path)) for step in plan.steps
                ],
                left=[
                    LeftFile(id=file.image.id, path=as_text(file.full_path), reason=why)
                    for file, why in plan.left
                ],
                holding_folder=as_text(holding.holding_folder(parent)),
                warnings=search.disk.warnings(),
            )
            if options["dry_run"] or not (plan.steps and confirm(report)):
                return report
            report = report.model_copy(update={"files": [], "done": True})
            for done, step in enumerate(plan.steps):
                on_progress(Progress("moving", done, len(plan.steps)))
                try:
                    rows = self._journal.hold(step.spare.image, step.keeper.image, step.sidecars, parent)
                except MOVE_ERRORS as error:
                    if _record_failure(report, step.spare.image.id, step.spare.full_path, error):
                        break
                else:
                    report.files.append(_planned(step, rows[0].held))
            return report

    def undo(self, options: UndoOptions, confirm: Confirm, on_progress: OnProgress) -> DedupeReport:
        collection = self._store.collection(options["collection"])
        with self._exclusive_lock():
            with self._store.database.read() as db:
                rows = moves.of_collection(db, collection.id, with_orphans=not restrictions.only_collection())
            if (only := options.get("only")) is not None:
                wanted = set(only)
                rows = [move for move in rows if move.image_id in wanted]
            # The newest first, since an earlier run's keeper may be a later run's spare.
            pictures, lost, returning = [], [], set()
            for picture_rows in by_picture(rows)[::-1]:
                first = picture_rows[0]
                if is_lost(first) and first.source not in returning:  # it may have been moved twice
                    lost.append(LeftFile(id=first.image_id, path=as_text(first.source), reason=LOST))
                else:
                    pictures.append(picture_rows)
                    returning.add(first.source)
            report = DedupeReport(files=list(map(_held, pictures)), left=lost)
            if options["dry_run"] or not (pictures and confirm(report)):
                return report
            report = DedupeReport(files=[], left=lost, done=True)
            for done, picture_rows in enumerate(pictures):
                on_progress(Progress("putting back", done, len(pictures)))
                try:
                    report.warnings += self._journal.put_back(picture_rows)
                except MOVE_ERRORS as error:
                    if _record_failure(report, picture_rows[0].image_id, picture_rows[0].source, error):
                        break
                else:
                    report.files.append(_held(picture_rows))
            return report

    def _holding_parent(self, to: str | None, keep: Sequence[bytes]) -> bytes:
        """Choose and check the folder in which the holding folder is made."""
        parent = resolved(to or self._store.settings.holding_folder or _beside(self._store.folder))
        if any(relative_to(folder, parent) is not None for folder in keep):
            raise InvalidRequest(
                "The holding folder would be inside a folder to keep. Name another with --to."
            )
        if os.path.exists(parent) and not os.path.isdir(parent):
            raise InvalidRequest(f"{as_text(parent)} is not a folder. Name another with --to.")
        return parent

    @contextmanager
    def _exclusive_lock(self) -> Iterator[None]:
        """Allow one run at a time on an index. Two runs at once could each move the other's keeper."""
        from filelock import FileLock, Timeout  # it imports asyncio, which a search does not need

        lock = FileLock(self._store.folder / "dedupe.lock")
        try:
            lock.acquire(timeout=2)
        except Timeout:
            raise Conflict("Another `dedupe` is running on this index. Let it finish first.") from None
        try:
            yield
        finally:
            lock.release()


def _beside(data_folder: Path) -> Path:
    """The default place to hold files. It is outside the data folder, which people delete to start afresh."""
    folder = data_folder.resolve()
    # Above a container's volume lies storage that goes with the container.
    if os.path.ismount(folder) or not os.access(folder.parent, os.W_OK):
        raise InvalidRequest(
            f"Files cannot be held beside the data folder, in {folder.parent}. "
            "Name another place with --to or LOOKALIKE_HOLDING_FOLDER."
        )
    return folder.parent


def _existing_folder(name: str) -> bytes:
    """Resolve a folder to keep, and refuse one that is not there: misspelt, it would protect nothing."""
    if not os.path.isdir(folder := resolved(name)):
        raise InvalidRequest(f"There is no folder {as_text(folder)} to keep. Nothing was moved.")
    return folder


def _record_failure(report: DedupeReport, image_id: int, path: bytes, error: Exception) -> bool:
    """Record a file that did not move. True if the others would fare no better."""
    report.failed.append(LeftFile(id=image_id, path=as_text(path), reason=reason_for(error)))
    stops = isinstance(error, StorageFull | StorageUnavailable) or getattr(error, "errno", None) in DISK_FULL
    if stops:
        report.warnings.append(
            "It stopped there, and no file is lost. Make room on the disk and run it again."
        )
    return stops


def _planned(step: Step, held: bytes) -> MovedFile:
    return MovedFile(
        id=step.spare.image.id,
        path=as_text(step.spare.full_path),
        size=step.spare.image.size,
        held_at=as_text(held),
        sidecars=list(map(as_text, step.sidecars)),
        keeper_id=step.keeper.image.id,
        keeper=as_text(step.keeper.full_path),
    )


def _held(picture_rows: list[Move]) -> MovedFile:
    first, *sidecars = picture_rows
    return MovedFile(
        id=first.image_id,
        path=as_text(first.source),
        size=first.size,
        held_at=as_text(first.held),
        sidecars=[as_text(move.source) for move in sidecars],
    )
