"""Count an import's rows, report its progress, and note the images that `sync` must keep."""

import math

import numpy as np

from lookalike.library.importing.matching import Entry
from lookalike.lists.reading import Row
from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog.imports import StoredImage
from lookalike_types.reports import FailedRow, ImportReport, OnProgress, Progress


class Tally:
    """The counts of one import, and the set of images that its rows refer to."""

    def __init__(self, report: ImportReport, on_progress: OnProgress) -> None:
        self.report = report
        self.rows = 0  # read so far
        self.before_indexing: tuple[int, int] | None = None  # highest id and revision, if a folder is indexed
        self._on_progress = on_progress
        self._in_list = bytearray()  # a flag for each image id

    def not_kept(self, ids: Ids) -> list[int]:
        kept = np.flatnonzero(np.frombuffer(bytes(self._in_list), np.uint8))
        return sorted(np.setdiff1d(ids, kept, assume_unique=True).tolist())

    def keep(self, *found: StoredImage | None) -> None:
        """Note that rows refer to these images, so that `sync` spares them."""
        for image in found:
            if image:
                self.keep_id(image.id)

    def keep_id(self, image_id: int) -> None:
        if image_id >= len(self._in_list):
            self._in_list += bytes(image_id + 4096 - len(self._in_list))
        self._in_list[image_id] = 1

    def is_kept(self, image_id: int) -> bool:
        return image_id < len(self._in_list) and bool(self._in_list[image_id])

    def count(self, image: StoredImage | None, changed: bool) -> None:
        """Count a row. A file that this run had to index is added or updated, whatever its row says."""
        highest_id, revision = self.before_indexing or (math.inf, math.inf)
        if image is None or (image.folder_id and image.id > highest_id):
            self.report.added += 1
        elif changed or (image.folder_id and image.revision > revision):
            self.report.updated += 1
        else:
            self.report.unchanged += 1

    def fail(self, row: Row | Entry, reason: str) -> None:
        shown = row.image[:300].encode(errors="backslashreplace").decode().replace("\0", "\\x00")
        self.report.fail(FailedRow(row.line, shown, reason))

    def progress(self, stage: str, done: int | None = None, total: int | None = None) -> None:
        """Report progress: by default, how many of the rows have been counted."""
        counted = (self.report.rows, self.rows) if done is None else (done, total)
        self._on_progress(Progress(stage, *counted, self.report))
