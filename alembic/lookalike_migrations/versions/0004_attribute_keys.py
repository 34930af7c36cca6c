"""Give metadata values a primary key, so that a test of one image's value is one look-up."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.drop_index("attributes_by_image")
    op.drop_index("attributes_by_value")
    op.rename_table("attributes", "old_attributes")
    op.create_table(
        "attributes",
        sa.Column("image_id", ID, sa.ForeignKey("images.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("value", TEXT, primary_key=True),
        sa.Column("number", sa.Double()),
        sqlite_with_rowid=False,
    )
    op.execute(
        'INSERT INTO attributes SELECT image_id, "key", value, max(number) FROM old_attributes '
        'GROUP BY image_id, "key", value'
    )
    op.drop_table("old_attributes")
    op.create_index("attributes_by_value", "attributes", ["key", "value", "number"])
