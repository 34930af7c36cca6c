"""The indexed folders of a collection, and what is remembered of their directories and exclusions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from lookalike_indexer.catalog.database import chunks, upsert
from lookalike_indexer.catalog.tables import directories, folders, former_exclusions


class Folder(NamedTuple):
    id: int
    collection_id: int
    path: bytes  # absolute, with symlinks resolved
    labels: str
    excludes: list[str]
    last_image_id: int  # the highest id of any image when a run over this folder last finished
    paired_at: int  # the collection's revision when its RAW and JPEG twins were last paired


class Directory(NamedTuple):
    """A directory as a walk saw it. When a drive is away, another directory or none is at its path."""

    identity: str  # device and inode
    is_mount: bool


def every(db: Connection, collection_id: int | None = None) -> list[Folder]:
    """The folders of one collection or of all, each before those that lie in it."""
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


def former(db: Connection) -> dict[bytes, list[str]]:
    """The exclusions of folders that are no longer indexed, by path."""
    return {path: patterns for path, patterns in db.execute(select(former_exclusions))}  # noqa: C416


def remember_exclusions(db: Connection, leaving: Iterable[Folder]) -> None:
    """Keep the exclusions of folders that are about to be dropped, for when they are indexed again."""
    known = former(db)
    rows = [
        {"path": folder.path, "excludes": list(dict.fromkeys(known.get(folder.path, []) + folder.excludes))}
        for folder in leaving
        if folder.excludes
    ]
    upsert(db, former_exclusions, rows)


def drop_former(db: Connection, paths: Sequence[bytes]) -> None:
    db.execute(delete(former_exclusions).where(former_exclusions.c.path.in_(paths)))


def directories_of(db: Connection, folder_id: int) -> dict[bytes, Directory]:
    columns = select(directories.c.path, directories.c.identity, directories.c.is_mount)
    rows = db.execute(columns.where(directories.c.folder_id == folder_id))
    return {path: Directory(identity, is_mount) for path, identity, is_mount in rows}


def store_directories(
    db: Connection, folder_id: int, seen: Mapping[bytes, Directory], gone: Sequence[bytes]
) -> None:
    for part in chunks(gone):
        db.execute(
            delete(directories).where(directories.c.folder_id == folder_id, directories.c.path.in_(part))
        )
    upsert(
        db,
        directories,
        [{"folder_id": folder_id, "path": path, **now._asdict()} for path, now in seen.items()],
    )
