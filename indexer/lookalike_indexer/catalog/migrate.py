"""Bring a database's schema up to date, without disturbing another application's tables in it."""

from importlib.resources import files

from sqlalchemy import Connection, column, inspect, select, table

from lookalike_indexer.catalog.tables import SCHEMA_VERSION, schema
from lookalike_types.errors import StorageUnavailable

# Every release has these, so they tell Lookalike's tables from another application's.
CORE_TABLES = {"collections", "contents", "images", "vectors"}
VERSION_TABLE = "alembic_version"
SPARE_VERSION_TABLE = "lookalike_version"  # where another application already uses Alembic


def stored_version(db: Connection) -> str | None:
    """The last migration applied, or None if Lookalike has no tables here yet."""
    names = _table_names(db)
    if not names >= CORE_TABLES or _version_table(names) not in names:
        return None
    return db.scalar(select(column("version_num")).select_from(table(_version_table(names))))


def upgrade(db: Connection) -> None:
    """Apply the migrations that are due, in the caller's transaction."""
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    names, found = _table_names(db), stored_version(db)
    if found is None and (taken := ", ".join(sorted(names & schema.tables.keys()))):
        raise StorageUnavailable(
            f"Another application's tables in this database have names that Lookalike needs ({taken}). "
            "Give Lookalike a database of its own or, in PostgreSQL, a schema: end the URL with "
            "?options=-csearch_path=SCHEMA."
        )
    config = Config(attributes={"connection": db, "version_table": _version_table(names)})
    config.set_main_option("script_location", str(files("lookalike_migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if found not in {None, *known}:
        raise StorageUnavailable(
            f"This database was written by a newer Lookalike (format {found}; this release reads up to "
            f"{SCHEMA_VERSION}). Upgrade Lookalike to open it."
        )
    command.upgrade(config, "head")


def _table_names(db: Connection) -> set[str]:
    return set(inspect(db).get_table_names(db.dialect.default_schema_name))


def _version_table(names: set[str]) -> str:
    taken = VERSION_TABLE in names and not names >= CORE_TABLES
    return SPARE_VERSION_TABLE if taken or SPARE_VERSION_TABLE in names else VERSION_TABLE
