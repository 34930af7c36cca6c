"""Run by Alembic, inside the transaction that `catalog.database` has begun."""

from alembic import context

connection = context.config.attributes["connection"]
context.configure(
    connection=connection,
    transactional_ddl=True,
    version_table=context.config.attributes["version_table"],
    version_table_schema=connection.dialect.default_schema_name,
)
with context.begin_transaction():
    context.run_migrations()
