"""Connections and transactions, for SQLite and PostgreSQL alike."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Dialect,
    Engine,
    Table,
    bindparam,
    create_engine,
    event,
    exc,
    literal,
    make_url,
    select,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import UserDefinedType

from lookalike_indexer.catalog import migrate, postgresql
from lookalike_indexer.catalog.tables import SCHEMA_VERSION, collections
from lookalike_types.errors import Busy, InvalidRequest, LookalikeError, StorageFull, StorageUnavailable

WRITE_WAIT_SECONDS = 120
CLEAR_LOG_WAIT_MS = 50
CLEAR_LOG_RETRY_SECONDS = 0.25
OLDEST_SQLITE = (3, 35)  # the first with RETURNING
MAX_BOUND_VALUES = 5000
POOL: dict[str, Any] = {"pool_size": 16, "max_overflow": -1, "pool_use_lifo": True}

Item = TypeVar("Item")


class Database:
    """An open catalog, migrated to the current schema. One writer works at a time; readers never wait."""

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
        self._closed = threading.Event()
        self._log_clearer: threading.Thread | None = None
        self._log_flag = Path(f"{self.url.database}-clear")  # exists while the log holds deleted data
        self._migrate()
        self.clear_log_if_due()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection that refuses to write. Each statement sees all that was committed before it began."""
        with self._connect() as db:
            yield db if self.is_sqlite else db.execution_options(postgresql_readonly=True)

    @contextmanager
    def unlocked(self) -> Iterator[Connection]:
        """A connection that may write without the write lock, for caches. The caller commits."""
        with self._connect() as db:
            if not self.is_sqlite:
                yield db
                return
            driver = db.connection.cursor()
            driver.execute("PRAGMA query_only = OFF")
            try:
                yield db
            finally:
                if not db.invalidated:
                    driver.execute("PRAGMA query_only = ON")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that holds the write lock. It commits unless the block raises."""
        if not self._writing.acquire(timeout=WRITE_WAIT_SECONDS):
            raise Busy("Another write has been under way for minutes. Try again later.")
        try:
            with self.unlocked() as db:
                self._begin_writing(db)
                yield db
                db.commit()
        finally:
            self._writing.release()

    def clear_log(self) -> None:
        """Empty SQLite's write-ahead log, which still holds what was just deleted.

        An open reader prevents that. A thread then keeps trying, and a flag file leaves the task to
        other processes, in case this one ends first.
        """
        if not self.is_sqlite:
            return
        with self._writing:
            with suppress(OSError):  # a full disk must not stop a deletion
                self._log_flag.touch()
            if not self._truncate_log() and self._log_clearer is None:
                self._log_clearer = threading.Thread(target=self._keep_clearing, daemon=True)
                self._log_clearer.start()

    def clear_log_if_due(self) -> None:
        """Finish a `clear_log` that another process had to leave undone."""
        if self.is_sqlite and self._log_clearer is None and self._log_flag.exists():
            self.clear_log()

    def ping(self) -> None:
        with self.read() as db:
            db.execute(select(collections.c.id).limit(1)).all()

    def close(self) -> None:
        self._closed.set()
        if clearer := self._log_clearer:
            clearer.join()
        self.engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as db:
                yield db
        except exc.DBAPIError as error:
            if not self.is_sqlite and (known := postgresql.translate_error(self.url, error)):
                raise known from error
            if isinstance(error, exc.IntegrityError | exc.ProgrammingError):
                raise  # a fault of ours, not of the storage
            raise self._translate_error(error) from error

    def _keep_clearing(self) -> None:
        while True:
            last_try = self._closed.wait(CLEAR_LOG_RETRY_SECONDS)
            with self._writing:
                if self._truncate_log() or last_try:
                    self._log_clearer = None
                    return

    def _truncate_log(self) -> bool:
        """Try once to empty the log, and say whether it worked. Waiting for readers holds up writers."""
        with suppress(LookalikeError), self.unlocked() as db:
            db.exec_driver_sql(f"PRAGMA busy_timeout = {CLEAR_LOG_WAIT_MS}")
            try:
                busy = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                db.exec_driver_sql(f"PRAGMA busy_timeout = {WRITE_WAIT_SECONDS * 1000}")
            if not busy:
                with suppress(OSError):
                    self._log_flag.unlink()
                return True
        return False

    def _begin_writing(self, db: Connection) -> None:
        if self.is_sqlite:
            db.exec_driver_sql("BEGIN IMMEDIATE")  # a read that later writes would fail at once
        else:
            db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({postgresql.WRITE_LOCK})")

    def _migrate(self) -> None:
        with self.unlocked() as db:
            if migrate.stored_version(db) == SCHEMA_VERSION:
                return
            if self.is_sqlite:
                _prepare_sqlite_file(db)
                db.exec_driver_sql("PRAGMA foreign_keys = OFF")  # rebuilding a table would cascade
            self._begin_writing(db)
            if not self.is_sqlite:
                postgresql.install_pgvector(db)
            migrate.upgrade(db)
            db.commit()
        self.engine.dispose()

    def _translate_error(self, error: exc.DBAPIError) -> LookalikeError:
        place = self.url.database if self.is_sqlite else postgresql.display_url(self.url)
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
    """Split values into pieces small enough to be bound in one statement."""
    for start in range(0, len(values), MAX_BOUND_VALUES):
        yield values[start : start + MAX_BOUND_VALUES]


def one_of(column: ColumnElement[Any], ids: Sequence[int] | None = None) -> ColumnElement[bool]:
    """`column IN ids`, with any number of ids as one bound value. Left out, they are bound later as `ids`."""
    return _OneOf(column, bindparam("ids", type_=_IdList()) if ids is None else literal(ids, _IdList()))


class _IdList(UserDefinedType[Sequence[int]]):
    """A list of ids, bound as text: a JSON array for SQLite, and an array literal for PostgreSQL."""

    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Sequence[int] | None], str]:
        brackets = "[%s]" if dialect.name == "sqlite" else "{%s}"
        return lambda ids: brackets % ",".join(map(str, ids or ()))


class _OneOf(FunctionElement[bool]):
    inherit_cache = True


@compiles(_OneOf)
def _compile_one_of(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, ids = (compiler.process(part, **options) for part in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each({ids})))"
    return f"({column} = ANY(CAST({ids} AS bigint[])))"


class Unindexed(FunctionElement[bool]):
    """A condition for which SQLite uses no index. PostgreSQL keeps statistics, and is left to choose."""

    inherit_cache = True

    @property
    def condition(self) -> ColumnElement[bool]:
        return self.clauses.clauses[0]


@compiles(Unindexed)
def _compile_unindexed(element: Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    condition = compiler.process(element.condition, **options)
    return f"+({condition})" if compiler.dialect.name == "sqlite" else f"({condition})"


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
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StorageUnavailable(
            f"Lookalike needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or newer, and this Python has "
            f"{sqlite3.sqlite_version}. Use a Python from python.org, uv or conda, which bring their own."
        )
    engine = create_engine(url, **POOL)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    connection.executescript(
        f"PRAGMA busy_timeout = {WRITE_WAIT_SECONDS * 1000}; PRAGMA foreign_keys = ON;"
        "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864;"
        "PRAGMA query_only = ON;"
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
