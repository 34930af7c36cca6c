"""Read, add, change and destroy image rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import (
    BinaryExpression,
    ColumnElement,
    Connection,
    Exists,
    ScalarSelect,
    Select,
    SelectBase,
    Text,
    bindparam,
    cast,
    delete,
    exists,
    func,
    insert,
    null,
    or_,
    select,
    update,
)
from sqlalchemy.sql import operators

from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import attributes, collections, facts
from lookalike_indexer.catalog.database import Database, Unindexed, one_of
from lookalike_indexer.catalog.tables import LABEL, PRESENT, contents, folders, images, imports
from lookalike_indexer.catalog.tables import attributes as attributes_table
from lookalike_indexer.catalog.tables import collections as collections_table
from lookalike_indexer.imaging.suffixes import TWIN_SUFFIXES
from lookalike_types.options import State

PAGE = 1000

IN_STATE: dict[State, ColumnElement[bool]] = {
    "present": PRESENT,
    "missing": images.c.missing & ~images.c.forgotten & ~images.c.excluded,
    "forgotten": images.c.forgotten & ~images.c.excluded & images.c.content_id.is_not(None),
}


class Twin(NamedTuple):
    """The other file of a RAW and JPEG pair."""

    id: int
    path: bytes
    media_type: str
    size: int


class Image(NamedTuple):
    id: int
    collection_id: int
    collection: str
    content_id: int
    hash: bytes
    folder: bytes | None  # None for an upload
    path: bytes  # within the folder; an upload's file name
    size: int
    mtime_ns: int | None
    width: int
    height: int
    media_type: str
    decoding_version: int
    taken_at: datetime | None
    keywords: list[str] | None
    rating: int | None
    camera: str | None
    label: str | None
    external_id: str | None
    metadata: dict[str, Any] | None
    missing: bool
    forgotten: bool
    excluded: bool
    revision: int
    twin_id: int | None
    twin: Twin | None  # while it is present

    @property
    def state(self) -> State:
        return _state(self.missing, self.forgotten)


class Counts(NamedTuple):
    states: Counter[State]
    labels: Counter[str]  # of present images
    folders: Counter[int | None]  # of present images


def _state(missing: bool, forgotten: bool) -> State:
    return "forgotten" if forgotten else "missing" if missing else "present"


_JOINED_COLUMNS = {
    "collection": collections_table.c.name,
    "folder": folders.c.path,
    "label": LABEL,
    **{
        name: contents.c[name]
        for name in ("hash", "size", "width", "height", "media_type", "decoding_version")
    },
    "twin": null(),
}
_IMAGES = (
    select(*(_JOINED_COLUMNS[name] if name in _JOINED_COLUMNS else images.c[name] for name in Image._fields))
    .join_from(images, contents)
    .join(collections_table, collections_table.c.id == images.c.collection_id)
    .outerjoin(folders, folders.c.id == images.c.folder_id)
)
_BY_ID = _IMAGES.where(one_of(images.c.id))
_ANY_TWIN = (
    select(images.c.id)
    .where(images.c.collection_id == bindparam("collection_id"), images.c.twin_id.is_not(None))
    .limit(1)
)


def by_id(db: Connection, ids: Sequence[int]) -> dict[int, Image]:
    found = _read(db, ids)
    paired = [image for image in found.values() if image.twin_id]
    others = _read(db, [image.twin_id for image in paired if image.twin_id])
    for image in paired:
        other = others.get(image.twin_id or 0)
        if other and other.state == "present" and other.twin_id == image.id:
            found[image.id] = image._replace(twin=Twin(other.id, other.path, other.media_type, other.size))
    return found


def _read(db: Connection, ids: Sequence[int]) -> dict[int, Image]:
    ids = list(map(int, ids))  # they are bound as text, and a caller's 7.0 must read "7"
    return {row[0]: Image._make(row) for row in db.execute(_BY_ID, {"ids": ids}).all()} if ids else {}


def has_twins(db: Connection, collection_id: int) -> bool:
    return db.scalar(_ANY_TWIN, {"collection_id": collection_id}) is not None


def twins_of(db: Connection, ids: Sequence[int]) -> dict[int, int]:
    """The twin of each of these images that has one."""
    pairs = select(images.c.id, images.c.twin_id).where(
        one_of(images.c.id, ids), images.c.twin_id.is_not(None)
    )
    return dict(db.execute(pairs).all())


def without_raw_twins(*where: ColumnElement[bool]) -> ColumnElement[bool]:
    """Leaves out each RAW file whose twin meets these conditions."""
    is_developed = or_(*(images.c.folded_name.endswith(suffix) for suffix in TWIN_SUFFIXES))
    shown = select(images.c.id).where(is_developed, *where).subquery()
    return images.c.twin_id.is_(None) | ~exists().where(shown.c.id == images.c.twin_id).correlate(images)


def by_external_id(db: Connection, collection_id: int, external_id: str) -> Image | None:
    found = page(db, collection_id, with_external_id(external_id), limit=1)
    return found[0] if found else None


def by_hash(db: Connection, collection_id: int, content_hash: bytes) -> list[Image]:
    found = db.execute(_IMAGES.where(contents.c.hash == content_hash, PRESENT).order_by(images.c.id))
    return [Image(*row) for row in found if row.collection_id == collection_id]


def page(
    db: Connection, collection_id: int, *where: ColumnElement[bool], limit: int, offset: int = 0
) -> list[Image]:
    """One page of a collection's images that meet the conditions, by rising id."""
    wanted = select(images.c.id).where(images.c.collection_id == collection_id, *where)
    ids = db.scalars(wanted.order_by(images.c.id).limit(limit).offset(offset)).all()
    return sorted(by_id(db, ids).values())


def pages(database: Database, collection_id: int, *where: ColumnElement[bool]) -> Iterator[list[Image]]:
    """Every such page in turn. No transaction stays open between them."""
    after = 0
    while True:
        with database.read() as db:
            found = page(db, collection_id, *where, images.c.id > after, limit=PAGE)
        if not found:
            return
        yield found
        after = found[-1].id


def count(db: Connection, collection_id: int, *where: ColumnElement[bool]) -> int:
    counted = select(func.count()).select_from(images).where(images.c.collection_id == collection_id, *where)
    return db.scalar(counted) or 0


def ids(db: Connection, collection_id: int, *where: ColumnElement[bool]) -> Ids:
    """The ids of the images that meet the conditions, in no order."""
    return integers(db, select(images.c.id).where(images.c.collection_id == collection_id, *where))


def ids_meeting(db: Connection, collection_id: int, condition: ColumnElement[bool]) -> Ids:
    """As `ids`, but repeats and other collections' images may come too, where that saves reading images."""
    match condition:
        case Unindexed():  # alone, it has no better index to displace
            return ids(db, collection_id, condition.condition)
        case BinaryExpression(operator=operators.in_op, left=left, right=ScalarSelect() as listed) if (
            left is images.c.id
        ):
            return integers(db, listed.element)
        case Exists(element=ScalarSelect(element=Select(whereclause=joining))) if joining is not None:
            return integers(db, select(images.c.id).where(joining))
    return ids(db, collection_id, condition)


def last_id(db: Connection) -> int:
    """The highest id in any collection."""
    return db.scalar(select(func.max(images.c.id))) or 0


def integers(db: Connection, column: SelectBase) -> Ids:
    """Fetch a column of integers as one joined string, which is several times quicker than as rows."""
    text = db.scalar(select(func.aggregate_strings(cast(column.subquery().c[0], Text), " ")))
    return np.fromstring(text or "", np.int64, sep=" ")


def changed_since(revision: int) -> ColumnElement[bool]:
    return images.c.revision > revision


def among(ids: Sequence[int]) -> ColumnElement[bool]:
    return images.c.id.in_(ids)


def with_contents(content_ids: Sequence[int]) -> ColumnElement[bool]:
    return images.c.content_id.in_(content_ids)


def with_external_id(external_id: str) -> ColumnElement[bool]:
    return images.c.external_id == external_id


def in_folder(folder_id: int) -> ColumnElement[bool]:
    return images.c.folder_id == folder_id


def counts(db: Connection, collection_id: int) -> Counts:
    """Count a collection's images by state, label and folder."""
    kind = images.c.missing, images.c.forgotten, images.c.folder_id, LABEL
    counted = select(*kind, func.count()).where(
        images.c.collection_id == collection_id, images.c.content_id.is_not(None), ~images.c.excluded
    )
    found = Counts(Counter(), Counter(), Counter())
    for missing, forgotten, folder_id, label, number in db.execute(counted.group_by(*kind)):
        found.states[_state(missing, forgotten)] += number
        if not (missing or forgotten):
            found.folders[folder_id] += number
            if label is not None:
                found.labels[label] += number
    return found


def add(db: Connection, collection_id: int, **values: Any) -> int:
    return add_many(db, collection_id, [values])[0]


def add_many(db: Connection, collection_id: int, rows: Sequence[dict[str, Any]]) -> list[int]:
    """Add images, and return their ids in order. Every row must name the same columns."""
    if not rows:
        return []
    revision = collections.next_revision(db, collection_id)
    db.execute(insert(images).values(collection_id=collection_id, revision=revision), rows)
    new = images.c.revision == revision
    added: list[int] = np.sort(ids(db, collection_id, new)).tolist()  # there is one writer, so they rise
    facts.combine(db, images.c.collection_id == collection_id, new)
    if "metadata" in rows[0]:
        attributes.replace(db, {image_id: row["metadata"] for image_id, row in zip(added, rows, strict=True)})
    return added


def change(db: Connection, image: Image, **values: Any) -> None:
    change_many(db, image.collection_id, {image.id: values})


def change_many(db: Connection, collection_id: int, changes: Mapping[int, dict[str, Any]]) -> None:
    """Update images by id, with their derived facts and attributes. Each must name the same columns."""
    if not changes:
        return
    revision = collections.next_revision(db, collection_id)
    statement = update(images).where(images.c.id == bindparam("image_id")).values(revision=revision)
    db.execute(statement, [{"image_id": image_id, **values} for image_id, values in changes.items()])
    columns = next(iter(changes.values())).keys()
    if facts.SOURCES & columns:
        facts.combine(db, images.c.collection_id == collection_id, images.c.revision == revision)
    if "metadata" in columns:
        attributes.replace(db, {image_id: values["metadata"] for image_id, values in changes.items()})


def mark_changed(db: Connection, collection_id: int, *where: ColumnElement[bool], **values: Any) -> int:
    """Set `values` on the chosen images and give them a new revision. Returns how many there were."""
    revision = collections.next_revision(db, collection_id)
    return db.execute(update(images).where(*where).values(revision=revision, **values)).rowcount


def destroy(db: Connection, collection_id: int, chosen: ColumnElement[bool]) -> int:
    """Empty the chosen rows, leaving only their ids for other processes to catch up on. Returns how many."""
    for table in attributes_table, imports:
        db.execute(delete(table).where(table.c.image_id.in_(select(images.c.id).where(chosen))))
    emptied = {column.name: None for column in images.c if column.nullable}
    return mark_changed(db, collection_id, chosen, **emptied, missing=False, forgotten=True, excluded=False)
