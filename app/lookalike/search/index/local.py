"""The back end that keeps an index in local storage: a mapped file, and later changes in memory.

The file is a cache. The catalog's record of the build names it, with its date and checksum, so no other
or restored database takes it for its own, and damage is found before it is used. No file is ever
replaced, since Windows allows that for no mapped one: each build has a new name.
"""

import os
import tempfile
import time
import zlib
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Generic, NamedTuple, TypeVar

import numpy as np

from lookalike.background import BackgroundTasks
from lookalike.search.index import inverted_lists, ivf, kmeans
from lookalike.search.index.allowed import IdSet
from lookalike.search.index.ivf import IvfIndex
from lookalike.search.index.lifecycle import REFIT_SHARE, Build, Health, Lifecycle, Status
from lookalike.search.index.segments import NOTHING, FlatIndex, Segment, best
from lookalike.search.method import Effort, Fitted, Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import images, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.fits import FitRecord
from lookalike_indexer.features.descriptor import BaseDescriptor, Descriptor, InvertedLists, LocalDescriptor

# Past this many changes, a search waits for a new file instead of keeping them all in memory meanwhile.
MAX_BEHIND = 200_000
# New images are merged with each earlier segment that is small, or not this many times as large as they.
SMALL_SEGMENT = 256
SEGMENT_RATIO = 4

AnySegment = TypeVar("AnySegment", bound=Segment)
AnyDescriptor = TypeVar("AnyDescriptor", bound=BaseDescriptor)


class Snapshot(NamedTuple, Generic[AnySegment]):
    """An index at one revision. Each image is live in one segment at most."""

    revision: int = 0
    record: FitRecord | None = None  # if the first segment is a file
    segments: tuple[AnySegment, ...] = ()


class LocalIndex(Lifecycle[Snapshot[AnySegment]], Generic[AnyDescriptor, AnySegment]):
    """The lifecycle of an index whose build is a file of inverted lists, and whose changes are segments."""

    max_pending = 20_000

    def __init__(
        self,
        database: Database,
        tasks: BackgroundTasks,
        collection: Collection,
        descriptor: AnyDescriptor,
        cache: Path,
    ) -> None:
        # Servers that share a database each have their own files, so the folder's name is in the record's.
        super().__init__(database, tasks, collection, descriptor, cache.name)
        self._descriptor = descriptor
        self._folder = cache / str(collection.id) / descriptor.name

    def _train(self, ids: Ids) -> Fitted:
        """Fit what `_invert` needs to write a file."""
        return {}

    @abstractmethod
    def _invert(self, ids: Ids, records: Sequence[bytes], trained: Fitted) -> InvertedLists:
        """Sort these images' records into inverted lists. `trained` is empty for a segment in memory."""

    @abstractmethod
    def _segment(self, ids: Ids, lists: InvertedLists, trained: Fitted) -> AnySegment: ...

    def _build(self, status: Status, ids: Ids, record: FitRecord) -> Build:
        self._folder.mkdir(parents=True, exist_ok=True)
        with open(self._path(record), "x+b") as file, tempfile.TemporaryFile(dir=self._folder) as scratch:
            trained = self._last_build().arrays
            if not trained or self._changed_since(int(trained["revision"])) >= REFIT_SHARE * len(ids):
                trained = {**self._train(ids), "revision": np.array(record.revision)}
            batches = vectors.record_batches(self._database, self._collection_id, self._descriptor)
            runs = ((some, self._invert(some, records, trained)) for some, records in batches)
            inverted_lists.write(file, scratch, runs, self._check_open)
            checksum = _checksum(file)
            os.fsync(file.fileno())
        # Dated a little in the past, so that any later write shows in the date. Some disks keep even seconds.
        record = record._replace(token=f"{record.token}-{int(time.time() - 2) // 2 * 2}-{checksum}")
        self._set_date(record)
        return Build(record, trained)

    def _open(self, build: Build) -> Snapshot[AnySegment]:
        """Map a build's file. Without a file, catching up starts from nothing."""
        if build.record.images > self.min_images and self._exists(build.record):
            with suppress(OSError, EOFError), open(self._path(build.record), "rb") as file:
                segment = self._segment(*inverted_lists.read(file), build.arrays)
                return Snapshot(build.record.revision, build.record, (segment,))
        return Snapshot()

    def _caught_up(self, view: Snapshot[AnySegment], revision: int) -> Snapshot[AnySegment]:
        segments, added = list(view.segments), []
        with self._database.read() as db:
            for changes in vectors.changes(db, self._collection_id, self._descriptor, view.revision):
                segments = [each.without(np.concatenate((changes.ids, changes.gone))) for each in segments]
                if len(changes.ids):
                    added.append((changes.ids, self._invert(changes.ids, changes.records, {})))
        if added:
            count = sum(len(ids) for ids, _ in added)
            largest = min(self.max_pending, max(SMALL_SEGMENT, SEGMENT_RATIO * count))
            while len(segments) > (view.record is not None) and len(segments[-1].image_ids) <= largest:
                added.insert(0, segments.pop().live_entries())
            ids, runs = zip(*added, strict=True)
            segments.append(self._segment(np.concatenate(ids), inverted_lists.merged(runs), {}))
        return Snapshot(revision, view.record, tuple(segments))

    def _must_wait(self, status: Status, is_lost: bool) -> bool:
        return is_lost or status.changed > MAX_BEHIND

    def _exists(self, record: FitRecord) -> bool:
        """Whether a build's file is there and whole.

        It is read through only if its date has changed, as it does when a data folder is copied.
        """
        with suppress(OSError):
            if self._has_its_date(record):
                return True
            with open(self._path(record), "rb") as file:
                if record.token.endswith(_checksum(file)):
                    self._set_date(record)
                    return True
        return False

    def _health(self, view: Snapshot[AnySegment]) -> Health:
        """Check the mapped file.

        Deleting a file does its mapping no harm, but reading past its new end would end the process.
        """
        if view.record is None:
            return "sound"
        try:
            return "sound" if self._has_its_date(view.record) else "broken"
        except OSError:
            return "lost"

    def _discard_all_but(self, record: FitRecord) -> None:
        """Delete the other builds' files. On Windows one that is still mapped stays until the next build."""
        for path in self._folder.glob("*"):
            if path != self._path(record):
                with suppress(OSError):
                    path.unlink()

    def _changed_since(self, revision: int) -> int:
        with self._database.read() as db:
            return images.count(db, self._collection_id, images.changed_since(revision))

    def _path(self, record: FitRecord) -> Path:
        return self._folder / f"{record.token.partition('-')[0]}.index"

    def _has_its_date(self, record: FitRecord) -> bool:
        return f"-{int(self._path(record).stat().st_mtime)}-" in record.token

    def _set_date(self, record: FitRecord) -> None:
        with suppress(OSError):
            os.utime(self._path(record), (time.time(), int(record.token.split("-")[1])))


class LocalVectorIndex(LocalIndex[Descriptor, FlatIndex]):
    """Searches vectors: an IVF index in the file, and a scan of what came later."""

    min_images = 20_000  # up to here, scanning them all is about as quick

    def nearest(
        self, revision: int, queries: Matrix, count: int, allowed: IdSet | None, effort: Effort
    ) -> list[Neighbours]:
        found = [segment.nearest(queries, count, allowed, effort) for segment in self.at(revision).segments]
        if len(found) < 2:
            return found[0] if found else [NOTHING] * len(queries)
        return [best(answers, count) for answers in zip(*found, strict=True)]

    def cached_vectors(self, revision: int, ids: Ids) -> Matrix | None:
        """These images' vectors from the index, with zeros for those that it lacks.

        None unless the index is already open at this revision.
        """
        if self._opened is None or self._opened.revision < revision:
            return None
        found = np.zeros((len(ids), self._descriptor.size), np.float32)
        for segment in self.at(revision).segments:
            if (here := segment.live.contains(ids)).any():
                if here.all():
                    return segment.vectors(ids)
                found[here] = segment.vectors(ids[here])
        return found

    def _train(self, ids: Ids) -> Fitted:
        parts = self._descriptor.parts
        cells = ivf.cell_count(parts * len(ids))
        with self._database.read() as db:
            sample = vectors.sample(db, self._descriptor, ids, ivf.SAMPLES_PER_CELL * cells // parts)
        return {
            "centroids": kmeans.quick(self._descriptor.split(sample), cells, self._check_open, ivf.ROUNDS)
        }

    def _invert(self, ids: Ids, records: Sequence[bytes], trained: Fitted) -> InvertedLists:
        descriptor = self._descriptor
        found = descriptor.split(descriptor.decode(records))
        owners = np.repeat(ids.astype(np.uint32), descriptor.parts)
        tags = np.tile(np.arange(descriptor.parts, dtype=np.uint8), len(ids))
        if not trained:
            return InvertedLists(np.array([0, len(found)]), owners, found, tags)
        cells = kmeans.nearest_cells(trained["centroids"], found)
        order = np.argsort(cells, kind="stable")
        offsets = np.searchsorted(cells[order], np.arange(len(trained["centroids"]) + 1))
        code = np.float16 if np.dtype(descriptor.dtype) == np.float16 else np.float32
        return InvertedLists(offsets, owners[order], found[order].astype(code), tags[order])

    def _segment(self, ids: Ids, lists: InvertedLists, trained: Fitted) -> FlatIndex:
        return IvfIndex(ids, lists, trained["centroids"]) if trained else FlatIndex(ids, lists)


class LocalFeatureIndex(LocalIndex[LocalDescriptor, Segment]):
    """Local features, in a list for each visual word. The method that stores them searches the lists."""

    min_images = 500  # beyond these, mapping a file at start-up is much quicker than sorting them

    def _invert(self, ids: Ids, records: Sequence[bytes], trained: Fitted) -> InvertedLists:
        return self._descriptor.invert(ids, records)

    def _segment(self, ids: Ids, lists: InvertedLists, trained: Fitted) -> Segment:
        return Segment(ids, lists)


def _checksum(file: IO[bytes]) -> str:
    file.seek(0)
    total = 0
    while block := file.read(2**20):
        total = zlib.crc32(block, total)
    return f"{total:08x}"
