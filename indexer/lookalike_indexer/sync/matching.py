"""Which image each file is. Every method takes one batch inside one transaction.

An image whose file is not at its path first becomes missing. Files then claim missing images: by
path and content, then by content (a move), then by path (an edit). The rest are new. Each step
leaves the catalog in a state from which a later run reaches the same end.
"""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sqlalchemy import Connection

from lookalike_indexer.catalog import contents, files
from lookalike_indexer.catalog.files import FileRow
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.sync.compare import File
from lookalike_indexer.sync.roots import LABEL_RULES
from lookalike_types.reports import IndexReport

JUST_LEFT, LONG_GONE, NOT_WALKED = range(3)


@dataclass
class Matcher:
    collection_id: int
    walked: dict[int, Folder]
    report: IndexReport
    began: int  # the collection's revision

    def release(self, db: Connection, batch: Sequence[File]) -> None:
        """The images at these paths are no longer there."""
        rows = [row for _, at_path in self._with_rows(db, batch) for row in at_path if not row.missing]
        files.change(db, self.collection_id, {row.id: {"missing": True} for row in rows})

    def by_path_and_content(self, db: Connection, batch: Sequence[File]) -> list[File]:
        """Files that were only touched, or are back. Gives the others, whose paths are now free."""
        content_ids = self._content_ids(db, batch)
        claims, others = {}, []
        displaced: dict[int, dict[str, Any]] = {}
        for file, rows in self._with_rows(db, batch):
            displaced |= {row.id: {"missing": True} for row in rows if not row.missing}
            same = [row for row in rows if row.content_id == content_ids.get(file.hash)]
            if row := min(same, key=_latest_first, default=None):
                claims[row.id] = self._claim(
                    file, row.content_id, row, "added" if row.missing else "unchanged"
                )
            else:
                others.append(file)
        files.change(db, self.collection_id, displaced)
        files.change(db, self.collection_id, claims)
        return others

    def by_content(self, db: Connection, batch: Sequence[File]) -> list[File]:
        """Moves, renames and swaps. Gives the files that are none of these."""
        content_ids = self._content_ids(db, batch)
        rows = files.move_candidates(db, self.collection_id, list(content_ids.values()), list(self.walked))
        candidates = MoveCandidates(rows, self.began)
        claims, others = {}, []
        for file, at_path in self._with_rows(db, batch):
            taken = any(not row.missing for row in at_path)  # by another indexer, meanwhile
            if not taken and (moved := candidates.take(file, content_ids.get(file.hash, 0))):
                claims[moved.id] = self._claim(file, moved.content_id, moved, "moved")
            else:
                others.append(file)
        files.change(db, self.collection_id, claims)
        return others

    def by_path(self, db: Connection, batch: Sequence[File]) -> None:
        """Edits; and the rest are new."""
        content_ids = self._content_ids(db, batch)
        claims, new = {}, []
        for file, rows in self._with_rows(db, batch):
            if (content_id := content_ids.get(file.hash)) is None:
                continue  # destroyed meanwhile; the next run describes it
            if row := min(rows, key=_latest_first, default=None):
                outcome = (
                    "updated" if row.content_id != content_id else "added" if row.missing else "unchanged"
                )
                claims[row.id] = self._claim(file, content_id, row, outcome)
            else:
                new.append(self._claim(file, content_id, None, "added"))
        files.change(db, self.collection_id, claims)
        files.add(db, self.collection_id, new)

    def _claim(self, file: File, content_id: int, row: FileRow | None, outcome: str) -> dict[str, Any]:
        outcome = "forgotten" if row and row.forgotten else outcome
        setattr(self.report, outcome, getattr(self.report, outcome) + 1)
        return {
            "content_id": content_id,
            "folder_id": file.folder_id,
            "path": file.path,
            "size": file.size,
            "mtime_ns": file.mtime_ns,
            "missing": False,
            "folder_label": LABEL_RULES[self.walked[file.folder_id].labels](file.path),
        }

    @staticmethod
    def _content_ids(db: Connection, batch: Sequence[File]) -> dict[Any, int]:
        return contents.ids_by_hash(db, [file.hash for file in batch if file.hash])

    @staticmethod
    def _with_rows(db: Connection, batch: Sequence[File]) -> Iterable[tuple[File, list[FileRow]]]:
        for folder_id, group in groupby(batch, key=lambda file: file.folder_id):
            in_folder = list(group)
            at_path = defaultdict(list)
            for row in files.at_paths(db, folder_id, [file.path for file in in_folder]):
                at_path[row.path].append(row)
            yield from ((file, at_path[file.path]) for file in in_folder)


def _latest_first(row: FileRow) -> tuple[bool, int]:
    """Of the images that have been at one path, the one that is there, or that left last."""
    return row.missing, -row.revision


class MoveCandidates:
    """Choose which of several identical images a file was moved from, by when it left, name and time."""

    def __init__(self, rows: Iterable[FileRow], began: int) -> None:
        self._queues: defaultdict[tuple[object, ...], deque[FileRow]] = defaultdict(deque)
        self._taken: set[int] = set()
        for row in sorted(rows, key=lambda row: (row.forgotten, -min(row.revision, began + 1), row.id)):
            kind = NOT_WALKED if not row.missing else JUST_LEFT if row.revision > began else LONG_GONE
            for key in _match_keys(kind, row):
                self._queues[kind, row.content_id, *key].append(row)

    def take(self, file: File, content_id: int) -> FileRow | None:
        for kind in (JUST_LEFT, NOT_WALKED, LONG_GONE):
            for key in _match_keys(kind, file):
                queue = self._queues.get((kind, content_id, *key))
                while queue:
                    row = queue.popleft()
                    if row.id not in self._taken and _has_left(row):
                        self._taken.add(row.id)
                        return row
        return None


def _match_keys(kind: int, file: File | FileRow) -> list[tuple[bytes | None, int | None]]:
    """(name, time) pairs, the strictest first. In a folder that was not walked, the time must match."""
    name, time = os.path.basename(file.path), file.mtime_ns
    return [(name, time), (None, time), (name, None), (None, None)][: 2 if kind == NOT_WALKED else None]


def _has_left(row: FileRow) -> bool:
    return row.missing or not os.path.lexists(os.path.join(row.folder, row.path))
