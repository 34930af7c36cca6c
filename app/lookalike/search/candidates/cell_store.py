"""Cells on disk. The file is a cache: the catalog holds its centroids and its name.

The name is random and ends in the file's checksum, so no other or restored database takes the file
for its own, and damage is found before it is used.
"""

import io
import logging
import mmap
import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from lookalike.search.candidates import cell_file
from lookalike.search.candidates.cells import Cells
from lookalike.search.candidates.centroids import SAMPLES_A_CELL, Centroids, cell_count
from lookalike_indexer.catalog import collections, fits, images, vectors
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.fits import REFIT_SHARE, FitRecord
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_types.errors import NotFound, StorageFull

# Up to this many images outside the cells, scanning them all is about as quick as looking in cells.
MAX_OUTSIDE = 20_000

log = logging.getLogger("lookalike")


def tolerated(in_cells: int) -> float:
    """How many images may change before cells are built anew."""
    return min(MAX_OUTSIDE, REFIT_SHARE * in_cells) if in_cells else MAX_OUTSIDE


class MappedFile(NamedTuple):
    """Deleting it does its mapping no harm, but reading on after it was cut short would end the process."""

    path: Path
    identity: tuple[int, int, int]

    @classmethod
    def at(cls, path: Path) -> "MappedFile | None":
        try:
            status = path.stat()
        except OSError:
            return None
        return cls(path, (status.st_ino, status.st_size, status.st_mtime_ns))

    def was_deleted(self) -> bool:
        return self.at(self.path) is None

    def was_altered(self) -> bool:
        return self.at(self.path) not in (None, self)


class Loaded(NamedTuple):
    cells: Cells
    revision: int  # they lack what was stamped after it
    file: MappedFile | None  # None where they could only be kept in memory


class _Plan(NamedTuple):
    revision: int
    centroids: Centroids
    fitted_at: int


@dataclass(frozen=True)
class CellStore:
    database: Database
    folder: Path  # for this collection and descriptor alone
    collection_id: int
    epoch: str
    descriptor: Descriptor
    check: Callable[[], None]  # raises when a build should be given up

    def record(self) -> FitRecord | None:
        with self.database.read() as db:
            return fits.find(db, self.collection_id, self._name)

    def stamped_since(self, revision: int) -> int:
        with self.database.read() as db:
            return images.count(db, self.collection_id, images.changed_since(revision))

    def lags(self, record: FitRecord | None) -> bool:
        if record is None:
            return self.stamped_since(0) > tolerated(0)
        return self.stamped_since(record.revision) > tolerated(record.images)

    def has_file(self, record: FitRecord) -> bool:
        return MappedFile.at(self._place(record)) is not None

    def load(self, record: FitRecord) -> Loaded | None:
        """None if the file is missing or damaged."""
        mapped = MappedFile.at(self._place(record))
        try:
            with open(self._place(record), "rb") as file:
                if mapped is None or not record.token.endswith(cell_file.checksum(file)):
                    return None
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):
            return None
        contents = cell_file.read(data, self.descriptor, record.images, record.clusters)
        return Loaded(Cells.of(contents), record.revision, mapped)

    def refresh(self) -> None:
        """Replace the file if it lags or is missing, without reading it."""
        record = self.record()
        if (self.lags(record) or (record and not self.has_file(record))) and (plan := self._plan(record)):
            self._saved(plan, record)

    def fresh(self) -> Loaded | None:
        """Cells that do not lag, built if need be. None if the collection is too small for any."""
        record = self.record()
        if record and not self.lags(record) and (loaded := self.load(record)):
            return loaded
        if (plan := self._plan(record)) is None:
            return None
        if (saved := self._saved(plan, record)) and (loaded := self.load(saved)):
            return loaded
        data = io.BytesIO()
        if not (count := self._write(plan, data, io.BytesIO())):
            return None
        contents = cell_file.read(data.getbuffer(), self.descriptor, count, len(plan.centroids))
        return Loaded(Cells.of(contents), plan.revision, None)

    def _plan(self, record: FitRecord | None) -> _Plan | None:
        """The centroids are refitted once a tenth of the collection has changed."""
        with self.database.read() as db:
            revision = collections.current(db, self.collection_id).revision
            fitted = fits.arrays(db, self.collection_id, self._name)
            ids = images.ids(db, self.collection_id, vectors.has(self.descriptor))
        if len(ids) <= MAX_OUTSIDE:
            if record:
                with self.database.write() as db:
                    fits.remove(db, self.collection_id, self._name)
            self._sweep()
            return None
        if fitted and self.stamped_since(int(fitted["revision"])) < REFIT_SHARE * len(ids):
            return _Plan(revision, Centroids(fitted["centroids"]), int(fitted["revision"]))
        cells = cell_count(len(ids))
        with self.database.read() as db:
            sample = vectors.sample(db, self.descriptor, ids, SAMPLES_A_CELL * cells)
        return _Plan(revision, Centroids.fit(sample, cells, self.check), revision) if len(sample) else None

    def _saved(self, plan: _Plan, replaced: FitRecord | None) -> FitRecord | None:
        """Of several processes that build at once the first to finish wins, and the others get its record."""
        name = secrets.token_hex(8)
        partial = self.folder / f"{name}.partial"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with open(partial, "x+b") as file, tempfile.TemporaryFile(dir=self.folder) as scratch:
                if not (count := self._write(plan, file, scratch)):
                    return None
                token = f"{name}-{cell_file.checksum(file)}"
            record = FitRecord(token, plan.revision, count, len(plan.centroids))
            fitted = {"centroids": plan.centroids.points, "revision": np.array(plan.fitted_at)}
            with self.database.write() as db:
                if collections.current(db, self.collection_id).epoch != self.epoch:
                    raise NotFound("The collection was restored from a backup meanwhile. Try again.")
                if (current := fits.find(db, self.collection_id, self._name)) != replaced:
                    return current
                fits.store(db, self.collection_id, self._name, record, fitted)
                os.replace(partial, self._place(record))
        except (OSError, StorageFull) as error:
            log.warning("The search cache in %s cannot be written, which costs time: %s", self.folder, error)
            return None
        finally:
            with suppress(OSError):
                partial.unlink()
        self._sweep(keep=self._place(record))
        return record

    def _write(self, plan: _Plan, file: IO[bytes], scratch: IO[bytes]) -> int:
        batches = vectors.batches(self.database, self.collection_id, self.descriptor)
        return cell_file.write(file, scratch, self.descriptor, plan.centroids, batches, self.check)

    def _sweep(self, keep: Path | None = None) -> None:
        """Older cells, and whatever a build that was killed left behind."""
        for path in self.folder.glob("*"):
            if path != keep:
                with suppress(OSError):
                    path.unlink()

    def _place(self, record: FitRecord) -> Path:
        return self.folder / f"{record.token}.cells"

    @property
    def _name(self) -> str:
        return f"cells:{vectors.key_of(self.descriptor)}"
