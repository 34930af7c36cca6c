"""Keep a long metadata text whole beside its indexed start, so that `contains` sees all of it."""

import hashlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
MAX_VALUE = 200

attributes = sa.table("attributes", sa.column("image_id"), sa.column("value"), sa.column("long_text"))
images = sa.table("images", sa.column("id"), sa.column("metadata", sa.JSON))


def upgrade() -> None:
    op.add_column("attributes", sa.Column("long_text", TEXT))
    db = op.get_bind()
    was_cut = (
        sa.select(attributes.c.image_id).where(sa.func.length(attributes.c.value) > MAX_VALUE).distinct()
    )
    for image_id in db.scalars(was_cut).all():
        for text in _long_texts(db.scalar(sa.select(images.c.metadata).where(images.c.id == image_id))):
            value = f'"{text}'[:MAX_VALUE] + hashlib.sha256(f'"{text}'.encode()).hexdigest()
            row = attributes.update().where(attributes.c.image_id == image_id, attributes.c.value == value)
            db.execute(row.values(long_text=text))


def _long_texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _long_texts(part)
    elif isinstance(value, str) and len(value) >= MAX_VALUE:
        yield value
