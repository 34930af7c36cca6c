"""Let a job have no collection, so that a dry run need not make one."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    db = op.get_bind()
    # SQLite rebuilds the table, which would forget the ids of jobs that have been deleted.
    is_sqlite = db.dialect.name == "sqlite"
    last_id = is_sqlite and db.scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'jobs'"))
    with op.batch_alter_table("jobs", table_kwargs={"sqlite_autoincrement": True}) as jobs:
        jobs.alter_column("collection_id", nullable=True)
    if last_id:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'jobs'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('jobs', {last_id:d})")
