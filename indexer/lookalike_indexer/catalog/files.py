"""Images as the indexer sees them: files that are at their path, or missing from it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, insert, select, update

from lookalike_indexer.catalog import collections
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.tables import folders, images

PAGE = 10_000


class FileRow(NamedTuple):
    id: int
    collection_id: int
    content_id: int
    folder_id: int
    folder: bytes
    path: bytes
    mtime_ns: int
    missing: bool
    forgotten: bool
    revision: int


_ROWS = select(
    *(folders.c.path if name == "folder" else images.c[name] for name in FileRow._fields)
).join_from(images, folders)


def in_path_order(database: Database, folder_id: int) -> Iterator[Any]:
    """(path, size, mtime_ns, forgotten) of each file last seen in place. No transaction stays open."""
    statement = select(images.c.path, images.c.size, images.c.mtime_ns, images.c.forgotten).where(
        images.c.folder_id == folder_id, ~images.c.missing, images.c.path > bindparam("after")
    )
    after = b""
    while True:
        with database.read() as db:
            # Straight from the driver: wrapping each row would double a run that finds nothing changed.
            rows = db.execute(
                statement.order_by(images.c.path).limit(PAGE), {"after": after}
            ).cursor.fetchall()
        yield from rows
        if len(rows) < PAGE:
            return
        after = rows[-1][0]


def at_paths(db: Connection, folder_id: int, paths: Sequence[bytes]) -> list[FileRow]:
    return _rows(db, images.c.folder_id == folder_id, images.c.path.in_(paths))


def move_candidates(
    db: Connection, collection_id: int, content_ids: Sequence[int], walked: Sequence[int]
) -> list[FileRow]:
    """Images with these contents that are missing, or lie in a folder that was not walked."""
    found = _rows(
        db, images.c.content_id.in_(content_ids), images.c.missing | images.c.folder_id.not_in(walked)
    )
    return [row for row in found if row.collection_id == collection_id]


def missing(db: Connection, folder_id: int) -> list[FileRow]:
    return _rows(db, images.c.folder_id == folder_id, images.c.missing)


def ids_and_paths(db: Connection, folder_id: int) -> Sequence[tuple[int, bytes]]:
    return db.execute(select(images.c.id, images.c.path).where(images.c.folder_id == folder_id)).all()


def add(db: Connection, collection_id: int, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        revision = collections.next_revision(db, collection_id)
        db.execute(insert(images).values(collection_id=collection_id, revision=revision), rows)


def change(db: Connection, collection_id: int, changes: dict[int, dict[str, Any]]) -> None:
    """Every change names the same columns."""
    if changes:
        revision = collections.next_revision(db, collection_id)
        statement = update(images).where(images.c.id == bindparam("image_id")).values(revision=revision)
        db.execute(statement, [{"image_id": image_id, **values} for image_id, values in changes.items()])


def _rows(db: Connection, *where: ColumnElement[bool]) -> list[FileRow]:
    return sorted(FileRow(*row) for row in db.execute(_ROWS.where(*where)))
