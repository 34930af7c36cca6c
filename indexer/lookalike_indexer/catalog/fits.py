"""What has been fitted on a collection: scalings and centroids."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, delete, select

from lookalike_indexer.catalog import collections
from lookalike_indexer.catalog.database import upsert
from lookalike_indexer.catalog.tables import fits

# A fit is remade once this share of its collection has changed.
REFIT_SHARE = 0.1


class FitRecord(NamedTuple):
    token: str
    revision: int  # of the collection, when it was fitted
    images: int
    clusters: int


_THIS_FIT = (fits.c.collection_id == bindparam("collection_id"), fits.c.name == bindparam("name"))
_RECORD = select(*(fits.c[name] for name in FitRecord._fields)).where(*_THIS_FIT)


def find(db: Connection, collection_id: int, name: str) -> FitRecord | None:
    row = db.execute(_RECORD, {"collection_id": collection_id, "name": name}).first()
    return FitRecord(*row) if row else None


def arrays(db: Connection, collection_id: int, name: str) -> dict[str, NDArray[Any]]:
    stored = db.scalar(
        select(fits.c.arrays).where(*_THIS_FIT), {"collection_id": collection_id, "name": name}
    )
    return dict(np.load(io.BytesIO(stored))) if stored else {}


def store(
    db: Connection, collection_id: int, name: str, record: FitRecord, fitted: Mapping[str, NDArray[Any]]
) -> None:
    collections.next_revision(db, collection_id)  # so that other processes take it up
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **fitted)
    row = {"collection_id": collection_id, "name": name, "arrays": packed.getvalue(), **record._asdict()}
    upsert(db, fits, [row])


def remove(db: Connection, collection_id: int, name: str) -> None:
    collections.next_revision(db, collection_id)
    db.execute(delete(fits).where(*_THIS_FIT), {"collection_id": collection_id, "name": name})
