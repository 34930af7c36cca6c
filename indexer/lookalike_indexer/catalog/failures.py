"""Files that could not be indexed, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from lookalike_indexer.catalog.database import chunks, upsert
from lookalike_indexer.catalog.tables import failures, folders


class Failure(NamedTuple):
    folder_id: int
    path: bytes
    size: int
    mtime_ns: int
    reason: str
    lasting: bool


def record(db: Connection, found: Sequence[Failure]) -> None:
    upsert(db, failures, [failure._asdict() for failure in found])


def clear(db: Connection, folder_id: int, paths: Sequence[bytes]) -> None:
    for part in chunks(paths):
        db.execute(delete(failures).where(failures.c.folder_id == folder_id, failures.c.path.in_(part)))


def in_folder(db: Connection, folder_id: int) -> dict[bytes, Failure]:
    return {
        row.path: Failure(*row)
        for row in db.execute(select(failures).where(failures.c.folder_id == folder_id))
    }


def page(db: Connection, collection_id: int, limit: int, offset: int) -> Sequence[tuple[bytes, bytes, str]]:
    """One page of a collection's failures, as (folder, path, reason)."""
    statement = select(folders.c.path, failures.c.path, failures.c.reason).join_from(failures, folders)
    ordered = statement.where(folders.c.collection_id == collection_id).order_by(
        folders.c.path, failures.c.path
    )
    return db.execute(ordered.limit(limit).offset(offset)).all()


def count(db: Connection, collection_id: int) -> int:
    statement = select(func.count()).select_from(failures.join(folders))
    return db.scalar(statement.where(folders.c.collection_id == collection_id)) or 0
