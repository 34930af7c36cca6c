"""The searched vectors in pgvector's types, brought up to date from the catalog by revision."""

from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import BigInteger, Connection, any_, bindparam, column, delete, exc, select, table, update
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


def find(db: Connection, collection_id: int, descriptor: Descriptor) -> Space | None:
    row = db.execute(_SPACE, _key(collection_id, descriptor)).first()
    return Space(*row) if row else None


def catch_up(database: Database, collection_id: int, descriptor: Descriptor) -> Space:
    """One process does the work and the others wait for it. Writers to the catalog do not wait."""
    key = _key(collection_id, descriptor)
    with database.read() as db:
        db.exec_driver_sql("SET LOCAL synchronous_commit = off")  # what a crash loses is caught up again
        while (row := db.execute(_SPACE.with_for_update(), key).first()) is None:
            try:
                db.execute(
                    insert(spaces).values(**key, revision=0, images=0, written=0).on_conflict_do_nothing()
                )
            except exc.IntegrityError:
                db.rollback()
                collections.current(db, collection_id)  # says that it was deleted
                raise
            db.commit()  # until then the new row would hold up the collection's deletion, and deadlock
        space = Space(*row)
        revision = collections.current(db, collection_id).revision
        if space.revision >= revision:
            return space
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


def _remove(db: Connection, space: Space, ids: Ids) -> int:
    these = embeddings.c.image_id == any_(bindparam("ids", ids.tolist(), ARRAY(BigInteger)))
    return db.execute(delete(embeddings).where(embeddings.c.space_id == space.id, these)).rowcount


def _add(db: Connection, space: Space, descriptor: Descriptor, ids: Ids, found: Matrix) -> None:
    """In COPY's binary format: a count of fields, then each field's length and its big-endian value."""
    kind = type_of(descriptor)
    vector = np.dtype(
        [("size", ">i2"), ("", ">i2"), ("values", ">f4" if kind == "vector" else ">f2", descriptor.size)]
    )
    rows = np.zeros(
        len(ids), [("head", ">i2,>i4,>i4,>i4"), ("id", ">i8"), ("length", ">i4"), ("vector", vector)]
    )
    rows["head"], rows["id"], rows["length"] = (3, 4, space.id, 8), ids, vector.itemsize
    rows["vector"]["size"], rows["vector"]["values"] = descriptor.size, found
    with postgresql.copying(db, f"embeddings (space_id, image_id, {kind})") as copy:
        copy.write(COPY_START + rows.tobytes() + COPY_END)
