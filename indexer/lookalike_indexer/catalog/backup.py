"""Consistent copies of an SQLite catalog, and their way back."""

import os
import secrets
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL

from lookalike_indexer.catalog import collections
from lookalike_indexer.catalog.database import Database
from lookalike_types.errors import Conflict, InvalidRequest, StorageUnavailable


def sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def back_up(database: Database, target: Path) -> None:
    """One snapshot, whatever is being written meanwhile. `target` appears whole or not at all."""
    source = _file_of(database)
    if target.exists():
        raise Conflict(f"{target} already exists. Choose a new file for the backup.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        partial = Path(scratch, "catalog")
        partial.touch(mode=0o600)
        _copy(source, partial, journal="DELETE")
        os.replace(partial, target)


def restore(database: Database, backup: Path) -> None:
    """Replace the whole catalog in one transaction, after checking and upgrading a copy of the backup."""
    target = _file_of(database)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".restore-") as scratch:
        staged = Path(scratch, "catalog")
        _copy(backup, staged)
        with closing(sqlite3.connect(staged)) as copy:
            tables = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
            sound = copy.execute("PRAGMA quick_check").fetchone() == ("ok",)
        if not sound or not {"alembic_version", "collections", "images"} <= tables:
            raise InvalidRequest(f"{backup} is damaged or is not a Lookalike backup. Nothing was changed.")
        with closing(Database(sqlite_url(staged))) as upgraded, upgraded.write() as db:
            for collection in collections.every(db):
                collections.change(db, collection.id, epoch=secrets.token_hex(8))
        _keep_ids_unused(target, staged)
        _copy(staged, target)


def _keep_ids_unused(replaced: Path, staged: Path) -> None:
    """Ids handed out since the backup was made must not come to mean other images."""
    with closing(sqlite3.connect(replaced)) as old, closing(sqlite3.connect(staged)) as new, new:
        counters = "SELECT name, seq FROM sqlite_sequence"
        highest = dict(sorted([*old.execute(counters), *new.execute(counters)]))
        new.execute("DELETE FROM sqlite_sequence")
        new.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", highest.items())


def _copy(source: Path, target: Path, journal: str = "WAL") -> None:
    try:
        with (
            closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as reader,
            closing(sqlite3.connect(target)) as writer,
        ):
            reader.backup(writer)
            writer.execute(f"PRAGMA journal_mode = {journal}")
    except sqlite3.Error as error:
        raise StorageUnavailable(f"{source} could not be copied ({error}). Nothing was changed.") from error


def _file_of(database: Database) -> Path:
    if not database.is_sqlite or not database.url.database:
        raise InvalidRequest(
            "This index is in PostgreSQL. Back it up with pg_dump, and restore it with pg_restore."
        )
    return Path(database.url.database)
