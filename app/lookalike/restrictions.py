"""Enforce the restrictions of the key behind a request.

The server sets the key for the length of a request, and the library checks it wherever it looks up a
collection, an image, a folder or a filter. So a new call keeps to a key's collection without code of its
own. With no key set, nothing is restricted.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lookalike_indexer.catalog.access import Key
from lookalike_types.errors import Forbidden

# The filter fields that a `search` key cannot see in replies: where a file is, and what it records.
PRIVATE_FIELDS = ("folder", "path", "name", "keywords", "camera", "taken_at", "rating")

_key: ContextVar[Key | None] = ContextVar("key", default=None)


@contextmanager
def acting_as(key: Key | None) -> Iterator[None]:
    token = _key.set(key)
    try:
        yield
    finally:
        _key.reset(token)


def only_collection() -> str | None:
    """The one collection that the key is for, or None if it is for all."""
    key = _key.get()
    return key.collection if key else None


def is_search_only() -> bool:
    """Whether the key's role is `search`, which may learn no path and none of `PRIVATE_FIELDS`."""
    key = _key.get()
    return key is not None and key.role == "search"


def may_see(collection: str, named: str | None = None) -> bool:
    """Whether this is the key's collection, if it has one, and the one that the caller `named`, if any."""
    return {only_collection(), named} <= {None, collection}


def check_collection(name: str) -> None:
    if not may_see(name):
        raise Forbidden(f"This key is only for the collection {only_collection()!r}. Name that one, or none.")


def check_filter(spec: object) -> None:
    """Refuse a `search` key's conditions on private fields, from which it could spell their values out."""
    if is_search_only() and _tests_private_field(spec):
        raise Forbidden(
            f"A `search` key cannot filter by {', '.join(PRIVATE_FIELDS)}. Use labels or metadata."
        )


def _tests_private_field(spec: object) -> bool:
    if isinstance(spec, dict):
        return any(name in PRIVATE_FIELDS or _tests_private_field(tests) for name, tests in spec.items())
    return isinstance(spec, list) and any(map(_tests_private_field, spec))
