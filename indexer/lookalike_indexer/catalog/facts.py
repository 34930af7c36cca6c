"""Each image's date, keywords, rating, camera and dimensions, and the folded text by which it is found.

A content holds the facts inside its bytes, and an image those of its sidecars. Their combination is kept
in plain columns of the image, so that a filter reads one table and no file is opened to combine them anew.
"""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from lookalike_indexer.catalog.tables import contents, images
from lookalike_indexer.imaging.facts import DateSource, Facts
from lookalike_indexer.paths import as_text, fold

# The columns of an image from which its facts and folded text are derived.
SOURCES = frozenset({"content_id", "path", "sidecar_facts"})
KEYWORD_BREAK = "\n"  # around each of the folded keywords

_NO_FACTS = Facts()
_READ = select(
    *images.c["id", "path", "sidecar_facts"], *contents.c["facts", "taken_at", "width", "height"]
).join_from(images, contents)
_WRITE = update(images).where(images.c.id == bindparam("image_id"))


def to_json(facts: Facts) -> dict[str, Any] | None:
    if facts == _NO_FACTS:
        return None
    return asdict(facts) | {"taken_at": facts.taken_at and facts.taken_at.isoformat()}


def combine(db: Connection, *where: ColumnElement[bool]) -> None:
    """Recompute the facts and folded text of these images, after a change to any of their `SOURCES`."""
    rows = []
    for image_id, path, beside, inside, taken_at, width, height in db.execute(_READ.where(*where)).all():
        # A content that has not been read since facts came to be stored has only its date.
        facts = (
            _from_json(inside)
            if inside
            else Facts(taken_at, DateSource.TAKEN if taken_at else DateSource.NONE)
        )
        if beside:
            facts = facts.updated_by(_from_json(beside))
        folded_path = "/" + fold(as_text(path or b""))
        folded_keywords = KEYWORD_BREAK.join(["", *map(fold, facts.keywords), ""])
        rows.append(
            {
                "image_id": image_id,
                "taken_at": facts.taken_at,
                "keywords": list(facts.keywords) or None,
                "rating": facts.rating,
                "camera": facts.camera,
                "width": width,
                "height": height,
                "megapixels": width * height / 1e6,
                "orientation": "landscape" if width > height else "portrait" if width < height else "square",
                "folded_name": folded_path.rpartition("/")[2],
                "folded_path": folded_path,
                "folded_keywords": folded_keywords if facts.keywords else None,
                "folded_camera": facts.camera and fold(facts.camera),
            }
        )
    if rows:
        db.execute(_WRITE, rows)


def _from_json(stored: dict[str, Any]) -> Facts:
    taken_at = stored["taken_at"] and datetime.fromisoformat(stored["taken_at"])
    return Facts(
        taken_at, stored["date_source"], tuple(stored["keywords"]), stored["rating"], stored["camera"]
    )
