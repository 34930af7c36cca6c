"""An index for the filters on file names."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    is_set = sa.text("folded_name IS NOT NULL")
    columns = ["collection_id", "folded_name"]
    op.create_index("images_by_folded_name", "images", columns, sqlite_where=is_set, postgresql_where=is_set)
