"""Metadata flattened to (key, value) rows: nested keys join with dots, and a list gives a row an item."""

import hashlib
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from lookalike_indexer.catalog.database import chunks
from lookalike_indexer.catalog.tables import PRESENT, attributes, images

# PostgreSQL limits the size of an index entry.
MAX_KEY = 200
MAX_VALUE = 200

TEXT_MARK = '"'


def replace(db: Connection, by_image: Mapping[int, dict[str, Any] | None]) -> None:
    """Make these images' rows those of their new metadata."""
    for part in chunks(list(by_image)):
        db.execute(delete(attributes).where(attributes.c.image_id.in_(part)))
    rows = {
        (image_id, key, text): {
            "image_id": image_id,
            "key": key,
            "value": text,
            "number": as_number(value),
            "long_text": value if isinstance(value, str) and len(text) > MAX_VALUE else None,
        }
        for image_id, metadata in by_image.items()
        for key, value in flatten(metadata)
        for text in [canonical(value)]
    }
    if rows:
        db.execute(insert(attributes), list(rows.values()))


def is_used(db: Connection, collection_id: int, key: str) -> bool:
    """Whether any present image of the collection has a value for this key."""
    # A subquery for each row, where a join would let the planner walk the whole collection instead.
    owner = select(images.c.collection_id).where(images.c.id == attributes.c.image_id, PRESENT)
    found = select(attributes.c.key).where(attributes.c.key == key, owner.scalar_subquery() == collection_id)
    return db.scalar(found.limit(1)) is not None


def recent_keys(db: Connection, collection_id: int) -> list[str]:
    """The keys of the collection's latest images that have metadata."""
    latest = (
        select(images.c.id)
        .where(images.c.collection_id == collection_id, PRESENT, images.c.metadata.is_not(None))
        .order_by(images.c.id.desc())
        .limit(100)
    )
    return list(db.scalars(select(attributes.c.key).where(attributes.c.image_id.in_(latest)).distinct()))


def flatten(value: Any, key: str | None = None) -> Iterator[tuple[str, Any]]:
    """The (key, value) pairs that filters can test. Nulls, and keys too long to index, are left out."""
    if isinstance(value, dict):
        for name, part in value.items():
            if len(inner := name if key is None else f"{key}.{name}") <= MAX_KEY:
                yield from flatten(part, inner)
    elif isinstance(value, list):
        for part in value:
            yield from flatten(part, key)
    elif value is not None and key is not None:
        yield key, value


def same(one: Any, other: Any) -> bool:
    """Whether two JSON values are the same. Python's `==` takes true for 1."""
    return bool(one == other) and _same_truth_values(one, other)


def _same_truth_values(one: Any, other: Any) -> bool:
    """Whether two equal values have true and false in the same places."""
    if isinstance(one, dict):
        types = list(map(type, one.values()))
        if dict not in types and list not in types and types == [type(other[key]) for key in one]:
            return True  # the usual case, without a call for each value
        return all(_same_truth_values(part, other[key]) for key, part in one.items())
    if isinstance(one, list):
        return all(map(_same_truth_values, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def canonical(value: str | float) -> str:
    """A value as indexed text: equal for 1 and 1.0, and different for 1, "1" and true."""
    if isinstance(value, str):
        text = TEXT_MARK + value
    else:
        text = json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text if len(text) <= MAX_VALUE else text[:MAX_VALUE] + hashlib.sha256(text.encode()).hexdigest()


def as_number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(max(-sys.float_info.max, min(sys.float_info.max, value)))
