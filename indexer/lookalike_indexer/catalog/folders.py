"""The folders of a collection."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from lookalike_indexer.catalog.tables import folders


class Folder(NamedTuple):
    id: int
    collection_id: int
    path: bytes  # absolute, with symlinks resolved
    labels: str
    excludes: list[str]


def every(db: Connection, collection_id: int | None = None) -> list[Folder]:
    statement = select(folders).order_by(folders.c.path)
    if collection_id is not None:
        statement = statement.where(folders.c.collection_id == collection_id)
    return [Folder(*row) for row in db.execute(statement)]


def add(db: Connection, collection_id: int, path: bytes, labels: str) -> Folder:
    values = {"collection_id": collection_id, "path": path, "labels": labels, "excludes": []}
    return Folder._make(db.execute(insert(folders).values(values).returning(folders)).one())


def change(db: Connection, folder_id: int, **values: Any) -> None:
    db.execute(update(folders).where(folders.c.id == folder_id).values(values))


def remove(db: Connection, folder_id: int) -> None:
    db.execute(delete(folders).where(folders.c.id == folder_id))
