"""Tests that take `database_url` run on SQLite, and again on PostgreSQL where there is one."""

import os
import secrets

import pytest
from sqlalchemy import create_engine, make_url

from tests.needs import need


@pytest.fixture
def postgresql_url():
    """A new, empty database on the server that TEST_POSTGRESQL_URL names."""
    need(os.environ.get("TEST_POSTGRESQL_URL"), "PostgreSQL with pgvector, named by TEST_POSTGRESQL_URL")
    server = make_url(os.environ["TEST_POSTGRESQL_URL"])
    name = f"test_{secrets.token_hex(6)}"
    engine = create_engine(server, isolation_level="AUTOCOMMIT")
    with engine.connect() as db:
        db.exec_driver_sql(f"CREATE DATABASE {name}")
    yield server.set(database=name).render_as_string(hide_password=False)
    with engine.connect() as db:
        db.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return request.getfixturevalue("postgresql_url") if request.param == "postgresql" else None
