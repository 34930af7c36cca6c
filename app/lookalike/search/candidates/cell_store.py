"""Cells on disk. The files are a cache: the catalog holds their centroids, name and checksum.

Each build has a random name, so a restored or another database never takes a file for its own.
"""

import os
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookalike.search.candidates.cells import SAMPLES_A_CELL, Cells, cell_count, fit_centroids
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import collections, fits, images, vectors
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.fits import FitRecord
from lookalike_indexer.features.descriptor import Descriptor

FILES = ("cells.faiss", "ids.npy")
REFIT_SHARE = 0.1


@dataclass(frozen=True)
class CellStore:
    database: Database
    folder: Path  # this collection's
    collection_id: int
    descriptor: Descriptor

    @property
    def name(self) -> str:
        return f"cells:{vectors.key_of(self.descriptor)}"

    def record(self) -> FitRecord | None:
        with self.database.read() as db:
            return fits.find(db, self.collection_id, self.name)

    def load(self, record: FitRecord) -> Cells | None:
        """None if the files are missing or damaged."""
        import faiss

        place = self._place(record.token)
        with self.database.read() as db:
            expected = fits.arrays(db, self.collection_id, self.name).get("checksum")
        try:
            if _checksum(place) != expected:
                return None
            ids = np.load(place / FILES[1])
            return Cells(
                faiss.read_index(str(place / FILES[0]), faiss.IO_FLAG_MMAP), ids, np.ones(len(ids), bool)
            )
        except (OSError, RuntimeError):
            return None

    def build(self) -> FitRecord | None:
        """Write the cells anew. The centroids are refitted once a tenth of the collection has changed."""
        import faiss

        with self.database.read() as db:
            revision = collections.current(db, self.collection_id).revision
            fitted = fits.arrays(db, self.collection_id, self.name)
            ids = images.ids(db, self.collection_id, images.IN_STATE["present"])
            changed = images.count(
                db, self.collection_id, images.stamped_since(int(fitted.get("revision", 0)))
            )
            if not fitted or changed >= REFIT_SHARE * len(ids):
                sample = vectors.sample(db, self.descriptor, ids, SAMPLES_A_CELL * cell_count(len(ids)))
                if not len(sample):
                    return None
                fitted = {
                    "centroids": fit_centroids(sample, cell_count(len(ids))),
                    "revision": np.array(revision),
                }
        cells = Cells.build(self.descriptor, fitted["centroids"], self._batches())
        if not len(cells.ids):
            return None
        record = FitRecord(secrets.token_hex(8), revision, len(cells.ids), len(fitted["centroids"]))
        place = self._place(record.token)
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
            partial = Path(scratch, "cells")
            partial.mkdir()
            with open(partial / FILES[0], "wb") as file:
                faiss.write_index(cells.index, faiss.PyCallbackIOWriter(file.write))
            np.save(partial / FILES[1], cells.ids)
            fitted["checksum"] = np.array(_checksum(partial))
            os.rename(partial, place)
        with self.database.write() as db:
            fits.store(db, self.collection_id, self.name, record, fitted)
        for other in place.parent.iterdir():
            if other != place and not other.name.startswith("tmp"):
                shutil.rmtree(other, ignore_errors=True)
        return record

    def _place(self, token: str) -> Path:
        return self.folder / self.descriptor.name / token

    def _batches(self) -> Iterator[tuple[Ids, Matrix]]:
        return vectors.batches(self.database, self.collection_id, self.descriptor)


def _checksum(place: Path) -> int:
    checksum = 0
    for name in FILES:
        with open(place / name, "rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return checksum
