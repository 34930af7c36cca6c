"""Verdicts on duplicates, users' dismissals, and the journal of `dedupe`."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def owner(name: str, table: str) -> sa.Column[int]:
    return sa.Column(name, ID, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "inspections",
        owner("content_id", "contents"),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("encoding", sa.JSON()),
        sa.Column("sketch", sa.LargeBinary()),
    )
    op.create_table(
        "verdicts",
        owner("first_id", "contents"),
        owner("second_id", "contents"),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("error", sa.Double()),
        sa.Column("better", sa.Integer(), nullable=False),
        sa.Column("reason", TEXT),
    )
    op.create_index("verdicts_by_second", "verdicts", ["second_id"])
    op.create_table(
        "duplicate_searches",
        owner("collection_id", "collections"),
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("stored", sa.Double(), nullable=False),
        sa.Column("result", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "dismissals",
        owner("collection_id", "collections"),
        sa.Column("token", TEXT, primary_key=True),
        sa.Column("hash", sa.LargeBinary(), primary_key=True),
        sa.Column("files", sa.Integer(), nullable=False),
    )
    op.create_table(
        "moves",
        sa.Column("id", ID, primary_key=True),
        sa.Column("collection_id", ID, nullable=False),
        sa.Column("image_id", ID, nullable=False),
        sa.Column("source", sa.LargeBinary(), nullable=False),
        sa.Column("held", sa.LargeBinary(), nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("mtime_ns", sa.BigInteger(), nullable=False),
        sa.Column("mode", sa.Integer(), nullable=False),
        sa.Column("image", sa.JSON()),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sqlite_autoincrement=True,
    )
