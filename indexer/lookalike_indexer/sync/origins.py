"""Which of several identical images a moved file was."""

import os
from collections import defaultdict, deque
from collections.abc import Iterable

from lookalike_indexer.catalog.files import FileRow
from lookalike_indexer.sync.compare import File

JUST_LEFT, LONG_GONE, NOT_WALKED = range(3)


class Origins:
    """Those that left their path in this run come first; then those with the file's name and time."""

    def __init__(self, rows: Iterable[FileRow], began: int) -> None:
        self._queues: defaultdict[tuple[object, ...], deque[FileRow]] = defaultdict(deque)
        self._taken: set[int] = set()
        for row in sorted(rows, key=lambda row: (row.forgotten, -min(row.revision, began + 1), row.id)):
            kind = NOT_WALKED if not row.missing else JUST_LEFT if row.revision > began else LONG_GONE
            for likeness in _likenesses(kind, row):
                self._queues[kind, row.content_id, *likeness].append(row)

    def take(self, file: File, content_id: int) -> FileRow | None:
        for kind in (JUST_LEFT, NOT_WALKED, LONG_GONE):
            for likeness in _likenesses(kind, file):
                queue = self._queues.get((kind, content_id, *likeness))
                while queue:
                    row = queue.popleft()
                    if row.id not in self._taken and _has_left(row):
                        self._taken.add(row.id)
                        return row
        return None


def _likenesses(kind: int, file: File | FileRow) -> list[tuple[bytes | None, int | None]]:
    """A folder that was not walked may only be unmounted, so it gives an image up only to the very time."""
    name, time = os.path.basename(file.path), file.mtime_ns
    return [(name, time), (None, time), (name, None), (None, None)][: 2 if kind == NOT_WALKED else None]


def _has_left(row: FileRow) -> bool:
    return row.missing or not os.path.lexists(os.path.join(row.folder, row.path))
