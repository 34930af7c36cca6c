"""Connect to PostgreSQL, switch pgvector on, and translate the server's errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, text

from lookalike_types.errors import Busy, InvalidRequest, LookalikeError, StorageUnavailable

OLDEST_PGVECTOR = (0, 8)  # the first whose index scans go on until enough rows pass a filter
WRITE_LOCK = 0x6C6F6F6B

# A server that has vanished is given up within about half a minute. The URL can override each.
CONNECTION_DEFAULTS = {
    "application_name": "lookalike",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}

# Two schemas are searched: the one of the user's path that holds Lookalike's tables (or, before there are
# any, its first), and then pgvector's, wherever that was installed.
SET_SEARCH_PATH = """
    SELECT set_config('search_path', concat_ws(',', quote_ident(name), (
        SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'
    )), false)
    FROM (
        SELECT name FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, position)
        ORDER BY (
            SELECT count(*) < 2 FROM pg_tables
            WHERE schemaname = name AND tablename IN ('contents', 'vectors')
        ), position
        LIMIT 1
    ) AS home
"""


def engine_for(url: URL, wait_seconds: int, **pool: Any) -> Engine:
    if "@" in f"{url.host}{url.database}":  # the rest of a password, which messages would then show
        raise InvalidRequest("In LOOKALIKE_DATABASE_URL, write each @ of the password as %40.")
    import_module("pgvector")  # so that its absence is reported now, as the driver's is
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query=CONNECTION_DEFAULTS | dict(url.query)),
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        **pool,
    )

    @event.listens_for(engine, "connect", insert=True)  # before SQLAlchemy asks for the default schema
    def configure(connection: Any, _: object) -> None:
        # The keepalives free the write lock of a client that has vanished.
        connection.execute(
            f"SET lock_timeout = '{wait_seconds}s'; SET jit = off; SET work_mem = '64MB';"
            "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4"
        )
        connection.execute(SET_SEARCH_PATH)
        connection.commit()

    return engine


def install_pgvector(db: Connection) -> None:
    if db.dialect.default_schema_name is None:
        raise StorageUnavailable(
            "No schema of this user's search_path exists. Make one with CREATE SCHEMA, or correct the URL."
        )
    version = db.scalar(
        text(
            "SELECT coalesce(installed_version, default_version) FROM pg_available_extensions "
            "WHERE name = 'vector'"
        )
    )
    if version is None or tuple(map(int, version.split(".")[:2])) < OLDEST_PGVECTOR:
        raise StorageUnavailable(
            f"Lookalike needs pgvector {'.'.join(map(str, OLDEST_PGVECTOR))} or newer, and this PostgreSQL "
            f"server has {version or 'none'}. Install or update that extension there."
        )
    try:
        db.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
    except exc.ProgrammingError as error:
        raise StorageUnavailable(
            "This user may not switch pgvector on. Have a superuser run `CREATE EXTENSION vector` "
            "in the database, once."
        ) from error
    if db.scalar(text("SELECT to_regtype('vector')")) is None:
        raise StorageUnavailable(
            "This user may not use the schema that holds pgvector. Have its owner run "
            "`GRANT USAGE ON SCHEMA name TO user`."
        )


def display_url(url: URL) -> str:
    """The URL for messages: without its password, and without its query, which can hold one."""
    return URL.create("postgresql", url.username, None, url.host, url.port, url.database).render_as_string()


def translate_error(url: URL, error: exc.DBAPIError) -> LookalikeError | None:
    """Lookalike's error for one that only PostgreSQL raises; None for any other."""
    code = getattr(error.orig, "sqlstate", None)
    reason = str(error.orig).partition("\n")[0]
    if code == "42501":
        return StorageUnavailable(
            f"The database {display_url(url)} refuses this user ({reason}). Make the user its owner."
        )
    if code in ("55P03", "40P01"):
        return Busy("Another process is holding up the database. Try again later.")
    if isinstance(error, exc.DataError) or code == "54000":
        return InvalidRequest(f"PostgreSQL cannot take one of these values ({reason}). Change it.")
    return None


@contextmanager
def copying(db: Connection, target: str) -> Iterator[Any]:
    """psycopg's binary bulk loader, whose errors are raised as those of any other statement."""
    import psycopg

    statement = f"COPY {target} FROM STDIN (FORMAT binary)"
    try:
        with db.connection.cursor() as cursor, cursor.copy(statement) as copy:  # type: ignore[attr-defined]
            yield copy
    except psycopg.Error as error:
        db.invalidate()  # it may be broken, and then could not roll back
        raise exc.DBAPIError.instance(statement, None, error, psycopg.Error) from error
