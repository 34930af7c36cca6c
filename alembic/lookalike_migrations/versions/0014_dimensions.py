"""Each image's dimensions in its own row, indexed for filters, and a wider index of dates."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("images", sa.Column("width", sa.Integer()))
    op.add_column("images", sa.Column("height", sa.Integer()))
    op.add_column("images", sa.Column("megapixels", sa.Double()))
    op.add_column("images", sa.Column("orientation", TEXT))
    op.drop_index("images_by_taken_at", "images")
    op.execute(
        "UPDATE images SET width = c.width, height = c.height, "
        "megapixels = CAST(c.width AS DOUBLE PRECISION) * c.height / 1e6, "
        "orientation = CASE WHEN c.width > c.height THEN 'landscape' "
        "WHEN c.width < c.height THEN 'portrait' ELSE 'square' END "
        "FROM contents AS c WHERE c.id = images.content_id"
    )
    for name in ("width", "height", "megapixels", "orientation"):
        _create_index(name)
    _create_index("taken_at", "missing", "forgotten", "twin_id")


def _create_index(column: str, *included: str) -> None:
    is_set = sa.text(f"{column} IS NOT NULL")
    columns = ["collection_id", column, *included]
    op.create_index(f"images_by_{column}", "images", columns, sqlite_where=is_set, postgresql_where=is_set)
