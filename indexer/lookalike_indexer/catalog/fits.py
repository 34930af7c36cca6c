"""The last build of each of a collection's fits and indexes, with its arrays, such as centroids."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, select

from lookalike_indexer.catalog import collections
from lookalike_indexer.catalog.database import upsert
from lookalike_indexer.catalog.tables import fits


class FitRecord(NamedTuple):
    token: str  # random, and different for each build
    revision: int  # of the collection, when it was fitted
    images: int
    clusters: int


_THIS_FIT = (fits.c.collection_id == bindparam("collection_id"), fits.c.name == bindparam("name"))
_RECORD = select(*(fits.c[name] for name in FitRecord._fields)).where(*_THIS_FIT)


def find(db: Connection, collection_id: int, name: str) -> FitRecord | None:
    row = db.execute(_RECORD, {"collection_id": collection_id, "name": name}).first()
    return FitRecord(*row) if row else None


def load(db: Connection, collection_id: int, name: str) -> tuple[FitRecord, dict[str, NDArray[Any]]] | None:
    row = db.execute(
        _RECORD.add_columns(fits.c.arrays), {"collection_id": collection_id, "name": name}
    ).first()
    return (FitRecord(*row[:-1]), dict(np.load(io.BytesIO(row[-1])))) if row else None


def store(
    db: Connection, collection_id: int, name: str, record: FitRecord, fitted: Mapping[str, NDArray[Any]]
) -> None:
    collections.next_revision(db, collection_id)  # so that other processes take it up
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **fitted)
    row = {"collection_id": collection_id, "name": name, "arrays": packed.getvalue(), **record._asdict()}
    upsert(db, fits, [row])
