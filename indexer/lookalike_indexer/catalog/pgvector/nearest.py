"""Reading a space: the nearest vectors to any number of queries, or the vectors themselves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    LargeBinary,
    Select,
    Text,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY

from lookalike_indexer.arrays import Ids, Matrix, Vector
from lookalike_indexer.catalog.pgvector.cells import indexed_expression
from lookalike_indexer.catalog.pgvector.spaces import Space, among, binary_form, embeddings, type_of
from lookalike_indexer.catalog.tables import PRESENT, images
from lookalike_indexer.features.descriptor import Descriptor

BATCH = 20_000
SAMPLED = 500
GOLDEN_RATIO = 0.6180339887498949
FOUND = np.dtype([("id", ">i8"), ("distance", ">f8")])

Condition = ColumnElement[bool]


def among_all(
    db: Connection,
    space: Space,
    descriptor: Descriptor,
    queries: Matrix,
    count: int,
    allowed: Condition | None,
) -> list[tuple[Ids, Vector]]:
    """Exact, since the bare column is not what the cells index."""
    distance = _distance(f"embeddings.{type_of(descriptor)}")
    nearest = _candidates(space, distance, allowed).order_by(distance, embeddings.c.image_id).limit(count)
    return _for_each(db, descriptor, queries, nearest)


def in_cells(
    db: Connection,
    space: Space,
    descriptor: Descriptor,
    queries: Matrix,
    count: int,
    allowed: Condition | None,
    probes: int,
) -> list[tuple[Ids, Vector]]:
    """Looks in the `probes` nearest cells, and in more until it has enough. Ties with the last come too."""
    db.exec_driver_sql(
        f"SET LOCAL ivfflat.probes = {probes}; SET LOCAL ivfflat.iterative_scan = relaxed_order;"
        "SET LOCAL enable_sort = off"  # which leaves the planner only the cells
    )
    distance = _distance(indexed_expression(descriptor))
    nearest = _candidates(space, distance, allowed).order_by(distance).fetch(count, with_ties=True)
    return _for_each(db, descriptor, queries, nearest)


def share_allowed(db: Connection, collection_id: int, allowed: Condition) -> float:
    """Estimated from ids that are spread evenly but at no fixed step, so it costs the same at any size."""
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


def vectors_of(db: Connection, space: Space, descriptor: Descriptor, ids: Ids) -> tuple[Ids, Matrix]:
    """Of those that the space holds, by rising id."""
    return _fetched(db, descriptor, _candidates(space, _sent(descriptor), None).where(among(ids)))


def batches(
    db: Connection, space: Space, descriptor: Descriptor, allowed: Condition | None
) -> Iterator[tuple[Ids, Matrix]]:
    statement = _candidates(space, _sent(descriptor), allowed).order_by(embeddings.c.image_id).limit(BATCH)
    after = 0
    while True:
        ids, vectors = _fetched(db, descriptor, statement.where(embeddings.c.image_id > after))
        if len(ids):
            yield ids, vectors
        if len(ids) < BATCH:
            return
        after = int(ids[-1])


def _sent(descriptor: Descriptor) -> ColumnElement[Any]:
    return literal_column(f"{type_of(descriptor)}_send(embeddings.{type_of(descriptor)})").label("value")


def _fetched(db: Connection, descriptor: Descriptor, statement: Select[Any, Any]) -> tuple[Ids, Matrix]:
    chosen = statement.subquery()
    data = db.scalar(select(_packed(chosen.c.image_id, chosen.c.value)))
    rows = np.frombuffer(data or b"", [("id", ">i8"), ("vector", binary_form(descriptor))])
    rows = rows[np.argsort(rows["id"])]
    return rows["id"].astype(np.int64), rows["vector"]["values"].astype(np.float32)


def _packed(image_id: ColumnElement[int], value: ColumnElement[bytes]) -> ColumnElement[bytes]:
    """All the rows as one value, which travels far more quickly than a row each."""
    return func.string_agg(func.int8send(image_id).concat(value), cast(b"", LargeBinary)).label("packed")


def _distance(stored: str) -> ColumnElement[Any]:
    return literal_column(f"{stored} <-> query.target").label("distance")


def _candidates(space: Space, value: ColumnElement[Any], allowed: Condition | None) -> Select[Any, Any]:
    statement = select(embeddings.c.image_id, value).where(embeddings.c.space_id == space.id)
    if allowed is None:
        return statement
    return statement.join_from(embeddings, images, images.c.id == embeddings.c.image_id).where(allowed)


def _for_each(
    db: Connection, descriptor: Descriptor, queries: Matrix, nearest: Select[Any, Any]
) -> list[tuple[Ids, Vector]]:
    """Each query's neighbours, in no order."""
    if type_of(descriptor) == "halfvec":
        queries = queries.astype(np.float16)
    written = "[" + ",".join(["%.9g"] * descriptor.size) + "]"
    targets = bindparam("targets", [written % tuple(row) for row in queries.tolist()], ARRAY(Text))
    parsed = targets.op("::", precedence=100)(literal_column(f"{type_of(descriptor)}[]"))
    query = func.unnest(parsed).table_valued("target", with_ordinality="position").render_derived("query")
    near = nearest.lateral("near")
    answer = select(_packed(near.c.image_id, func.float8send(near.c.distance))).lateral("answer")
    found = [np.empty(0, FOUND)] * len(queries)
    for position, data in db.execute(
        select(query.c.position, answer.c.packed).join_from(query, answer, true())
    ):
        found[position - 1] = np.frombuffer(data or b"", FOUND)
    return [(rows["id"].astype(np.int64), rows["distance"].astype(np.float32)) for rows in found]
