"""The searched vectors in pgvector's types, brought up to date from the catalog by revision."""

from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    any_,
    bindparam,
    cast,
    column,
    delete,
    exc,
    literal,
    select,
    table,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import collections, postgresql, vectors
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.features.descriptor import Descriptor

COPY_START = b"PGCOPY\n\xff\r\n\0" + bytes(8)
COPY_END = b"\xff\xff"


class Space(NamedTuple):
    id: int
    revision: int  # of the collection
    images: int
    written: int  # how many vectors were ever put in, which tells how stale the cells are


spaces = table("spaces", *map(column, (*Space._fields, "collection_id", "descriptor", "version")))
# A row fills one of the last two columns, each named after its type.
embeddings = table("embeddings", column("space_id"), column("image_id"), column("halfvec"), column("vector"))

_SPACE = select(*(spaces.c[name] for name in Space._fields)).where(
    *(spaces.c[name] == bindparam(name) for name in ("collection_id", "descriptor", "version"))
)


def type_of(descriptor: Descriptor) -> str:
    return "vector" if np.dtype(descriptor.dtype).itemsize > 2 else "halfvec"


def binary_form(descriptor: Descriptor) -> np.dtype[np.void]:
    """How pgvector sends and receives one."""
    number = ">f4" if type_of(descriptor) == "vector" else ">f2"
    return np.dtype([("size", ">i2"), ("unused", ">i2"), ("values", number, (descriptor.size,))])


def among(ids: Ids) -> ColumnElement[bool]:
    """As one array, which costs far less to send and to plan than a value each."""
    listed = "{" + ",".join(map(str, ids.tolist())) + "}"
    return embeddings.c.image_id == any_(cast(literal(listed), ARRAY(BigInteger)))


def find(db: Connection, collection_id: int, descriptor: Descriptor) -> Space | None:
    row = db.execute(_SPACE, _key(collection_id, descriptor)).first()
    return Space(*row) if row else None


def catch_up(db: Connection, collection_id: int, descriptor: Descriptor) -> Space:
    """Commits. One process does the work and the others wait for it; writers to the catalog do not."""
    space = _locked(db, _key(collection_id, descriptor))
    revision = collections.current(db, collection_id).revision
    if space.revision < revision:
        db.exec_driver_sql("SET LOCAL synchronous_commit = off")  # what a crash loses is caught up again
        added = removed = 0
        for changes in vectors.changes(db, collection_id, descriptor, space.revision):
            if space.images:
                removed += _remove(db, space, np.concatenate((changes.ids, changes.gone)))
            _add(db, space, descriptor, changes.ids, changes.vectors)
            added += len(changes.ids)
        space = Space(space.id, revision, space.images + added - removed, space.written + added)
        db.execute(update(spaces).where(spaces.c.id == space.id).values(space._asdict()))
    db.commit()
    return space


def drop_older(database: Database, collection_id: int, descriptor: Descriptor) -> None:
    with database.read() as db:
        named = spaces.c.collection_id == collection_id, spaces.c.descriptor == descriptor.name
        db.execute(delete(spaces).where(*named, spaces.c.version < descriptor.version))
        db.commit()


def _key(collection_id: int, descriptor: Descriptor) -> dict[str, Any]:
    return {"collection_id": collection_id, "descriptor": descriptor.name, "version": descriptor.version}


def _locked(db: Connection, key: dict[str, Any]) -> Space:
    while (row := db.execute(_SPACE.with_for_update(), key).first()) is None:
        collections.current(db, key["collection_id"])  # raises once it has been deleted
        empty = insert(spaces).values(**key, revision=0, images=0, written=0)
        try:
            db.execute(empty.on_conflict_do_nothing())
            db.commit()
        except exc.IntegrityError:
            db.rollback()
    return Space(*row)


def _remove(db: Connection, space: Space, ids: Ids) -> int:
    return db.execute(delete(embeddings).where(embeddings.c.space_id == space.id, among(ids))).rowcount


def _add(db: Connection, space: Space, descriptor: Descriptor, ids: Ids, found: Matrix) -> None:
    """In COPY's binary format: a count of fields, then each field's length and its big-endian value."""
    vector = binary_form(descriptor)
    rows = np.zeros(
        len(ids), [("head", ">i2,>i4,>i4,>i4"), ("id", ">i8"), ("length", ">i4"), ("vector", vector)]
    )
    rows["head"], rows["id"], rows["length"] = (3, 4, space.id, 8), ids, vector.itemsize
    rows["vector"]["size"], rows["vector"]["values"] = descriptor.size, found
    with postgresql.copying(db, f"embeddings (space_id, image_id, {type_of(descriptor)})") as copy:
        copy.write(COPY_START + rows.tobytes() + COPY_END)
