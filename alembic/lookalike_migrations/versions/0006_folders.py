"""Excluded images, the directories that a walk saw, and exclusions that outlive their folder."""

import sqlalchemy as sa
from alembic import op

from lookalike_indexer.paths import with_slashes
from lookalike_indexer.sync.exclusions import Exclusions, as_stored

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("images", sa.Column("excluded", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("folders", sa.Column("last_image_id", sa.BigInteger(), nullable=False, server_default="0"))
    op.execute("UPDATE folders SET last_image_id = (SELECT coalesce(max(id), 0) FROM images)")
    op.create_table(
        "directories",
        sa.Column("folder_id", ID, sa.ForeignKey("folders.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("path", sa.LargeBinary(), primary_key=True),
        sa.Column("identity", TEXT, nullable=False),
        sa.Column("is_mount", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "former_exclusions",
        sa.Column("path", sa.LargeBinary(), primary_key=True),
        sa.Column("excludes", sa.JSON(), nullable=False),
    )
    _mark_excluded_images(op.get_bind())


def _mark_excluded_images(db: sa.Connection) -> None:
    folders = sa.table("folders", sa.column("id"), sa.column("path"), sa.column("excludes", sa.JSON()))
    missing = sa.text("SELECT id, path FROM images WHERE folder_id = :folder AND missing")
    for folder_id, root, stored in db.execute(sa.select(folders)).all():
        # On Windows, a path with backslashes was stored as it was typed, and matched nothing.
        patterns = [typed if with_slashes(typed) == typed else as_stored(typed, root) for typed in stored]
        db.execute(sa.update(folders).where(folders.c.id == folder_id).values(excludes=patterns))
        allows = Exclusions(root, patterns).allows
        rows = db.execute(missing, {"folder": folder_id})
        if excluded := [{"id": image_id} for image_id, path in rows if not allows(path)]:
            db.execute(sa.text("UPDATE images SET excluded = true WHERE id = :id"), excluded)
