"""Decide which image each new or changed file is. Every step takes one batch, inside one transaction.

Files claim images by path and content (a touch), then by content (a move), then by path (an edit). The
rest are new. An image stays searchable until its file is known to be gone, and each step leaves the
catalog in a state from which a later run reaches the same end.
"""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sqlalchemy import Connection

from lookalike_indexer.catalog import attributes, contents, facts, files, images
from lookalike_indexer.catalog.files import FileRow
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.features.fingerprint import SKETCH, sketch_similarity
from lookalike_indexer.imaging import Facts
from lookalike_indexer.paths import join
from lookalike_indexer.sync.compare import File
from lookalike_indexer.sync.exclusions import Exclusions
from lookalike_indexer.sync.labels import LABEL_RULES
from lookalike_types.reports import IndexReport

# The least `sketch_similarity` of a picture and its edit. Two frames of a burst can reach the first, so
# pictures that state different times of taking must reach the second.
SAME_PICTURE = 0.72
SAME_PICTURE_DESPITE_DATES = 0.99

# How sure it is that an image's file is no longer at its path, the surest first.
JUST_LEFT, MAY_HAVE_LEFT, LONG_GONE = range(3)


@dataclass
class Matcher:
    """Matches one run's files with the collection's images, and counts the outcomes in its report."""

    collection_id: int
    folders: dict[int, Folder]  # all of the collection's
    report: IndexReport
    began: int  # the collection's revision when the run began

    def __post_init__(self) -> None:
        self._exclusions = {
            folder.id: Exclusions(folder.path, folder.excludes) for folder in self.folders.values()
        }
        self._left: dict[int, int] = {}  # by id, `_location_hash` of images whose file is gone or changed
        self._still_there: set[int] = set()

    def note_vanished(self, db: Connection, batch: Sequence[File]) -> None:
        """Note that these files are gone, so that others can claim their images. Writes nothing."""
        for _, rows in self._with_rows(db, batch):
            self._left |= {row.id: _location_hash(row) for row in rows if not row.missing}

    def by_path_and_content(self, db: Connection, batch: Sequence[File]) -> list[File]:
        """Match the files that were only touched, or are back. Returns the others."""
        content_ids = self._content_ids(db, batch)
        claims, displaced, others = {}, [], []
        for file, rows in self._with_rows(db, batch):
            same = [row for row in rows if row.content_id == content_ids.get(file.hash)]
            if row := min(same, key=_latest_first, default=None):
                claim = self._claim(file, row.content_id, row, "added" if row.missing else "unchanged")
                if row.missing or (row.size, row.mtime_ns) != (file.size, file.mtime_ns):
                    claims[row.id] = claim
                displaced += [other for other in rows if other is not row]
            else:
                self._left |= {row.id: _location_hash(row) for row in rows if not row.missing}
                others.append(file)
        self._mark_missing(db, displaced)
        images.change_many(db, self.collection_id, claims)
        return others

    def by_content(self, db: Connection, batch: Sequence[File]) -> list[File]:
        """Match moves, renames and swaps. Returns the files that are none of these."""
        content_ids = self._content_ids(db, batch)
        known = files.with_contents(db, self.collection_id, list(content_ids.values()))
        candidates = MoveCandidates([(self._departure(row), row) for row in known], self._is_gone)
        claims, displaced, others = {}, [], []
        for file, rows in self._with_rows(db, batch):
            taken = any(not (row.missing or self._has_left(row)) for row in rows)  # by another indexer
            if not taken and (moved := candidates.take(file, content_ids.get(file.hash, 0))):
                claims[moved.id] = self._claim(file, moved.content_id, moved, "moved")
                displaced += rows
            else:
                others.append(file)
        self._mark_missing(db, displaced)
        images.change_many(db, self.collection_id, claims)
        return others

    def by_path(self, db: Connection, batch: Sequence[File]) -> None:
        """Match edits, and add the other files as new images."""
        content_ids = self._content_ids(db, batch)
        claims, displaced, new = {}, [], []
        for file, rows in self._with_rows(db, batch):
            if (content_id := content_ids.get(file.hash)) is None:
                continue  # destroyed meanwhile; the next run describes it
            for row in sorted(rows, key=_latest_first):
                if not (row.missing or row.forgotten) or is_same_picture(db, row.content_id, content_id):
                    same = "added" if row.missing else "unchanged"
                    outcome = same if row.content_id == content_id else "updated"
                    claims[row.id] = self._claim(file, content_id, row, outcome)
                    break
                displaced.append(row)
            else:
                new.append(self._claim(file, content_id, None, "added"))
        self._mark_missing(db, displaced)
        images.change_many(db, self.collection_id, claims)
        images.add_many(db, self.collection_id, new)

    def drop_unreadable(self, db: Connection, batch: Sequence[File]) -> None:
        """Mark as missing the images whose files have been replaced by ones that cannot be described."""
        rows = [row for _, at_path in self._with_rows(db, batch) for row in at_path]
        self._mark_missing(db, [row for row in rows if self._has_left(row)])

    def drop_vanished(self, db: Connection, batch: Sequence[File]) -> None:
        """Mark as missing the images that no file has claimed. A copy of one takes its id or its edits."""
        gone = [row for _, rows in self._with_rows(db, batch) for row in rows if self._has_left(row)]
        self._mark_missing(db, gone)
        gone = [row for row in gone if not row.forgotten and self._exclusions[row.folder_id].allows(row.path)]
        copies = defaultdict(list)
        for copy in files.with_contents(db, self.collection_id, [row.content_id for row in gone]):
            if (
                not (copy.missing or copy.forgotten or self._has_left(copy))
                and copy.folder_id in self.folders
            ):
                copies[copy.content_id].append(copy)
        for row in gone:
            if found := copies[row.content_id]:
                name = _name(row.path)
                copy = max(found, key=lambda copy: (_name(copy.path) == name, not copy.is_annotated, copy.id))
                found.remove(copy)
                self._move_to_copy(db, row, copy)

    def store_sidecars(self, db: Connection, read: dict[File, Facts]) -> None:
        """Give the images at these files' paths the facts that were read beside them."""
        changes = {
            row.id: {"sidecars": file.sidecars, "sidecar_facts": facts.to_json(read[file])}
            for file, rows in self._with_rows(db, list(read))
            for row in rows
            if not row.missing and (row.sidecars or file.sidecars)
        }
        images.change_many(db, self.collection_id, changes)

    def _move_to_copy(self, db: Connection, row: FileRow, copy: FileRow) -> None:
        """Finish a move that was made by copying before one run and deleting before another."""
        if copy.id > max(row.id, self.folders[copy.folder_id].last_image_id) and not copy.is_annotated:
            # No run has finished with the copy's id, so the older id can still take its place.
            images.destroy(db, self.collection_id, images.among([copy.id]))
            file = File(copy.folder_id, copy.path, copy.size or 0, copy.mtime_ns)
            images.change_many(
                db, self.collection_id, {row.id: self._claim(file, row.content_id, row, "moved")}
            )
            self.report.unchanged = max(0, self.report.unchanged - 1)
            return
        old, own = row.metadata or {}, copy.metadata or {}
        is_another_record = copy.external_id or not all(
            attributes.same(old[key], own[key]) for key in old.keys() & own.keys()
        )
        if row.is_annotated and not is_another_record:
            metadata = old | own
            given = {"user_label": copy.user_label or row.user_label, "external_id": row.external_id}
            images.change_many(db, self.collection_id, {row.id: {"external_id": None}})
            images.change_many(db, self.collection_id, {copy.id: {**given, "metadata": metadata or None}})

    def _mark_missing(self, db: Connection, rows: Iterable[FileRow]) -> None:
        changes = {
            row.id: {"missing": True, "excluded": not self._exclusions[row.folder_id].allows(row.path)}
            for row in rows
            if not row.missing
        }
        images.change_many(db, self.collection_id, changes)

    def _claim(self, file: File, content_id: int, row: FileRow | None, outcome: str) -> dict[str, Any]:
        """Count a file in the report, and return the columns that make an image that file."""
        outcome = "forgotten" if row and row.forgotten else outcome
        setattr(self.report, outcome, getattr(self.report, outcome) + 1)
        return {
            "content_id": content_id,
            "folder_id": file.folder_id,
            "path": file.path,
            "size": file.size,
            "mtime_ns": file.mtime_ns,
            "missing": False,
            "excluded": False,
            "folder_label": LABEL_RULES[self.folders[file.folder_id].labels](file.path),
        }

    def _has_left(self, row: FileRow) -> bool:
        """Whether this run found the image's file gone or changed, and no run has moved the image since."""
        return not row.missing and self._left.get(row.id) == _location_hash(row)

    def _departure(self, row: FileRow) -> int:
        """How sure it is that an image has left its path."""
        if row.missing:
            return JUST_LEFT if row.revision > self.began else LONG_GONE
        return JUST_LEFT if self._has_left(row) else MAY_HAVE_LEFT

    def _is_gone(self, row: FileRow) -> bool:
        """Check the disk for a file that this run did not walk, or that may have moved since it did."""
        if row.id not in self._still_there and os.path.lexists(join(row.folder, row.path)):
            self._still_there.add(row.id)
        return row.id not in self._still_there

    @staticmethod
    def _content_ids(db: Connection, batch: Sequence[File]) -> dict[Any, int]:
        return contents.ids_by_hash(db, [file.hash for file in batch if file.hash])

    @staticmethod
    def _with_rows(db: Connection, batch: Sequence[File]) -> Iterable[tuple[File, list[FileRow]]]:
        """Each file, with the images that are or have been at its path."""
        for folder_id, group in groupby(batch, key=lambda file: file.folder_id):
            in_folder = list(group)
            at_path = defaultdict(list)
            for row in files.at_paths(db, folder_id, [file.path for file in in_folder]):
                at_path[row.path].append(row)
            yield from ((file, at_path[file.path]) for file in in_folder)


class MoveCandidates:
    """Choose which of several identical images a file was moved from, by when it left, name and time."""

    def __init__(self, rows: Iterable[tuple[int, FileRow]], is_gone: Callable[[FileRow], bool]) -> None:
        self._is_gone = is_gone
        self._queues: defaultdict[tuple[object, ...], deque[FileRow]] = defaultdict(deque)
        self._taken: set[int] = set()

        def preference(candidate: tuple[int, FileRow]) -> tuple[bool, int, int]:
            departure, row = candidate
            return row.forgotten, -row.revision if departure == LONG_GONE else 0, row.id

        for departure, row in sorted(rows, key=preference):
            for key in _match_keys(departure, row):
                self._queues[departure, row.content_id, *key].append(row)

    def take(self, file: File, content_id: int) -> FileRow | None:
        """Return the image that this file was moved from, if any. Each image is returned once."""
        for departure in (JUST_LEFT, MAY_HAVE_LEFT, LONG_GONE):
            for key in _match_keys(departure, file):
                queue = self._queues.get((departure, content_id, *key))
                while queue:
                    row = queue.popleft()
                    if row.id not in self._taken and (departure != MAY_HAVE_LEFT or self._is_gone(row)):
                        self._taken.add(row.id)
                        return row
        return None


def _match_keys(departure: int, file: File | FileRow) -> list[tuple[bytes | None, int | None]]:
    """The (name, time) pairs by which a move is matched, the strictest first. None matches anything.

    A file in a folder that was not walked may only be unmounted, so its time must match.
    """
    name, time = _name(file.path), file.mtime_ns
    return [(name, time), (None, time), (name, None), (None, None)][
        : 2 if departure == MAY_HAVE_LEFT else None
    ]


def is_same_picture(db: Connection, old: int, new: int) -> bool:
    """Whether one content is the other, or an edit of it. The old file is gone, so sketches decide."""
    if old == new:
        return True
    found = contents.vectors_and_dates(db, [old, new], SKETCH)
    if len(found) < 2:
        return False
    (old_sketch, old_date), (new_sketch, new_date) = found[old], found[new]
    least = SAME_PICTURE_DESPITE_DATES if old_date and new_date and old_date != new_date else SAME_PICTURE
    return sketch_similarity(*SKETCH.decode([old_sketch, new_sketch])) >= least


def _location_hash(row: FileRow) -> int:
    """A hash that changes when any run moves or updates the image."""
    return hash((row.folder_id, row.path, row.content_id))


def _name(path: bytes) -> bytes:
    return path.rpartition(b"/")[2]


def _latest_first(row: FileRow) -> tuple[bool, int]:
    """Orders the images that have been at one path: the one that is there, then those that left last."""
    return row.missing, -row.revision
