"""Copy an SQLite catalog into an empty PostgreSQL database, row for row."""

from sqlalchemy import Connection, Table, delete, func, select, text

from lookalike_indexer.catalog import postgresql
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.tables import collections, folders, images, schema
from lookalike_types.errors import Conflict, InvalidRequest
from lookalike_types.reports import OnProgress, Progress

PROGRESS_EVERY = 5000  # rows


def transfer(source: Database, target: Database, on_progress: OnProgress) -> None:
    """Copy one snapshot of the source in one transaction of the target, so that all of it arrives or none."""
    if not source.is_sqlite or target.is_sqlite:
        raise InvalidRequest(
            "An index is transferred from SQLite to a URL like postgresql://user:password@host/database."
        )
    with source.read() as reader, target.write() as writer:
        reader.exec_driver_sql("BEGIN")
        if _is_empty(reader):
            raise InvalidRequest(f"The index {source.url.database} is empty. Name its folder with --data.")
        if not _is_empty(writer):
            raise Conflict(
                f"{postgresql.display_url(target.url)} already holds an index. Transfer into a new database."
            )
        writer.execute(delete(collections))  # a server makes an empty one when it starts
        for table in schema.sorted_tables:
            _copy(reader, writer, table, on_progress)
        # From SQLite's counters, not the highest ids, so that no deleted row's id is used again.
        for name, last in reader.execute(text("SELECT name, seq FROM sqlite_sequence WHERE seq > 0")):
            writer.execute(select(func.setval(func.pg_get_serial_sequence(name, "id"), last)))
        writer.exec_driver_sql(f"ANALYZE {', '.join(schema.tables)}")


def _is_empty(db: Connection) -> bool:
    return not any(db.scalar(select(table.c.id).limit(1)) for table in (images, folders))


def _copy(reader: Connection, writer: Connection, table: Table, on_progress: OnProgress) -> None:
    total = reader.scalar(select(func.count()).select_from(table))
    names = ", ".join(f'"{column.name}"' for column in table.c)
    with postgresql.copying(writer, f"{table.name} ({names})") as copy:
        copy.set_types([column.type.compile(writer.dialect).lower() for column in table.c])
        for done, row in enumerate(reader.execute(select(table))):
            if done % PROGRESS_EVERY == 0:
                on_progress(Progress(f"copying {table.name}", done, total))
            copy.write_row(row)
