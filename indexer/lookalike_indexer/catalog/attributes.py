"""Metadata flattened to (key, value) rows: nested keys join with dots, and a list gives a row an item."""

import hashlib
import json
import sys
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, delete, insert

from lookalike_indexer.catalog.tables import attributes

# PostgreSQL limits the size of an index entry.
MAX_KEY = 200
MAX_VALUE = 200

TEXT_MARK = '"'


def replace(db: Connection, image_id: int, metadata: dict[str, Any]) -> None:
    db.execute(delete(attributes).where(attributes.c.image_id == image_id))
    rows = [
        {"image_id": image_id, "key": key, "value": canonical(value), "number": as_number(value)}
        for name, part in metadata.items()
        for key, value in flatten(name, part)
        if len(key) <= MAX_KEY
    ]
    if rows:
        db.execute(insert(attributes), rows)


def flatten(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from flatten(f"{key}.{name}", part)
    elif isinstance(value, list):
        for part in value:
            yield from flatten(key, part)
    elif value is not None:
        yield key, value


def canonical(value: str | float) -> str:
    """Equal for equal values (1 and 1.0), different for different types (1, "1" and true)."""
    if isinstance(value, str):
        text = TEXT_MARK + value
    else:
        text = json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text if len(text) <= MAX_VALUE else text[:MAX_VALUE] + hashlib.sha256(text.encode()).hexdigest()


def as_number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(max(-sys.float_info.max, min(sys.float_info.max, value)))
