"""Stored vectors. Only those of a descriptor's current version are ever read."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    exists,
    func,
    or_,
    select,
    update,
)

from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import collections
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database, one_of, upsert
from lookalike_indexer.catalog.tables import PRESENT, images, vectors
from lookalike_indexer.features.descriptor import BaseDescriptor, Descriptor

BATCH = 4000


class Changes(NamedTuple):
    """Images changed since some revision: those that can be searched now, and those that cannot."""

    ids: Ids
    records: list[bytes]
    gone: Ids


def store(
    db: Connection, descriptors: Sequence[BaseDescriptor], by_content: Mapping[int, Sequence[bytes]]
) -> None:
    rows = [
        {"content_id": content_id, "descriptor": descriptor.name, "version": descriptor.version, "data": data}
        for content_id, encoded in by_content.items()
        for descriptor, data in zip(descriptors, encoded, strict=True)
    ]
    upsert(db, vectors, rows)


def mark_images_changed(db: Connection, content_ids: Sequence[int]) -> None:
    """Mark as changed, in every collection, the images whose contents have just gained vectors."""
    theirs = images.c.content_id.in_(content_ids)
    for collection_id in db.scalars(select(images.c.collection_id).distinct().where(theirs)).all():
        revision = collections.next_revision(db, collection_id)
        # "+ 0" keeps SQLite on the index of contents instead of walking the whole collection.
        mine = images.c.collection_id + 0 == collection_id
        db.execute(update(images).where(theirs, mine).values(revision=revision))


def of_images(db: Connection, descriptor: BaseDescriptor, ids: Sequence[int]) -> dict[int, bytes]:
    return dict(db.execute(_of_images(descriptor), {"ids": ids}).all())


def record_batches(
    database: Database, collection_id: int, descriptor: BaseDescriptor, *where: ColumnElement[bool]
) -> Iterator[tuple[Ids, list[bytes]]]:
    """The present images by rising id, with their stored bytes. No transaction stays open between batches."""
    statement = _with_vectors(descriptor).where(images.c.collection_id == collection_id, PRESENT, *where)
    after = 0
    while True:
        with database.read() as db:
            rows = db.execute(statement.where(images.c.id > after).order_by(images.c.id).limit(BATCH)).all()
        if not rows:
            return
        after = rows[-1][0]
        yield _columns(rows)


def batches(
    database: Database, collection_id: int, descriptor: Descriptor, *where: ColumnElement[bool]
) -> Iterator[tuple[Ids, Matrix]]:
    """As `record_batches`, decoded."""
    for ids, records in record_batches(database, collection_id, descriptor, *where):
        yield ids, descriptor.decode(records)


def sample(db: Connection, descriptor: Descriptor, ids: Ids, most: int) -> Matrix:
    """The vectors of a seeded choice of these images."""
    if len(ids) > most:
        ids = np.random.default_rng(0).choice(np.sort(ids), most, replace=False)
    ids = np.sort(ids)
    chosen, count = np.empty((len(ids), descriptor.size), np.float32), 0
    for start in range(0, len(ids), BATCH):
        found = of_images(db, descriptor, ids[start : start + BATCH].tolist())
        chosen[count : count + len(found)] = descriptor.decode([found[image] for image in sorted(found)])
        count += len(found)
    return chosen[:count]


def changes(db: Connection, collection_id: int, descriptor: BaseDescriptor, since: int) -> Iterator[Changes]:
    """Yield, in batches, the images that have changed since a revision."""
    statement = (
        select(images.c.id, vectors.c.data)
        .outerjoin_from(images, vectors, and_(_vector_of_image(descriptor), PRESENT))
        .where(images.c.collection_id == collection_id, images.c.revision > since)
    )
    for rows in db.execute(statement.execution_options(yield_per=BATCH)).partitions():
        ids, found = _columns([row for row in rows if row[1] is not None])
        yield Changes(ids, found, np.array([row[0] for row in rows if row[1] is None], np.int64))


def has(descriptor: BaseDescriptor) -> ColumnElement[bool]:
    """Present images that can be searched by this descriptor."""
    return PRESENT & exists().where(_vector_of_image(descriptor))


def lacking(
    collection: Collection, descriptors: Sequence[BaseDescriptor], since: int = 0
) -> ColumnElement[bool]:
    """Present images that lack one of these descriptors. Resuming, `--with` and upgrades describe those.

    Only images changed since the descriptors were last found complete are checked.
    """
    since = max(since, complete_at(collection, descriptors))
    return and_(
        images.c.collection_id == collection.id,
        images.c.revision > since,
        PRESENT,
        or_(*(~exists().where(_vector_of_image(descriptor)) for descriptor in descriptors)),
    )


def count_lacking(
    db: Connection, collection: Collection, descriptors: Sequence[BaseDescriptor], since: int = 0
) -> int:
    return (
        db.scalar(select(func.count()).select_from(images).where(lacking(collection, descriptors, since)))
        or 0
    )


def complete_at(collection: Collection, descriptors: Sequence[BaseDescriptor]) -> int:
    """The last revision at which no image was found to lack any of these descriptors."""
    return min(collection.described.get(key_of(descriptor), 0) for descriptor in descriptors)


def mark_complete(db: Connection, collection: Collection, descriptors: Sequence[BaseDescriptor]) -> None:
    """Record that no image lacked these descriptors at the collection's revision."""
    described = collections.current(db, collection.id).described
    names = {descriptor.name for descriptor in descriptors}
    kept = {key: revision for key, revision in described.items() if key.partition(":")[0] not in names}
    collections.change(
        db, collection.id, described=kept | dict.fromkeys(map(key_of, descriptors), collection.revision)
    )


def key_of(descriptor: BaseDescriptor) -> str:
    return f"{descriptor.name}:{descriptor.version}"


def _vector_of_image(descriptor: BaseDescriptor) -> ColumnElement[bool]:
    return and_(
        vectors.c.content_id == images.c.content_id,
        vectors.c.descriptor == descriptor.name,
        vectors.c.version == descriptor.version,
    )


@cache
def _of_images(descriptor: BaseDescriptor) -> Select[int, bytes]:
    """Select the vectors of the images bound as `ids`. Cached: building it costs more than running it."""
    return _with_vectors(descriptor).where(one_of(images.c.id))


def _with_vectors(descriptor: BaseDescriptor) -> Select[int, bytes]:
    return select(images.c.id, vectors.c.data).join_from(images, vectors, _vector_of_image(descriptor))


def _columns(rows: Sequence[Any]) -> tuple[Ids, list[bytes]]:
    return np.array([row[0] for row in rows], np.int64), [row[1] for row in rows]
