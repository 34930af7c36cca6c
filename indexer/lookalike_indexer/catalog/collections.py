"""Collections, their settings and their revisions."""

import secrets
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from lookalike_indexer.catalog.tables import api_keys, collections, images
from lookalike_types.errors import NotFound


class Collection(NamedTuple):
    id: int
    name: str
    epoch: str
    revision: int
    default_method: str | None
    clusters: int | None
    methods: list[str]
    described: dict[str, int]


_BY_NAME = select(collections).where(collections.c.name == bindparam("name"))
_NEXT_REVISION = (
    update(collections)
    .where(collections.c.id == bindparam("collection_id"))
    .values(revision=collections.c.revision + 1)
    .returning(collections.c.revision)
)


def find(db: Connection, name: str) -> Collection | None:
    row = db.execute(_BY_NAME, {"name": name}).first()
    return Collection(*row) if row else None


def current(db: Connection, collection_id: int) -> Collection:
    row = db.execute(select(collections).where(collections.c.id == collection_id)).first()
    if row is None:
        raise _deleted()
    return Collection(*row)


def every(db: Connection) -> list[Collection]:
    return [Collection(*row) for row in db.execute(select(collections).order_by(collections.c.name))]


def ensure(db: Connection, name: str) -> Collection:
    if found := find(db, name):
        return found
    values = {"name": name, "epoch": secrets.token_hex(8), "revision": 0, "methods": [], "described": {}}
    return Collection._make(db.execute(insert(collections).values(values).returning(collections)).one())


def next_revision(db: Connection, collection_id: int) -> int:
    """Raise the collection's revision. Every write calls this, and puts the result in the rows it changes."""
    revision: int | None = db.scalar(_NEXT_REVISION, {"collection_id": collection_id})
    if revision is None:
        raise _deleted()
    return revision


def change(db: Connection, collection_id: int, **values: Any) -> None:
    if values:
        db.execute(update(collections).where(collections.c.id == collection_id).values(values))


def rename(db: Connection, collection: Collection, name: str) -> None:
    next_revision(db, collection.id)
    change(db, collection.id, name=name)
    db.execute(update(api_keys).where(api_keys.c.collection == collection.name).values(collection=name))


def remove(db: Connection, collection_id: int) -> None:
    db.execute(delete(images).where(images.c.collection_id == collection_id))
    db.execute(delete(collections).where(collections.c.id == collection_id))


def _deleted() -> NotFound:
    return NotFound("The collection was deleted meanwhile. Index or add pictures to make it anew.")
