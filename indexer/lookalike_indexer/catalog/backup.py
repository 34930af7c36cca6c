"""Back up an SQLite catalog, and restore one, while it is in use."""

import secrets
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL

from lookalike_indexer.catalog import collections
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.migrate import CORE_TABLES
from lookalike_types.errors import Conflict, InvalidRequest, StorageUnavailable
from lookalike_types.files import written_whole

PAGES_PER_STEP = 4096


def sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def back_up(database: Database, target: Path) -> None:
    """Write one snapshot, whatever is being written meanwhile. `target` appears whole or not at all."""
    source = _file_of(database)
    if target.exists():
        raise Conflict(f"{target} already exists. Choose a new file for the backup.")
    with written_whole(target) as partial:
        partial.touch(mode=0o600)
        with _connected(source, partial) as (reader, writer):
            reader.backup(writer)
            writer.execute("PRAGMA journal_mode = DELETE")


def restore(database: Database, backup: Path) -> None:
    """Replace the whole catalog in one transaction, after checking and upgrading a copy of the backup."""
    target = _file_of(database)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".restore-") as scratch:
        staged = Path(scratch, "catalog")
        with _connected(backup, staged) as (reader, copy):
            reader.backup(copy)
            tables = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
            if not tables >= CORE_TABLES or copy.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise InvalidRequest(
                    f"{backup} is damaged or is not a Lookalike backup. Nothing was changed."
                )
        with closing(Database(sqlite_url(staged))) as upgraded, upgraded.write() as db:
            for collection in collections.every(db):
                collections.change(db, collection.id, epoch=secrets.token_hex(8))
        _overwrite(target, staged)


def _overwrite(live: Path, staged: Path) -> None:
    """Copy `staged` over `live`, page by page, which also mends damage. `_carry_over` says what is kept."""
    with _connected(staged, live) as (reader, writer):
        carried = False

        def after_step(status: int, remaining: int, total: int) -> None:
            # From its first step the copy holds the write lock, so no id can be handed out after this.
            # SQLite takes what is now written through `reader` into the copy.
            nonlocal carried
            if status == sqlite3.SQLITE_OK and not carried:
                carried = True
                with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(live)) as old:  # if damaged
                    _carry_over(old, reader)

        [(pages,)] = reader.execute("PRAGMA page_count").fetchall()
        reader.backup(writer, pages=min(PAGES_PER_STEP, pages // 2), progress=after_step)


def _carry_over(old: sqlite3.Connection, new: sqlite3.Connection) -> None:
    """Keep the id counters, the keys, the sessions and the journal of `dedupe`.

    Otherwise an id handed out since the backup could come to mean something else, and a removed key would
    work again. An index that never had a key, as on a new machine, takes the backup's keys.
    The journal describes files, which a restore does not move.
    """
    counters = "SELECT name, seq FROM sqlite_sequence"
    with new:
        used = dict(old.execute(counters))
        for table in ["sessions", *(table for table in ("api_keys", "moves") if table in used)]:
            new.execute(f"DELETE FROM {table}")
            for row in old.execute(f"SELECT * FROM {table}"):
                new.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        highest = dict(sorted([*old.execute(counters), *new.execute(counters)]))
        new.execute("DELETE FROM sqlite_sequence")
        new.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", highest.items())


@contextmanager
def _connected(source: Path, target: Path) -> Iterator[tuple[sqlite3.Connection, sqlite3.Connection]]:
    """Open both files by plain paths. SQLite refuses a `file:` URI with a host, as a UNC path has."""
    if not source.is_file():
        raise InvalidRequest(f"There is no file {source}. Nothing was changed.")
    try:
        with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(target)) as writer:
            yield reader, writer
    except sqlite3.Error as error:
        raise StorageUnavailable(f"{source} could not be copied ({error}). Nothing was changed.") from error


def _file_of(database: Database) -> Path:
    if not database.is_sqlite or not database.url.database:
        raise InvalidRequest(
            "This index is in PostgreSQL. Back it up with pg_dump, and restore it with pg_restore."
        )
    return Path(database.url.database)
