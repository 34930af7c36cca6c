"""Verdicts on contents: read from the database, or else made from the files and stored there."""

import time
import zlib
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lookalike.duplicates.comparison import DIFFERENT, VERSION, OpenFile, Verdict, compare, may_match
from lookalike.duplicates.disk import Disk
from lookalike.duplicates.sketches import FINE_SIDE, fine_sketch, likely_turns, read_sketches
from lookalike.search.store import Store
from lookalike_indexer.catalog import duplicates
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.imaging.originals import WITH_FRAMES, Encoding, Plane
from lookalike_types.errors import LimitExceeded, StorageFull, StorageUnavailable, UnreadableImage

OPEN_PIXELS = 100_000_000  # about 300 MB
OPEN_FILES = 12
SAVE_SECONDS = 2


class Verdicts:
    """Compares contents, with a cache of verdicts and of open files.

    Call `save` at the end, however it comes, so that a cancelled search keeps its work.
    """

    def __init__(self, store: Store, disk: Disk) -> None:
        self._store = store
        self._disk = disk
        self._encodings: dict[int, Encoding | None] = {}
        self._coarse: dict[int, Plane] = {}
        self._fine: dict[int, bytes | None] = {}
        self._verdicts: dict[tuple[int, int], Verdict] = {}
        self._loaded: set[int] = set()
        self._open: OrderedDict[int, OpenFile] = OrderedDict()
        self._new_inspections: set[int] = set()
        self._new_verdicts: set[tuple[int, int]] = set()
        self._saved_at = time.monotonic()

    def load(self, contents: Sequence[int]) -> None:
        """Read in one go what is stored about these."""
        if not (wanted := [content for content in contents if content not in self._loaded]):
            return
        self._loaded.update(wanted)
        ids, sketches = read_sketches(self._store.database, wanted)
        self._coarse.update(zip(ids.tolist(), sketches, strict=True))
        with self._store.database.read() as db:
            for row in duplicates.read_inspections(db, VERSION, wanted):
                self._encodings[row.content_id] = row.encoding and Encoding(**row.encoding)
                self._fine[row.content_id] = row.sketch
            for row in duplicates.read_verdicts(db, VERSION, wanted):
                self._verdicts[row.first_id, row.second_id] = Verdict(row.error, row.better, row.reason)

    def encoding(self, content: int) -> Encoding | None:
        """How a content's file is encoded, or None if its pixels cannot be compared."""
        self.load([content])
        if content not in self._encodings:
            self._opened(content)
        return self._encodings.get(content)

    def frames(self, image: Image) -> int:
        encoding = self.encoding(image.content_id) if image.media_type in WITH_FRAMES else None
        return encoding.frames if encoding else 1

    def fine_sketch(self, content: int) -> Plane | None:
        self.load([content])
        if not self._fine.get(content) and self.encoding(content) and (file := self._opened(content)):
            try:
                self._fine[content] = zlib.compress(fine_sketch(file.stored.luma).tobytes(), 1)
                self._new_inspections.add(content)
            except (UnreadableImage, LimitExceeded):
                self._set_encoding(content, None)
            self._save_if_due()
        packed = self._fine.get(content)
        return np.frombuffer(zlib.decompress(packed), np.uint8).reshape(FINE_SIDE, -1) if packed else None

    def between(self, first: int, second: int) -> Verdict:
        """The verdict on two contents: the stored one, or else a new one from their files."""
        if first > second:
            return self.between(second, first).swapped()
        self.load([first, second])
        if (first, second) in self._verdicts:
            return self._verdicts[first, second]
        if not may_match(self.encoding(first), self.encoding(second)):
            return DIFFERENT
        one, other = self._opened(first), self._opened(second)
        if one is None or other is None:
            return DIFFERENT  # for now: it is not stored
        verdict = DIFFERENT
        sketches = [self._coarse[content] for content in (first, second) if content in self._coarse]
        with suppress(UnreadableImage, LimitExceeded):  # such as a damaged later frame
            for turns in likely_turns(*sketches) if len(sketches) == 2 else ():
                if (verdict := compare(one, other, turns)).error is not None:
                    break
        self._verdicts[first, second] = verdict
        self._new_verdicts.add((first, second))
        self._save_if_due()
        return verdict

    def save(self) -> None:
        inspected = [self._inspection(content) for content in self._new_inspections]
        compared = [
            {
                "first_id": first,
                "second_id": second,
                "version": VERSION,
                **self._verdicts[first, second]._asdict(),
            }
            for first, second in self._new_verdicts
        ]
        self._new_inspections, self._new_verdicts, self._saved_at = set(), set(), time.monotonic()
        if inspected or compared:
            # Verdicts that cannot be stored only have to be made again.
            with suppress(StorageFull, StorageUnavailable), self._store.database.write() as db:
                duplicates.store(db, inspected, compared)

    def _save_if_due(self) -> None:
        if time.monotonic() > self._saved_at + SAVE_SECONDS:
            self.save()

    def _inspection(self, content: int) -> dict[str, Any]:
        encoding = self._encodings[content]
        return {
            "content_id": content,
            "version": VERSION,
            "encoding": encoding and encoding._asdict(),
            "sketch": self._fine.get(content),
        }

    def _opened(self, content: int) -> OpenFile | None:
        if content in self._open:
            self._open.move_to_end(content)
            return self._open[content]
        if (found := self._disk.read(content)) is None:
            return None
        image, data = found
        try:
            file = OpenFile(
                data, (image.width, image.height), image.media_type, self._store.settings.max_pixels
            )
        except (UnreadableImage, LimitExceeded):
            self._set_encoding(content, None)
            return None
        if content not in self._encodings:
            self._set_encoding(content, file.encoding)
        self._open[content] = file
        while len(self._open) > 2 and (
            len(self._open) > OPEN_FILES
            or sum(one.size[0] * one.size[1] for one in self._open.values()) > OPEN_PIXELS
        ):
            self._open.popitem(last=False)
        return file

    def _set_encoding(self, content: int, encoding: Encoding | None) -> None:
        self._encodings[content] = encoding
        self._new_inspections.add(content)
