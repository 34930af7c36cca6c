"""Dates, keywords, ratings and cameras, folded names, sidecars, RAW twins and the decoding version."""

import sqlalchemy as sa
from alembic import op

from lookalike_indexer.paths import as_text, fold

revision = "0007"
down_revision = "0006"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
BATCH = 10_000


def upgrade() -> None:
    op.add_column("contents", sa.Column("facts", sa.JSON()))
    op.add_column("contents", sa.Column("decoding_version", sa.Integer(), nullable=False, server_default="1"))
    op.create_index("contents_by_version", "contents", ["decoding_version"])
    op.add_column("folders", sa.Column("paired_at", sa.BigInteger(), nullable=False, server_default="0"))
    for name, kind in (
        ("sidecars", sa.LargeBinary()),
        ("twin_id", ID),
        ("folded_name", TEXT),
        ("folded_path", TEXT),
        ("folded_keywords", TEXT),
        ("folded_camera", TEXT),
        ("taken_at", sa.DateTime()),
        ("rating", sa.Integer()),
        ("camera", TEXT),
        ("keywords", sa.JSON()),
        ("sidecar_facts", sa.JSON()),
    ):
        op.add_column("images", sa.Column(name, kind))
    paired = sa.text("twin_id IS NOT NULL")
    op.create_index(
        "images_with_twins", "images", ["collection_id"], sqlite_where=paired, postgresql_where=paired
    )
    op.execute("UPDATE failures SET lasting = false")  # today's decoders read more kinds of file
    op.drop_index("images_by_path", "images")
    _fill_images(op.get_bind())
    walked = ["folder_id", "path", "size", "mtime_ns", "sidecars", "missing", "forgotten"]
    op.create_index("images_by_path", "images", walked)


def _fill_images(db: sa.Connection) -> None:
    read = sa.text(
        "SELECT id, path FROM images WHERE id > :after AND path IS NOT NULL ORDER BY id LIMIT :batch"
    )
    write = sa.text(
        "UPDATE images SET folded_name = :name, folded_path = :path, "
        "taken_at = (SELECT taken_at FROM contents WHERE contents.id = images.content_id) WHERE id = :id"
    )
    after = 0
    while rows := db.execute(read, {"after": after, "batch": BATCH}).all():
        folded = [(image_id, "/" + fold(as_text(path))) for image_id, path in rows]
        db.execute(
            write, [{"id": image, "name": path.rpartition("/")[2], "path": path} for image, path in folded]
        )
        after = rows[-1][0]
