"""What is known of a file's bytes, and the bytes themselves for uploads."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, insert, select, update

from lookalike_indexer.catalog import facts
from lookalike_indexer.catalog.database import chunks
from lookalike_indexer.catalog.tables import blobs, contents, images, vectors
from lookalike_indexer.content import Content
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_indexer.imaging import DECODING_VERSION, Facts

_VERSIONS = (
    select(vectors.c.descriptor, vectors.c.version)
    .join_from(contents, vectors)
    .where(contents.c.hash == bindparam("hash"))
)


def ids_by_hash(db: Connection, hashes: Sequence[bytes]) -> dict[bytes, int]:
    statement = select(contents.c.hash, contents.c.id)
    return {
        row[0]: row[1]
        for part in chunks(hashes)
        for row in db.execute(statement.where(contents.c.hash.in_(part)))
    }


def known_sizes(db: Connection, sizes: Sequence[int]) -> set[int]:
    return set(db.scalars(select(contents.c.size).distinct().where(contents.c.size.in_(sizes))))


def store(db: Connection, found: Sequence[Content]) -> dict[bytes, int]:
    """Add the contents that are new. Returns every one's id by its hash."""
    ids = ids_by_hash(db, [content.hash for content in found])
    if new := {content.hash: _columns(content) for content in found if content.hash not in ids}:
        db.execute(insert(contents), list(new.values()))
        ids |= ids_by_hash(db, list(new))
    return ids


def older_versions(db: Connection) -> list[int]:
    """The earlier decoding versions at which some contents were last read."""
    older = contents.c.decoding_version < DECODING_VERSION
    return list(db.scalars(select(contents.c.decoding_version).distinct().where(older)))


def read_at(version: int) -> ColumnElement[bool]:
    """Images whose content was last read at this decoding version."""
    return (
        exists()
        .where(contents.c.id == images.c.content_id, contents.c.decoding_version == version)
        .correlate(images)
    )


def renew(db: Connection, content_id: int, found: Content | Facts) -> None:
    """Record that a content has been read at today's version. A whole `Content` also deletes its vectors."""
    values: dict[str, Any] = {"decoding_version": DECODING_VERSION}
    if isinstance(found, Content):
        values |= _columns(found)
        db.execute(delete(vectors).where(vectors.c.content_id == content_id))
    else:
        values |= {"facts": facts.to_json(found), "taken_at": found.taken_at}
    db.execute(update(contents).where(contents.c.id == content_id), values)


def descriptor_versions(db: Connection, content_hash: bytes) -> dict[str, int]:
    """The version of each vector that is stored for these bytes."""
    return dict(db.execute(_VERSIONS, {"hash": content_hash}).all())


def ids_and_sizes(db: Connection, hashes: Sequence[bytes]) -> dict[bytes, tuple[int, int]]:
    found = db.execute(
        select(contents.c.hash, contents.c.id, contents.c.size).where(contents.c.hash.in_(hashes))
    )
    return {row[0]: (row[1], row[2]) for row in found}


def vectors_and_dates(
    db: Connection, content_ids: Sequence[int], descriptor: Descriptor
) -> dict[int, tuple[bytes, datetime | None]]:
    """The stored vector and the time of taking of those of these contents that have the vector."""
    statement = select(contents.c.id, vectors.c.data, contents.c.taken_at).join_from(contents, vectors)
    current = vectors.c.descriptor == descriptor.name, vectors.c.version == descriptor.version
    return {
        row[0]: (row[1], row[2])
        for row in db.execute(statement.where(contents.c.id.in_(content_ids), *current))
    }


def store_blobs(db: Connection, by_content: Mapping[int, bytes]) -> None:
    """Keep these files' bytes, unless they are there already."""
    stored = set(db.scalars(select(blobs.c.content_id).where(blobs.c.content_id.in_(by_content))))
    if new := [{"content_id": key, "data": data} for key, data in by_content.items() if key not in stored]:
        db.execute(insert(blobs), new)


def blob(db: Connection, content_id: int) -> bytes | None:
    data: bytes | None = db.scalar(select(blobs.c.data).where(blobs.c.content_id == content_id))
    return data


def drop_unused(db: Connection, content_ids: Sequence[int] | None = None) -> list[bytes]:
    """Destroy the uploaded bytes and the contents that no image has. Returns those contents' hashes."""
    uploaded = exists().where(images.c.content_id == blobs.c.content_id, images.c.folder_id.is_(None))
    spare_blobs = delete(blobs).where(~uploaded)
    spare_contents = delete(contents).where(~exists().where(images.c.content_id == contents.c.id))
    if content_ids is not None:
        spare_blobs = spare_blobs.where(blobs.c.content_id.in_(content_ids))
        spare_contents = spare_contents.where(contents.c.id.in_(content_ids))
    db.execute(spare_blobs)
    return list(db.scalars(spare_contents.returning(contents.c.hash)))


def _columns(content: Content) -> dict[str, Any]:
    stored = {"facts": facts.to_json(content.facts), "taken_at": content.facts.taken_at}
    return content._asdict() | stored | {"decoding_version": DECODING_VERSION}
