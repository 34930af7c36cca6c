"""The IVFFlat index of each large space. It is built beside searches and writes, and stops neither.

An index's name is its only record, so one that was dropped or left half built is simply built again.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import Connection, select, text

from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.pgvector.spaces import Space, spaces, type_of
from lookalike_indexer.catalog.postgresql import WRITE_LOCK
from lookalike_indexer.features.descriptor import Descriptor

MIN_IMAGES = 20_000  # below this, looking at every vector is about as quick
REBUILD_SHARE = 0.5
MAX_CELLS = 32_768  # pgvector's limit
SAMPLES_A_CELL = 50  # as pgvector draws them
BUILD_LOCK = WRITE_LOCK + 1
POLL_SECONDS = 0.1

_INDEXES = text(
    "SELECT CAST(CAST(indexrelid AS regclass) AS text), indisvalid FROM pg_index "
    "WHERE indrelid = CAST('embeddings' AS regclass)"
)


class Cells(NamedTuple):
    space_id: int
    written: int  # the space's, when they were built
    number: int

    @property
    def name(self) -> str:
        return "_".join(map(str, ("cells", *self)))


def find(db: Connection, space: Space) -> Cells | None:
    return max((cells for cells, valid in _every(db) if valid and cells.space_id == space.id), default=None)


def are_due(space: Space, cells: Cells | None) -> bool:
    if space.images < MIN_IMAGES:
        return False
    return cells is None or space.written - cells.written > REBUILD_SHARE * space.images


def indexed_expression(descriptor: Descriptor) -> str:
    """An index needs a fixed length, which the shared column lacks."""
    return f"CAST(embeddings.{type_of(descriptor)} AS {type_of(descriptor)}({descriptor.size}))"


def build(database: Database, space: Space, descriptor: Descriptor) -> None:
    with _building(database) as db:
        if not are_due(space, find(db, space)):  # another process was quicker
            return
        _drop_spare(db)
        cells = Cells(space.id, space.written, min(MAX_CELLS, math.isqrt(space.images)))
        # pgvector's K-means keeps a bound for each sample and cell, and refuses to start with less.
        samples = max(10_000, SAMPLES_A_CELL * cells.number)
        megabytes = 64 + 5 * samples * (cells.number + descriptor.size) // 2**20
        db.exec_driver_sql(f"SET maintenance_work_mem = '{megabytes}MB'")
        db.exec_driver_sql(
            f"CREATE INDEX CONCURRENTLY {cells.name} ON embeddings "
            f"USING ivfflat (({indexed_expression(descriptor)}) {type_of(descriptor)}_l2_ops) "
            f"WITH (lists = {cells.number}) WHERE space_id = {space.id}"
        )
        _drop_spare(db)
        db.exec_driver_sql("ANALYZE embeddings (space_id, image_id)")


def drop_spare(database: Database) -> None:
    with _building(database) as db:
        _drop_spare(db)


def _drop_spare(db: Connection) -> None:
    """Those that are half built or superseded, or whose space is gone."""
    every = sorted(_every(db))
    known = set(db.scalars(select(spaces.c.id)))
    newest = {cells.space_id: cells for cells, valid in every if valid and cells.space_id in known}
    for cells, _ in every:
        if cells != newest.get(cells.space_id):
            db.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {cells.name}")


def _every(db: Connection) -> list[tuple[Cells, bool]]:
    named = ((name.split("_"), valid) for name, valid in db.execute(_INDEXES))
    return [
        (Cells(*map(int, parts[1:])), valid)
        for parts, valid in named
        if parts[0] == "cells" and len(parts) == 4
    ]


@contextmanager
def _building(database: Database) -> Iterator[Connection]:
    """One builder at a time. It polls, since a build waits for every running statement, a waiting one too."""
    with database.read() as db:
        db.execution_options(isolation_level="AUTOCOMMIT")
        try:
            db.exec_driver_sql("SET lock_timeout = 0; SET statement_timeout = 0")
            while not db.scalar(text(f"SELECT pg_try_advisory_lock({BUILD_LOCK})")):
                time.sleep(POLL_SECONDS)
            yield db
        finally:
            db.invalidate()  # closing the connection gives up the lock and the settings
