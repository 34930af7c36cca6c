"""Compare a folder's walk with its images. Both come in path order, so neither is held in memory."""

import marshal
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from lookalike_indexer.catalog import failures, files
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.paths import as_text
from lookalike_indexer.sync.walk import Walk
from lookalike_types.reports import FailedFile, IndexReport

BATCH = 500

Row = TypeVar("Row", bound=tuple[Any, ...])
PROGRESS_EVERY = 2000


class Spool(Generic[Row]):
    """Append named tuples of plain values, then read them back once, in batches."""

    def __init__(self, row: Callable[..., Row], folder: Path) -> None:
        self._row = row
        self._file = tempfile.SpooledTemporaryFile(max_size=2**20, dir=str(folder))  # noqa: SIM115
        self._batch: list[tuple[Any, ...]] = []
        self._written = 0

    def __len__(self) -> int:
        return self._written * BATCH + len(self._batch)

    def append(self, row: Row) -> None:
        self._batch.append(tuple(row))
        if len(self._batch) == BATCH:
            packed = marshal.dumps(self._batch)
            self._file.write(len(packed).to_bytes(4) + packed)
            self._written += 1
            self._batch = []

    def extend(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.append(row)

    def batches(self) -> Iterator[list[Row]]:
        with self._file:
            self._file.seek(0)
            for _ in range(self._written):
                packed = self._file.read(int.from_bytes(self._file.read(4)))
                yield [self._row(*values) for values in marshal.loads(packed)]
        if self._batch:
            yield [self._row(*values) for values in self._batch]

    def __iter__(self) -> Iterator[Row]:
        for batch in self.batches():
            yield from batch


class File(NamedTuple):
    folder_id: int
    path: bytes
    size: int
    mtime_ns: int
    hash: bytes | None = None


@dataclass
class Differences:
    fresh: Spool[File]  # no image is at their path
    touched: Spool[File]  # an image is at their path, with another size or time
    vanished: Spool[File]  # as last seen

    @classmethod
    def spooled_in(cls, folder: Path) -> "Differences":
        return cls(Spool(File, folder), Spool(File, folder), Spool(File, folder))


def compare(
    database: Database,
    folder: Folder,
    walk: Walk,
    found: Differences,
    report: IndexReport,
    retry_failed: bool,
    on_progress: Callable[[], None],
) -> str | None:
    """Add the folder's differences to `found`; or say why the folder itself cannot be seen."""
    with database.read() as db:
        failed = failures.in_folder(db, folder.id)
    rows = files.in_path_order(database, folder.id)
    row = next(rows, None)
    had_images = row is not None

    def vanish(path: bytes, size: int, mtime_ns: int, _: bool) -> None:
        if not walk.could_not_see(path):
            found.vanished.append(File(folder.id, path, size, mtime_ns))

    seen = 0
    for seen, (path, size, mtime_ns) in enumerate(walk, 1):
        if seen % PROGRESS_EVERY == 0:
            on_progress()
        while row is not None and row[0] < path:
            vanish(*row)
            row = next(rows, None)
        differences = found.fresh
        if row is not None and row[0] == path:
            (_, known_size, known_time, forgotten), row = row, next(rows, None)
            if known_size == size and known_time == mtime_ns:
                if forgotten:
                    report.forgotten += 1
                else:
                    report.unchanged += 1
                continue
            differences = found.touched
        failure = failed.get(path)
        if (
            failure
            and failure.lasting
            and not retry_failed
            and (failure.size, failure.mtime_ns) == (size, mtime_ns)
        ):
            report.fail(FailedFile(as_text(folder.path), as_text(path), failed.pop(path).reason))
        else:
            differences.append(File(folder.id, path, size, mtime_ns))

    if b"" in walk.unreadable:
        return f"cannot be read ({walk.unreadable[b'']})"
    _report_walk(walk, report)
    if had_images and not seen and _is_bare(walk):
        for left in chain([row], rows) if row else ():
            if not walk.rules.exclusions.reach(left[0]):  # these go even if the drive is away
                vanish(*left)
        return "is empty, as an unmounted drive would be"
    while row is not None:
        vanish(*row)
        row = next(rows, None)
    if settled := [path for path in failed if not walk.could_not_see(path)]:
        with database.write() as db:  # they are gone, or about to be tried again
            failures.clear(db, folder.id, settled)
    return None


def _is_bare(walk: Walk) -> bool:
    """A mount point often keeps a marker file or two, but no folders of its own."""
    excluded = walk.rules.exclusions.has_name
    with os.scandir(walk.root) as entries:
        return not any(entry.is_dir() and not excluded(entry.name) for entry in entries)


def _report_walk(walk: Walk, report: IndexReport) -> None:
    for kind, count in walk.skipped.items():
        report.skipped[kind] = report.skipped.get(kind, 0) + count
    for path, reason in walk.unreadable.items():
        place = as_text(os.path.join(walk.root, path).rstrip(b"/"))
        report.folder_errors.append(f"{place} cannot be read ({reason}), so its images are kept.")
