"""`library.keys`: named keys for apps, and the sessions and signed addresses that stand for a key."""

import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from lookalike_indexer.catalog import access
from lookalike_indexer.catalog.access import Key, Session
from lookalike_indexer.catalog.database import Database
from lookalike_types.errors import Conflict, Forbidden, NotFound
from lookalike_types.options import NewKey, Role
from lookalike_types.replies import KeyInfo
from lookalike_types.validation import checked

KEY_PREFIX = "lk_"
SESSION_SECONDS = 30 * 24 * 3600
SIGNED_QUERY = re.compile(r"signature=(?P<key>[0-9]{1,15})\.(?P<expires>[0-9]{1,12})\.(?P<code>[0-9a-f]{32})")


class Keys:
    """Adds, finds and removes keys. Every server on the index sees a change here with its next request."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, *, role: Role, collection: str | None = None) -> str:
        """Make a key and return it. Only its hash is kept, so it cannot be shown again."""
        new = checked(NewKey, {"name": name, "role": role, "collection": collection})
        key = KEY_PREFIX + secrets.token_urlsafe(32)
        with self._database.write() as db:
            if access.find_keys(db, name=name):
                raise Conflict(f"There is already a key {name!r}. Choose another name, or remove it first.")
            access.add_key(db, **new, hash=hash_of(key.encode()), signing_secret=secrets.token_bytes(32))
        return key

    def remove(self, name: str) -> None:
        """Remove a key, with its sessions and its signed addresses."""
        with self._database.write() as db:
            if not access.remove_key(db, name):
                raise NotFound(f"There is no key {name!r}. `lookalike keys list` shows their names.")

    def find(self, key: bytes) -> Key | None:
        return self._first(hash=hash_of(key))

    def begin_session(self, key: Key) -> str:
        """Return a new cookie that stands for the key."""
        cookie = secrets.token_urlsafe(32)
        session = Session(
            hash_of(cookie.encode()), _proof(key, cookie), key.id, time.time() + SESSION_SECONDS
        )
        with self._database.write() as db:
            access.add_session(db, session)
        return cookie

    def find_session(self, cookie: str, settings_keys: Sequence[Key]) -> Key | None:
        """Return the key that a cookie stands for: a named one, or one of this server's `settings_keys`."""
        with self._database.read() as db:
            if not (session := access.find_session(db, hash_of(cookie.encode()))):
                return None
            keys = settings_keys if session.key_id is None else access.find_keys(db, id=session.key_id)
        return next(
            (key for key in keys if hmac.compare_digest(_proof(key, cookie), session.key_proof)), None
        )

    def end_sessions(self, cookies: Sequence[str]) -> None:
        with self._database.write() as db:
            access.remove_sessions(db, [hash_of(cookie.encode()) for cookie in cookies])

    def signer_of(self, path: str, query: str) -> Key:
        """Check an address made by `signed`. Return the key that it was made for."""
        parts = SIGNED_QUERY.fullmatch(query)
        if parts and (key := self._first(id=int(parts["key"]))):
            expires = int(parts["expires"])
            if expires > time.time() and hmac.compare_digest(parts["code"], _signature(key, path, expires)):
                return key
        raise Forbidden("This address has expired, or has been altered. Search again for a new one.")

    def list(self) -> list[KeyInfo]:
        with self._database.read() as db:
            return [
                KeyInfo(
                    name=key.name,
                    role=key.role,
                    collection=key.collection,
                    created_at=datetime.fromtimestamp(key.created, UTC).isoformat(timespec="seconds"),
                )
                for key in access.find_keys(db)
            ]

    def _first(self, **values: object) -> Key | None:
        with self._database.read() as db:
            return next(iter(access.find_keys(db, **values)), None)


def settings_key(key: str, role: Role) -> Key:
    """Describe a key that comes from the settings, and so has no row in the database."""
    return Key(None, "", role, None, 0, hash_of(key.encode()), b"")


def hash_of(secret: bytes) -> bytes:
    """Hash a key or a cookie. A quick hash is enough, since the stored ones are 256 random bits."""
    return hashlib.sha256(secret).digest()


def signed(path: str, key: Key, seconds: int) -> str:
    """Return an address that needs no key for at least `seconds`, and at most a quarter longer."""
    step = max(1, seconds // 4)  # the address stays the same for a while, so that browsers can cache it
    expires = (int(time.time() + seconds) // step + 1) * step
    return f"{path}?signature={key.id}.{expires}.{_signature(key, path, expires)}"


def _signature(key: Key, path: str, expires: int) -> str:
    return hmac.digest(key.signing_secret, f"{expires} {path}".encode(), "sha256")[:16].hex()


def _proof(key: Key, cookie: str) -> bytes:
    """Sign a cookie with its key, so that changing the key ends the session."""
    return hmac.digest(key.hash, cookie.encode(), "sha256")
