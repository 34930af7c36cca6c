"""Indexes for the filters on labels, dates and ratings."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_index(
        "images_by_label", "images", [sa.text("coalesce(user_label, folder_label)"), "collection_id"]
    )
    for column in ("taken_at", "rating"):
        is_set = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            f"images_by_{column}",
            "images",
            ["collection_id", column],
            sqlite_where=is_set,
            postgresql_where=is_set,
        )
