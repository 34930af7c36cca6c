"""An image can have several vectors of one descriptor: `texture`'s two become one record."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

OLD = "('texture-detail', 'texture-overview')"


def upgrade() -> None:
    is_postgresql = op.get_bind().dialect.name == "postgresql"
    op.execute(
        sa.text(
            f"""
            INSERT INTO vectors (content_id, descriptor, version, data)
            SELECT detail.content_id, 'texture', detail.version,
                CAST(detail.data || overview.data AS {"bytea" if is_postgresql else "BLOB"})
            FROM vectors AS detail JOIN vectors AS overview USING (content_id, version)
            WHERE detail.descriptor = 'texture-detail' AND overview.descriptor = 'texture-overview'
            """
        )
    )
    op.execute(f"DELETE FROM vectors WHERE descriptor IN {OLD}")
    op.execute("DELETE FROM fits WHERE name LIKE 'cells_texture-%'")
    if is_postgresql:
        op.execute(f"DELETE FROM spaces WHERE descriptor IN {OLD}")
        op.execute("ALTER TABLE spaces DROP images, DROP written")
        op.execute(
            "ALTER TABLE embeddings ADD part smallint NOT NULL DEFAULT 0, "
            "DROP CONSTRAINT embeddings_pkey, ADD PRIMARY KEY (space_id, image_id, part)"
        )
