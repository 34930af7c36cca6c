"""Images as the indexer sees them: files that are at their path, or missing from it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, select, true, update

from lookalike_indexer.catalog.database import Database, chunks
from lookalike_indexer.catalog.tables import PRESENT, folders, images

PAGE = 10_000


class FileRow(NamedTuple):
    id: int
    collection_id: int
    content_id: int
    folder_id: int
    folder: bytes
    path: bytes
    size: int | None  # None once the file is known to differ from its content
    mtime_ns: int
    missing: bool
    forgotten: bool
    excluded: bool
    sidecars: bytes | None
    revision: int
    user_label: str | None
    external_id: str | None
    metadata: dict[str, Any] | None

    @property
    def is_annotated(self) -> bool:
        """Whether the user has given it a label, an id or metadata."""
        return bool(self.user_label or self.external_id or self.metadata)


_ROWS = select(
    *(folders.c.path if name == "folder" else images.c[name] for name in FileRow._fields)
).join_from(images, folders)


def in_path_order(database: Database, folder_id: int) -> Iterator[Any]:
    """(path, size, mtime_ns, sidecars, forgotten) of each file last seen in place, read in pages."""
    statement = select(
        images.c.path, images.c.size, images.c.mtime_ns, images.c.sidecars, images.c.forgotten
    ).where(images.c.folder_id == folder_id, ~images.c.missing, images.c.path > bindparam("after"))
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
    return [row for part in chunks(paths) for row in in_folder(db, folder_id, images.c.path.in_(part))]


def with_contents(db: Connection, collection_id: int, content_ids: Sequence[int]) -> list[FileRow]:
    """The collection's files that have these contents, missing ones included."""
    found = _rows(db, images.c.content_id.in_(content_ids))
    return [row for row in found if row.collection_id == collection_id]


def in_folder(db: Connection, folder_id: int, *where: ColumnElement[bool]) -> list[FileRow]:
    return _rows(db, images.c.folder_id == folder_id, *where)


def beneath(prefix: bytes) -> ColumnElement[bool]:
    """Files under a sub-folder, whose path is empty or ends in a slash. "0" is the byte after "/"."""
    return (images.c.path >= prefix) & (images.c.path < prefix[:-1] + b"0") if prefix else true()


def is_missing(missing: bool = True) -> ColumnElement[bool]:
    return images.c.missing == missing


def lost_since(revision: int) -> ColumnElement[bool]:
    """Images that have become missing, or excluded, since this revision of their collection."""
    return images.c.missing & ~images.c.forgotten & (images.c.revision > revision)


def for_pairing(db: Connection, folder_id: int) -> Iterator[Any]:
    """(id, path, twin_id, revision, content_id, taken_at) of each file that is in the results."""
    columns = (
        images.c.id,
        images.c.path,
        images.c.twin_id,
        images.c.revision,
        images.c.content_id,
        images.c.taken_at,
    )
    return iter(db.execute(select(*columns).where(images.c.folder_id == folder_id, PRESENT)))


def mark_for_reading(db: Connection, image_id: int) -> None:
    """Make the next run read this image's file, whatever its size and time."""
    db.execute(
        update(images).where(images.c.id == image_id, images.c.folder_id.is_not(None)).values(size=None)
    )


def _rows(db: Connection, *where: ColumnElement[bool]) -> list[FileRow]:
    return sorted(FileRow(*row) for row in db.execute(_ROWS.where(*where)))
