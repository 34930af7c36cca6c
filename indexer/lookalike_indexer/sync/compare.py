"""Compare a folder's walk with its images. Both come in path order, so neither is held in memory."""

import errno
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lookalike_indexer.catalog import failures, files, folders, images
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.folders import Directory, Folder
from lookalike_indexer.content import is_placeholder
from lookalike_indexer.paths import as_text, join
from lookalike_indexer.spool import Spool
from lookalike_indexer.sync.walk import Walk
from lookalike_types.reports import FailedFile, IndexReport

PROGRESS_EVERY = 2000
PLACEHOLDERS = "cloud placeholders"


class File(NamedTuple):
    folder_id: int
    path: bytes
    size: int
    mtime_ns: int
    sidecars: bytes | None = None  # their signature
    hash: bytes | None = None


class Unavailable(NamedTuple):
    """A folder, sub-folder or file that cannot be seen now. Its images stay as they are."""

    folder: Folder
    path: bytes  # within the folder
    problem: str
    is_denied: bool = False  # it is there, and cannot be read
    is_guarded: bool = False  # macOS hides it from programs without Full Disk Access


@dataclass
class Comparison:
    """Collects how folders differ from the catalog, one folder at a time."""

    database: Database
    report: IndexReport
    scratch: Path
    retry_failed: bool = False
    reread: bool = False  # trust no file's size and time

    def __post_init__(self) -> None:
        self.new = Spool(File, self.scratch)  # no image is at their path
        self.touched = Spool(File, self.scratch)  # an image is at their path, with another size or time
        self.vanished = Spool(File, self.scratch)  # as last seen
        self.with_new_sidecars = Spool(File, self.scratch)  # their sidecars are new, changed or gone
        self.unavailable: list[Unavailable] = []
        self.emptied: list[bytes] = []  # the full paths of sub-folders that have lost all their pictures

    def add(self, folder: Folder, walk: Walk, on_progress: Callable[[], None]) -> None:
        """Walk one folder, spool how it differs, and store its directories for the next run."""
        with self.database.read() as db:
            failed = failures.in_folder(db, folder.id)
            before = folders.directories_of(db, folder.id)
        absent = self._merge(folder, walk, failed, on_progress)
        for kind, count in walk.skipped.items():
            self.report.skipped[kind] = self.report.skipped.get(kind, 0) + count

        unavailable = [*_unreadable(folder, walk), *self._unmounted(folder, walk, before, absent)]
        self.unavailable += unavailable
        unseen = tuple(place.path for place in unavailable)
        emptied = set()
        for file in absent:
            if not walk.exclusions.allows(file.path):  # excluded files go even if their drive is unmounted
                self.vanished.append(file)
            elif not (file.path.startswith(unseen) or is_placeholder(join(folder.path, file.path))):
                self.vanished.append(file)
                emptied.add(next((above for above in _ancestors(file.path) if above in walk.empty), None))
        self.emptied += [join(folder.path, path) for path in sorted(filter(None, emptied))]

        # These files are gone, or are to be tried again.
        stale_failures = [path for path in failed if not path.startswith(unseen)]
        changed = {
            path: now
            for path, now in walk.directories.items()
            if before.get(path) != now and not path.startswith(unseen)
        }
        gone = [path for path in before.keys() - walk.directories.keys() if not path.startswith(unseen)]
        if stale_failures or changed or gone:
            with self.database.write() as db:
                if any(known.id == folder.id for known in folders.every(db, folder.collection_id)):
                    failures.clear(db, folder.id, stale_failures)
                    folders.store_directories(db, folder.id, changed, gone)

    def _merge(
        self,
        folder: Folder,
        walk: Walk,
        failed: dict[bytes, failures.Failure],
        on_progress: Callable[[], None],
    ) -> Spool[File]:
        """Spool the new and touched files, and return the images' files that the walk did not find.

        Failures that still apply are reported, and taken out of `failed`.
        """
        report, absent = self.report, Spool(File, self.scratch)
        rows = files.in_path_order(self.database, folder.id)
        row = next(rows, None)
        for seen, entry in enumerate(walk, 1):
            if not seen % PROGRESS_EVERY:
                on_progress()
            if row and row[:4] == entry and not (row[4] or self.reread):  # by far the commonest case
                report.unchanged += 1
                row = next(rows, None)
                continue
            path, size, mtime_ns, sidecars = entry
            while row is not None and row[0] < path:
                absent.append(File(folder.id, *row[:3]))
                row = next(rows, None)
            differences = self.new
            if row is not None and row[0] == path:
                (_, known_size, known_time, known_sidecars, forgotten), row = row, next(rows, None)
                if sidecars != known_sidecars or (sidecars and self.reread):
                    self.with_new_sidecars.append(File(folder.id, *entry))
                if known_size == size and known_time == mtime_ns and not self.reread:
                    if forgotten:
                        report.forgotten += 1
                    else:
                        report.unchanged += 1
                    continue
                differences = self.touched
            elif sidecars:
                self.with_new_sidecars.append(File(folder.id, *entry))
            failure = failed.get(path)
            if (
                failure
                and failure.lasting
                and not (self.retry_failed or self.reread)
                and (failure.size, failure.mtime_ns) == (size, mtime_ns)
            ):
                report.fail(FailedFile(as_text(folder.path), as_text(path), failed.pop(path).reason))
            elif is_placeholder(join(folder.path, path)):
                walk.skipped[PLACEHOLDERS] += 1
            else:
                differences.append(File(folder.id, *entry))
        while row is not None:
            absent.append(File(folder.id, *row[:3]))
            row = next(rows, None)
        return absent

    def _unmounted(
        self, folder: Folder, walk: Walk, before: dict[bytes, Directory], absent: Spool[File]
    ) -> Iterator[Unavailable]:
        """Find the directories whose files are all absent because a drive seems to be unmounted."""
        lost = Counter(above for file in absent for above in _ancestors(file.path))
        unseen = tuple(walk.unreadable)
        for path in sorted(lost):
            if path.startswith(unseen):
                continue
            then, now = before.get(path), walk.directories.get(path)
            # Deleting a directory's files leaves the same directory. Unmounting uncovers another.
            if path in walk.empty and (then != now or len(walk.directories) == 1):
                problem = "is empty, as an unmounted drive would be"
            elif then and then.is_mount and not (now and now.is_mount):
                problem = "is a drive that is not mounted"
            else:
                continue
            with self.database.read() as db:
                here = images.in_folder(folder.id), files.beneath(path), files.is_missing(False)
                if images.count(db, folder.collection_id, *here) > lost[path]:
                    continue
            unseen += (path,)
            yield Unavailable(folder, path, problem)


def _unreadable(folder: Folder, walk: Walk) -> Iterator[Unavailable]:
    for path, error in walk.unreadable.items():
        guarded = path.lower().endswith(b".photoslibrary/") or (error.errno == errno.EPERM and path != b"")
        problem = f"cannot be read ({error.strerror or error})"
        yield Unavailable(folder, path, problem, not isinstance(error, FileNotFoundError), guarded)


def _ancestors(path: bytes) -> Iterator[bytes]:
    """The directories above a path within a folder, from the root down."""
    end = 0
    yield b""
    while end := path.find(b"/", end) + 1:
        yield path[:end]
