"""Named keys and browser sessions. Only the hashes of keys and cookies are stored."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select

from lookalike_indexer.catalog.tables import api_keys, sessions
from lookalike_types.options import Role


class Key(NamedTuple):
    id: int | None  # None for a key from the settings
    name: str
    role: Role
    collection: str | None
    created: float
    hash: bytes
    signing_secret: bytes


class Session(NamedTuple):
    hash: bytes
    key_proof: bytes
    key_id: int | None
    expires: float


def find_keys(db: Connection, **values: Any) -> list[Key]:
    """List the keys whose columns have these values, by name."""
    return [Key(*row) for row in db.execute(select(api_keys).filter_by(**values).order_by(api_keys.c.name))]


def add_key(db: Connection, **values: Any) -> None:
    db.execute(insert(api_keys).values(created=time.time(), **values))


def remove_key(db: Connection, name: str) -> bool:
    """Remove a key with its sessions. Return whether there was one."""
    return db.execute(delete(api_keys).where(api_keys.c.name == name)).rowcount > 0


def find_session(db: Connection, cookie_hash: bytes) -> Session | None:
    statement = select(sessions).where(sessions.c.hash == cookie_hash, sessions.c.expires > time.time())
    return next((Session(*row) for row in db.execute(statement)), None)


def add_session(db: Connection, session: Session) -> None:
    db.execute(delete(sessions).where(sessions.c.expires <= time.time()))
    db.execute(insert(sessions).values(session._asdict()))


def remove_sessions(db: Connection, cookie_hashes: Sequence[bytes]) -> None:
    db.execute(delete(sessions).where(sessions.c.hash.in_(cookie_hashes)))
