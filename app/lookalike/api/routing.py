"""A route's access and size rule, and `run`, by which it calls the library on a thread pool."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, Path, Request
from fastapi.routing import RouteContext, iter_route_contexts
from pydantic import BaseModel
from starlette.types import Scope

from lookalike.api.problems import public_detail
from lookalike.library import Library
from lookalike.library.keys import signed
from lookalike_indexer.catalog.access import Key
from lookalike_types.options import Role
from lookalike_types.replies import ImageInfo, SearchFailure

Endpoint = TypeVar("Endpoint")
Reply = TypeVar("Reply")

IdInPath = Annotated[int, Path(ge=0, lt=2**53, examples=[1])]


@dataclass(frozen=True)
class Rule:
    """Who may call a route, and how large its body may be. Put it under the route's own decorator.

    The middleware enforces it before the body is read. A route without one needs a `write` key for
    the whole index, and takes no upload.
    """

    role: Role | None
    """The least role that may call it, of `search`, `read` and `write`. None needs no key."""
    uploads: int = 0
    """The body may carry this many times the upload limit, as files or as `image_base64`."""
    whole_index: bool = False
    """It reaches past any one collection, so a key for one collection may not call it."""
    signed: bool = False
    """A signed address stands in for a key."""

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        endpoint.rule = self  # type: ignore[attr-defined]
        return endpoint


STRICTEST = Rule("write", whole_index=True)


def rule_of(route: RouteContext) -> Rule:
    return getattr(route.endpoint or route.app, "rule", STRICTEST)


class RuleTable:
    """Finds the rule of the route that a request will reach."""

    def __init__(self, app: FastAPI) -> None:
        self._routes = [
            (route.methods, route.path_regex, rule_of(route)) for route in iter_route_contexts(app.routes)
        ]

    def find(self, scope: Scope) -> Rule:
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        for methods, pattern, rule in self._routes:
            if (methods is None or method in methods) and pattern.match(path):
                return rule
        return Rule("search")  # any caller with a key may learn that there is no such route


async def run(request: Request, call: Callable[[Library], Reply], *, slow: bool = False) -> Reply:
    """Call the library off the event loop. A `slow` call is one that reads files or a whole collection.

    What a `search` key may not see is taken out of the reply.
    """
    state, key = request.app.state, request.user
    reply: Reply = await state.pools.run(partial(call, state.library), slow=slow)
    if key and key.role == "search":
        reply = _redacted(reply, key, state.library.settings.signed_url_seconds)
    return reply


def _redacted(value: Any, key: Key, seconds: int) -> Any:
    """Copy a reply, with each image's private fields emptied and its thumbnail's address signed."""
    if isinstance(value, ImageInfo):
        paths = {"path": "", "folder": None, "twin": None, "file_url": ""}
        facts: dict[str, Any] = {"keywords": [], "camera": None, "taken_at": None, "rating": None}
        thumbnail_url = signed(value.thumbnail_url, key, seconds)
        return value.model_copy(update={**paths, **facts, "thumbnail_url": thumbnail_url})
    if isinstance(value, SearchFailure):
        return value.model_copy(update={"detail": public_detail(value.code, value.detail)})
    if isinstance(value, BaseModel):
        return value.model_copy(update=_redacted(dict(value), key, seconds))
    if isinstance(value, dict):
        return {name: _redacted(part, key, seconds) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(part, key, seconds) for part in value]
    return value
