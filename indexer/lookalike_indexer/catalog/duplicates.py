"""What the search for duplicates keeps: verdicts by content, its last results, and users' dismissals."""

import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete, insert, select

from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import images as image_rows
from lookalike_indexer.catalog.database import one_of, upsert
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.catalog.tables import (
    PRESENT,
    contents,
    dismissals,
    duplicate_searches,
    images,
    inspections,
    vectors,
    verdicts,
)
from lookalike_indexer.features.descriptor import Descriptor

KEPT_SEARCHES = 16  # for each collection


class Selection(NamedTuple):
    """The images among which duplicates are sought."""

    collection_id: int
    filter: Filter | None = None
    against_id: int | None = None  # a second collection, taken whole
    with_forgotten: bool = False
    with_uploads: bool = True

    @property
    def condition(self) -> ColumnElement[bool]:
        # "+ 0" keeps SQLite on the index of contents, where a statement names some.
        chosen = images.c.collection_id + 0 == self.collection_id
        if self.filter:
            chosen &= self.filter.condition
        if self.against_id is not None:
            chosen |= images.c.collection_id + 0 == self.against_id
        if not self.with_uploads:
            chosen &= images.c.folder_id.is_not(None)
        on_disk = PRESENT | (image_rows.IN_STATE["forgotten"] & ~images.c.missing)
        return chosen & (on_disk if self.with_forgotten else PRESENT)


def content_ids(db: Connection, selection: Selection) -> Ids:
    """The content of each selected image, in no order and with repeats."""
    owners = images.c.collection_id.in_([selection.collection_id, selection.against_id or 0])
    return image_rows.integers(db, select(images.c.content_id).where(owners, selection.condition))


def images_with(db: Connection, selection: Selection, wanted: Sequence[int]) -> list[Image]:
    ids = db.scalars(
        select(images.c.id).where(one_of(images.c.content_id, wanted), selection.condition)
    ).all()
    return sorted(image_rows.by_id(db, ids).values(), key=lambda image: image.id)


def stored_vectors(db: Connection, descriptor: Descriptor, wanted: Sequence[int]) -> dict[int, bytes]:
    statement = select(vectors.c.content_id, vectors.c.data).where(
        vectors.c.descriptor == descriptor.name, vectors.c.version == descriptor.version
    )
    return {row[0]: row[1] for row in db.execute(statement.where(one_of(vectors.c.content_id, wanted)))}


def read_inspections(db: Connection, version: int, wanted: Sequence[int]) -> list[Any]:
    return _read(db, inspections, "content_id", version, wanted)


def read_verdicts(db: Connection, version: int, first_ids: Sequence[int]) -> list[Any]:
    return _read(db, verdicts, "first_id", version, first_ids)


def store(db: Connection, inspected: Sequence[dict[str, Any]], compared: Sequence[dict[str, Any]]) -> None:
    """Store inspections and verdicts, except those of contents that were deleted meanwhile."""
    named = {row["content_id"] for row in inspected} | {
        row[side] for row in compared for side in ("first_id", "second_id")
    }
    known = set(db.scalars(select(contents.c.id).where(one_of(contents.c.id, list(named)))))
    upsert(db, inspections, [row for row in inspected if row["content_id"] in known])
    upsert(db, verdicts, [row for row in compared if {row["first_id"], row["second_id"]} <= known])


def last_result(db: Connection, collection_id: int, key: str) -> bytes | None:
    searches = duplicate_searches.c
    found: bytes | None = db.scalar(
        select(searches.result).where(searches.collection_id == collection_id, searches.key == key)
    )
    return found


def store_result(db: Connection, collection_id: int, key: str, result: bytes) -> None:
    searches = duplicate_searches.c
    upsert(
        db,
        duplicate_searches,
        [{"collection_id": collection_id, "key": key, "stored": time.time(), "result": result}],
    )
    own = searches.collection_id == collection_id
    newest = select(searches.key).where(own).order_by(searches.stored.desc()).limit(KEPT_SEARCHES)
    db.execute(delete(duplicate_searches).where(own, searches.key.not_in(newest)))


def dismissed(db: Connection, collection_id: int) -> dict[bytes, dict[str, int]]:
    """For each content's hash: the dismissals that name it, and how many of its files each one named."""
    found: dict[bytes, dict[str, int]] = defaultdict(dict)
    for row in db.execute(select(dismissals).where(dismissals.c.collection_id == collection_id)):
        found[row.hash][row.token] = row.files
    return dict(found)


def dismiss(db: Connection, collection_id: int, hashes: Iterable[bytes]) -> None:
    shared = {"collection_id": collection_id, "token": secrets.token_hex(8)}
    rows = [{**shared, "hash": content, "files": files} for content, files in Counter(hashes).items()]
    db.execute(insert(dismissals), rows)


def drop_dismissals(db: Connection, collection_id: int, hashes: Sequence[bytes] | None) -> int:
    """Drop the dismissals that name any of these contents, or all with None. Returns how many."""
    own = dismissals.c.collection_id == collection_id
    tokens = select(dismissals.c.token).where(own)
    if hashes is not None:
        tokens = tokens.where(dismissals.c.hash.in_(hashes))
    dropped = delete(dismissals).where(own, dismissals.c.token.in_(tokens)).returning(dismissals.c.token)
    return len(set(db.scalars(dropped)))


def _read(db: Connection, table: Table, key: str, version: int, wanted: Sequence[int]) -> list[Any]:
    return list(db.execute(select(table).where(table.c.version == version, one_of(table.c[key], wanted))))
