"""What imports remember of the images that a list's rows refer to."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, select

from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import images as image_rows
from lookalike_indexer.catalog.database import one_of, upsert
from lookalike_indexer.catalog.tables import contents, images, imports


class Record(NamedTuple):
    """A row of `imports`, whose columns say what each field is."""

    image_id: int
    source: bytes
    file_state: str
    fields: list[str]
    original: dict[str, Any] | None


class StoredImage(NamedTuple):
    """An image, with its record. The last four fields are None if no import has named it."""

    id: int
    collection_id: int
    revision: int
    folder_id: int | None
    path: bytes
    size: int | None
    mtime_ns: int | None
    missing: bool
    forgotten: bool
    excluded: bool
    user_label: str | None
    folder_label: str | None
    external_id: str | None
    metadata: dict[str, Any] | None
    hash: bytes
    source: bytes | None
    file_state: str | None
    fields: list[str] | None
    original: dict[str, Any] | None

    @property
    def added_by_import(self) -> bool:
        """Whether an import made this image, as opposed to finding it there."""
        return self.fields is not None and self.original is None


_COLUMNS = {**{column.name: column for column in (*images.c, *imports.c)}, "hash": contents.c.hash}
_STORED = (
    select(*(_COLUMNS[name] for name in StoredImage._fields)).join_from(images, contents).outerjoin(imports)
)


def with_external_ids(db: Connection, collection_id: int, external_ids: Sequence[str]) -> list[StoredImage]:
    mine = images.c.collection_id == collection_id
    return _find(db, collection_id, mine, images.c.external_id.in_(external_ids)) if external_ids else []


def with_sources(db: Connection, collection_id: int, sources: Sequence[bytes]) -> list[StoredImage]:
    return _find(db, collection_id, imports.c.source.in_(sources)) if sources else []


def with_hashes(db: Connection, collection_id: int, hashes: Sequence[bytes]) -> list[StoredImage]:
    """The images with these bytes that are stored in the database, not in a folder."""
    found = _find(db, collection_id, contents.c.hash.in_(hashes)) if hashes else []
    return [image for image in found if image.folder_id is None]


def at_paths(db: Connection, collection_id: int, folder_id: int, paths: Sequence[bytes]) -> list[StoredImage]:
    return _find(db, collection_id, images.c.folder_id == folder_id, images.c.path.in_(paths))


def with_ids(db: Connection, collection_id: int, ids: Sequence[int]) -> list[StoredImage]:
    return _find(db, collection_id, one_of(images.c.id, ids))


def image_ids(db: Connection, collection_id: int) -> Ids:
    """The collection's images that have a record."""
    return image_rows.ids(
        db, collection_id, select(imports).where(imports.c.image_id == images.c.id).exists()
    )


def store(db: Connection, records: Iterable[Record]) -> None:
    upsert(db, imports, [record._asdict() for record in records])


def remove(db: Connection, ids: Sequence[int]) -> None:
    db.execute(delete(imports).where(one_of(imports.c.image_id, ids)))


def _find(db: Connection, collection_id: int, *where: ColumnElement[bool]) -> list[StoredImage]:
    # Testing the collection in SQL would tempt SQLite to walk all its images.
    found = map(StoredImage._make, db.execute(_STORED.where(*where)).all())
    return [image for image in found if image.collection_id == collection_id]


class ListIndex:
    """The ids and sources of one list, in a temporary database so that memory does not grow with it."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(
            "PRAGMA journal_mode = OFF;"
            "CREATE TABLE ids (key TEXT PRIMARY KEY, line INTEGER, source BLOB) WITHOUT ROWID;"
            "CREATE TABLE sources (key BLOB PRIMARY KEY, line INTEGER) WITHOUT ROWID;"
        )

    def add_ids(self, rows: Sequence[tuple[str, int, bytes]]) -> dict[int, int]:
        """Add (id, line, source) rows. Returns, by line, the earlier line that has the same id."""
        return self._add("ids", "?, ?, ?", rows)

    def add_sources(self, rows: Sequence[tuple[bytes, int]]) -> dict[int, int]:
        """Add (source, line) rows. Returns, by line, the earlier line that has the same source."""
        return self._add("sources", "?, ?", rows)

    def source_of(self, external_id: str | None) -> bytes | None:
        """The source that the list gives this id, or None if it lacks the id."""
        found = self._db.execute("SELECT source FROM ids WHERE key = ?", [external_id]).fetchone()
        return found[0] if found else None

    def close(self) -> None:
        self._db.close()

    def _add(self, table: str, marks: str, rows: Sequence[tuple[Any, ...]]) -> dict[int, int]:
        if self._db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", rows).rowcount == len(
            rows
        ):
            return {}
        first_line = f"SELECT line FROM {table} WHERE key = ?"
        lines = {row[1]: self._db.execute(first_line, row[:1]).fetchone()[0] for row in rows}
        return {line: first for line, first in lines.items() if first != line}
