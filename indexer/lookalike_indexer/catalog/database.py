"""Connections, transactions and migrations, for SQLite and PostgreSQL alike."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, inspect, make_url, text
from sqlalchemy.dialects import sqlite

from lookalike_indexer.catalog import postgresql
from lookalike_indexer.catalog.tables import SCHEMA_VERSION
from lookalike_types.errors import Busy, InvalidRequest, LookalikeError, StorageFull, StorageUnavailable

WRITE_WAIT_SECONDS = 120
SCRUB_WAIT_MS = 200
MAX_BOUND_VALUES = 5000
POOL: dict[str, Any] = {"pool_size": 16, "max_overflow": -1, "pool_use_lifo": True}

Item = TypeVar("Item")


class Database:
    """One writer at a time, in either database; readers never wait."""

    def __init__(self, url: str) -> None:
        try:
            self.url = make_url(url)
            self.is_sqlite = self.url.get_backend_name() == "sqlite"
            self.engine = _engine_for(self.url)
        except (exc.ArgumentError, ValueError):
            raise InvalidRequest(
                "LOOKALIKE_DATABASE_URL must look like postgresql://user:password@host/database."
            ) from None  # the cause may quote the password
        except ImportError as error:
            raise StorageUnavailable(
                f"The database driver is missing ({error}). Install Lookalike's `cluster` extra."
            ) from error
        self._writing = threading.Lock()  # threads queue here instead of polling the database's lock
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees all that was committed before it began."""
        try:
            with self.engine.connect() as db:
                yield db
        except exc.DBAPIError as error:
            if not self.is_sqlite and (known := postgresql.explained(self.url, error)):
                raise known from error
            if isinstance(error, exc.IntegrityError | exc.ProgrammingError):
                raise  # a fault of ours, not of the storage
            raise self._explained(error) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing."""
        if not self._writing.acquire(timeout=WRITE_WAIT_SECONDS):
            raise Busy("Another write has been under way for minutes. Try again later.")
        try:
            with self.read() as db:
                self._begin_writing(db)
                yield db
                db.commit()
        finally:
            self._writing.release()

    def clear_log(self) -> None:
        """Empty SQLite's log, which still holds what was just deleted. A busy log empties later."""
        if self.is_sqlite:
            with self._writing, self.read() as db:
                db.exec_driver_sql(f"PRAGMA busy_timeout = {SCRUB_WAIT_MS}")
                try:
                    db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
                finally:
                    db.exec_driver_sql(f"PRAGMA busy_timeout = {WRITE_WAIT_SECONDS * 1000}")

    def ping(self) -> None:
        with self.read() as db:
            db.execute(text("SELECT version_num FROM alembic_version")).all()

    def close(self) -> None:
        self.engine.dispose()

    def _begin_writing(self, db: Connection) -> None:
        if self.is_sqlite:
            db.exec_driver_sql("BEGIN IMMEDIATE")  # a read that later writes would fail at once
        else:
            db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({postgresql.WRITE_LOCK})")

    def _migrate(self) -> None:
        with self.read() as db:
            if _schema_version(db) == SCHEMA_VERSION:
                return
            if self.is_sqlite:
                _prepare_sqlite_file(db)
                db.exec_driver_sql("PRAGMA foreign_keys = OFF")  # rebuilding a table would cascade
            self._begin_writing(db)
            if not self.is_sqlite:
                postgresql.install_pgvector(db)
            _upgrade(db)
            db.commit()
        self.engine.dispose()

    def _explained(self, error: exc.DBAPIError) -> LookalikeError:
        place = self.url.database if self.is_sqlite else postgresql.place_of(self.url)
        code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None)
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"):
            return StorageFull(
                f"The disk that holds {place} is full or cannot be written. "
                "All that was committed is kept: free some space and try again."
            )
        if code == "SQLITE_BUSY":
            return Busy("Another process has been writing to the database for minutes. Try again later.")
        remedy = "restore a backup if it is damaged" if self.is_sqlite else "check the server and the URL"
        reason = str(error.orig).partition("\n")[0]
        return StorageUnavailable(f"The database {place} cannot be used ({reason}); {remedy}.")


def chunks(values: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Pieces small enough to be bound in one statement."""
    for start in range(0, len(values), MAX_BOUND_VALUES):
        yield values[start : start + MAX_BOUND_VALUES]


def upsert(db: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """Insert, replacing rows that have the same primary key."""
    if not rows:
        return
    statement: Any = sqlite.insert(table)
    if db.dialect.name == "postgresql":
        from sqlalchemy.dialects.postgresql import insert

        statement = insert(table)
    replaced = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
    db.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=replaced), rows)


def _engine_for(url: URL) -> Engine:
    if url.get_backend_name() in ("postgresql", "postgres"):
        return postgresql.engine_for(url, WRITE_WAIT_SECONDS, **POOL)
    if url.get_backend_name() != "sqlite":
        raise ValueError(url.drivername)
    engine = create_engine(url, **POOL)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    connection.executescript(
        f"PRAGMA busy_timeout = {WRITE_WAIT_SECONDS * 1000}; PRAGMA foreign_keys = ON;"
        "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864;"
    )


def _prepare_sqlite_file(db: Connection) -> None:
    db.exec_driver_sql("PRAGMA page_size = 8192")
    # Changing the journal does not wait for a process that is creating the same database.
    while True:
        try:
            db.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            return
        except exc.OperationalError as error:
            if getattr(error.orig, "sqlite_errorname", None) != "SQLITE_BUSY":
                raise


def _schema_version(db: Connection) -> str | None:
    if not inspect(db).has_table("alembic_version"):
        return None
    version: str | None = db.scalar(text("SELECT version_num FROM alembic_version"))
    return version


def _upgrade(db: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(files("lookalike_migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if (found := _schema_version(db)) not in {None, *known}:
        raise StorageUnavailable(
            f"This database was written by a newer Lookalike (format {found}; this release reads up to "
            f"{SCHEMA_VERSION}). Upgrade Lookalike to open it."
        )
    command.upgrade(config, "head")
