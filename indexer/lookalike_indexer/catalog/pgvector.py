"""Nearest neighbours inside PostgreSQL. All that is stored here is a cache.

A space is one collection's vectors of one descriptor, copied into pgvector's types. A large one has an
IVFFlat index, named `cells_SPACE_TOKEN_LISTS`, which is built beside searches and writes and stops neither.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from pgvector import HalfVector
from pgvector import Vector as FullVector
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    Text,
    bindparam,
    cast,
    column,
    delete,
    exc,
    func,
    literal_column,
    select,
    table,
    text,
    true,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from lookalike_indexer.arrays import Ids, Matrix, Vector
from lookalike_indexer.catalog import collections, postgresql, vectors
from lookalike_indexer.catalog.database import Database, one_of
from lookalike_indexer.catalog.tables import PRESENT, images
from lookalike_indexer.features.descriptor import Descriptor

MAX_LISTS = 32_768  # pgvector's limit
SAMPLES_PER_LIST = 50  # as pgvector draws them
BUILD_LOCK = postgresql.WRITE_LOCK + 1
POLL_SECONDS = 0.1
SAMPLED = 500
GOLDEN_RATIO = 0.6180339887498949

spaces = table("spaces", *map(column, ("id", "revision", "collection_id", "descriptor", "version")))
# A row fills one of the last two columns, each named after its type.
embeddings = table("embeddings", *map(column, ("space_id", "image_id", "part", "halfvec", "vector")))

_INDEXES = (
    "SELECT relname FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid "
    "WHERE indrelid = CAST('embeddings' AS regclass) AND starts_with(relname, 'cells_')"
)
_SPACE = (
    f"SELECT id, revision, ({_INDEXES} AND indisvalid AND split_part(relname, '_', 2) = CAST(id AS text) "
    "LIMIT 1) FROM spaces "
    "WHERE (collection_id, descriptor, version) = (:collection_id, :descriptor, :version)"
)


class Space(NamedTuple):
    id: int
    revision: int  # of the collection
    lists: int  # of its index; 0 without one


def find(db: Connection, collection_id: int, descriptor: Descriptor, *, lock: bool = False) -> Space | None:
    row = db.execute(
        text(f"{_SPACE} FOR UPDATE" if lock else _SPACE), _key(collection_id, descriptor)
    ).first()
    return Space(row[0], row[1], int(row[2].rpartition("_")[2]) if row[2] else 0) if row else None


def catch_up(database: Database, collection_id: int, descriptor: Descriptor) -> Space:
    """Copy what has changed. One process does the work and the others wait; the catalog's writers do not."""
    with database.unlocked() as db:
        while (space := find(db, collection_id, descriptor, lock=True)) is None:
            collections.current(db, collection_id)  # raises once it has been deleted
            empty = insert(spaces).values(**_key(collection_id, descriptor), revision=0)
            try:
                db.execute(empty.on_conflict_do_nothing())
                named = spaces.c.collection_id == collection_id, spaces.c.descriptor == descriptor.name
                db.execute(delete(spaces).where(*named, spaces.c.version < descriptor.version))
                db.commit()
            except exc.IntegrityError:
                db.rollback()
        revision = collections.current(db, collection_id).revision
        if space.revision < revision:
            db.exec_driver_sql("SET LOCAL synchronous_commit = off")  # what a crash loses is caught up again
            for changes in vectors.changes(db, collection_id, descriptor, space.revision):
                if space.revision:
                    changed = one_of(embeddings.c.image_id, [*changes.ids.tolist(), *changes.gone.tolist()])
                    db.execute(delete(embeddings).where(embeddings.c.space_id == space.id, changed))
                _add(db, space, descriptor, changes.ids, descriptor.decode(changes.records))
            db.execute(update(spaces).where(spaces.c.id == space.id).values(revision=revision))
        db.commit()
    return space._replace(revision=max(revision, space.revision))


def nearest(
    db: Connection,
    space: Space,
    descriptor: Descriptor,
    queries: Matrix,
    count: int,
    allowed: ColumnElement[bool] | None,
    nprobe: int,
) -> list[tuple[Ids, Vector]]:
    """Give each query's neighbours and their distances, in no order. With an `nprobe` of 0 they are exact.

    Otherwise it looks in that many lists, and in more until it has enough. Ties with the last come too.
    """
    kind = _type_of(descriptor)
    stored = _indexed(descriptor) if nprobe else f"embeddings.{kind}"  # the bare column has no index
    distance: ColumnElement[float] = literal_column(f"{stored} <-> query.target").label("distance")
    found = select(embeddings.c.image_id, distance).where(embeddings.c.space_id == space.id)
    if allowed is not None:
        found = found.join_from(embeddings, images, images.c.id == embeddings.c.image_id).where(allowed)
    if nprobe:
        db.exec_driver_sql(
            f"SET LOCAL ivfflat.probes = {nprobe}; SET LOCAL ivfflat.iterative_scan = relaxed_order;"
            "SET LOCAL enable_sort = off"  # which leaves the planner only the index
        )
        near = found.order_by(distance).fetch(count, with_ties=True).lateral("near")
    else:
        near = found.order_by(distance, embeddings.c.image_id).limit(count).lateral("near")

    values = queries.astype(np.float16) if kind == "halfvec" else queries
    written = "[" + ",".join(["%.9g"] * queries.shape[1]) + "]"
    targets = bindparam("targets", [written % tuple(row) for row in values.tolist()], ARRAY(Text))
    parsed = targets.op("::", precedence=100)(literal_column(f"{kind}[]"))
    query = func.unnest(parsed).table_valued("target", with_ordinality="position").render_derived("query")
    answer = select(*(func.array_agg(each).label(each.name) for each in near.c)).lateral("answer")
    rows = db.execute(select(query.c.position, *answer.c).join_from(query, answer, true())).all()
    return [(np.array(ids or [], np.int64), np.array(far or [], np.float32)) for _, ids, far in sorted(rows)]


def share_allowed(db: Connection, collection_id: int, allowed: ColumnElement[bool]) -> float:
    """Estimate the share of images that pass, from ids that are spread evenly but at no fixed step."""
    mine = images.c.collection_id == collection_id
    first, last = (select(end(images.c.id)).where(mine).scalar_subquery() for end in (func.min, func.max))
    turn = func.generate_series(1, SAMPLED).column_valued("turn") * cast(GOLDEN_RATIO, Double)
    chosen = select(func.array_agg(cast(first + (turn - func.floor(turn)) * (last - first), BigInteger)))
    sample = select(func.count()).where(
        mine, PRESENT, images.c.id == func.any(cast(chosen.scalar_subquery(), ARRAY(BigInteger)))
    )
    passing, seen = db.execute(
        select(sample.where(allowed).scalar_subquery(), sample.scalar_subquery())
    ).one()
    return float(passing / max(seen, 1))


@contextmanager
def build_lock(database: Database) -> Iterator[None]:
    """Admit one builder at a time. It polls, since a build waits for every statement, even a waiting one."""
    with _maintaining(database) as db:
        while not db.scalar(text(f"SELECT pg_try_advisory_lock({BUILD_LOCK})")):
            time.sleep(POLL_SECONDS)
        yield


def create_index(database: Database, space: Space, descriptor: Descriptor, count: int, token: str) -> None:
    """Index a space of `count` images."""
    lists = min(MAX_LISTS, math.isqrt(count * descriptor.parts))
    # pgvector's K-means keeps a bound for each sample and list, and refuses to start with less.
    megabytes = 64 + 5 * max(10_000, SAMPLES_PER_LIST * lists) * (lists + descriptor.size) // 2**20
    with _maintaining(database) as db:
        db.exec_driver_sql(f"SET maintenance_work_mem = '{megabytes}MB'")
        db.exec_driver_sql(
            f"CREATE INDEX CONCURRENTLY cells_{space.id}_{token}_{lists} ON embeddings "
            f"USING ivfflat (({_indexed(descriptor)}) {_type_of(descriptor)}_l2_ops) "
            f"WITH (lists = {lists}) WHERE space_id = {space.id}"
        )
        db.exec_driver_sql("ANALYZE embeddings (space_id, image_id)")


def drop_replaced(database: Database, collection_id: int, descriptor: Descriptor, token: str) -> None:
    """Drop the descriptor's indexes but this token's, and those of deleted spaces. Needs the build lock."""
    with _maintaining(database) as db:
        space = find(db, collection_id, descriptor)
        _drop_indexes(db, {space.id: token} if space else {})


def drop_orphans(database: Database) -> None:
    """Drop the indexes of spaces that have been deleted."""
    with build_lock(database), _maintaining(database) as db:
        _drop_indexes(db, {})


def _drop_indexes(db: Connection, kept_tokens: dict[int, str]) -> None:
    names, known = db.scalars(text(_INDEXES)).all(), set(db.scalars(select(spaces.c.id)))
    for name in names:
        _, space_id, token, _ = name.split("_")
        if int(space_id) not in known or token != kept_tokens.get(int(space_id), token):
            db.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")


@contextmanager
def _maintaining(database: Database) -> Iterator[Connection]:
    """A connection with no transaction and no time limit, as `CONCURRENTLY` needs."""
    with database.unlocked() as db:
        db.execution_options(isolation_level="AUTOCOMMIT")
        try:
            db.exec_driver_sql("SET lock_timeout = 0; SET statement_timeout = 0")
            yield db
        finally:
            db.invalidate()  # closing the connection gives up its locks and settings


def _add(db: Connection, space: Space, descriptor: Descriptor, ids: Ids, found: Matrix) -> None:
    kind, parts = _type_of(descriptor), descriptor.parts
    with postgresql.copying(db, f"embeddings (space_id, image_id, part, {kind})") as copy:
        wrapped = HalfVector if kind == "halfvec" else FullVector
        copy.set_types(["int4", "int8", "int2", "bytea"])
        image_ids = ids.tolist()
        for row, vector in enumerate(descriptor.split(found)):
            copy.write_row((space.id, image_ids[row // parts], row % parts, wrapped(vector).to_binary()))


def _key(collection_id: int, descriptor: Descriptor) -> dict[str, Any]:
    return {"collection_id": collection_id, "descriptor": descriptor.name, "version": descriptor.version}


def _type_of(descriptor: Descriptor) -> str:
    return "vector" if np.dtype(descriptor.dtype).itemsize > 2 else "halfvec"


def _indexed(descriptor: Descriptor) -> str:
    """The indexed expression: the shared column, cast to the fixed length that an index needs."""
    kind = _type_of(descriptor)
    return f"CAST(embeddings.{kind} AS {kind}({descriptor.size // descriptor.parts}))"
