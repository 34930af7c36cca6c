"""The journal of `dedupe`. A row is committed before its file moves, and deleted once the file is back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from lookalike_indexer.catalog.tables import collections, images, moves
from lookalike_indexer.paths import join, relative_to


class Move(NamedTuple):
    """One file: a picture, or a sidecar that went with it."""

    collection_id: int
    image_id: int
    source: bytes
    held: bytes
    hash: bytes
    size: int
    mtime_ns: int
    mode: int
    image: dict[str, Any] | None  # for the picture: its row, and what its keeper was given
    finished: bool = False
    id: int = 0


_ROWS = select(*(moves.c[name] for name in Move._fields)).order_by(moves.c.id)


def add(db: Connection, planned: Sequence[Move]) -> list[Move]:
    statement = insert(moves).returning(moves.c.id)
    rows = ({name: value for name, value in move._asdict().items() if name != "id"} for move in planned)
    return [Move(**row, id=db.execute(statement, row).scalar_one()) for row in rows]


def of_collection(db: Connection, collection_id: int, *, with_orphans: bool) -> list[Move]:
    """A collection's moves, the oldest first. `with_orphans` adds those of deleted collections."""
    chosen: ColumnElement[bool] = moves.c.collection_id == collection_id
    if with_orphans:
        chosen |= moves.c.collection_id.not_in(select(collections.c.id))
    return [Move(*row) for row in db.execute(_ROWS.where(chosen))]


def unfinished(db: Connection, collection_id: int) -> list[Move]:
    chosen = _ROWS.where(moves.c.collection_id == collection_id, ~moves.c.finished)
    return [Move(*row) for row in db.execute(chosen)]


def held_pictures(db: Connection, collection_id: int) -> Sequence[bytes]:
    """Where the collection's pictures were moved to."""
    chosen = moves.c.collection_id == collection_id, moves.c.image.is_not(None)
    return db.scalars(select(moves.c.held).where(*chosen)).all()


def records_of_spares(db: Connection, keeper_id: int) -> Sequence[dict[str, Any]]:
    """The `image` of each picture that was moved in favour of this one."""
    return db.scalars(select(moves.c.image).where(moves.c.image["keeper"].as_integer() == keeper_id)).all()


def finish(db: Connection, done: Sequence[Move]) -> None:
    for move in done:
        db.execute(update(moves).where(moves.c.id == move.id).values(finished=True, image=move.image))


def repoint(db: Connection, collection_id: int, old: bytes, new: bytes) -> None:
    """Rewrite the paths beneath an indexed folder that has moved, so that an undo finds its new place."""
    for move in of_collection(db, collection_id, with_orphans=False):
        for column, path in ("source", move.source), ("held", move.held):
            if within := relative_to(old, path):
                db.execute(update(moves).where(moves.c.id == move.id).values({column: join(new, within)}))


def remove(db: Connection, gone: Sequence[Move]) -> None:
    db.execute(delete(moves).where(moves.c.id.in_([move.id for move in gone])))


def image_row(db: Connection, image_id: int) -> dict[str, Any] | None:
    """An image's own columns, even after it has been destroyed."""
    row = db.execute(select(images).where(images.c.id == image_id)).mappings().first()
    return None if row is None else dict(row)


def ids_with_external_id(db: Connection, content_id: int) -> list[int]:
    """The images with this content, in any collection, that have an `external_id`."""
    named = select(images.c.id).where(images.c.content_id == content_id, images.c.external_id.is_not(None))
    return list(db.scalars(named))
