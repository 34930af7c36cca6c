"""What a route is written with: its access and size rule, and the threads on which it calls the library."""

import asyncio
import contextvars
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import FastAPI, Path, Request
from fastapi.routing import iter_route_contexts
from starlette.types import Scope

from lookalike.library import Library
from lookalike_indexer.catalog.access import Role

Endpoint = TypeVar("Endpoint")
Reply = TypeVar("Reply")

IdInPath = Annotated[int, Path(ge=0, lt=2**53, examples=[1])]


@dataclass(frozen=True)
class Rule:
    """Who may call a route, and how large its body may be. Put it under the route's own decorator.

    The middleware enforces it before the body is read. A route without one gets the strictest, `Rule()`.
    """

    role: Role | None = "write"
    """The least role that may call it, of `search`, `read` and `write`. None needs no key."""
    uploads: int = 0
    """The body may carry this many times the upload limit, as files or as `image_base64`."""

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        endpoint.rule = self  # type: ignore[attr-defined]
        return endpoint


class RuleTable:
    """Finds the rule of the route that a request will reach."""

    def __init__(self, app: FastAPI) -> None:
        self._routes = [
            (route.methods, route.path_regex, getattr(route.endpoint or route.app, "rule", Rule()))
            for route in iter_route_contexts(app.routes)
        ]

    def find(self, scope: Scope) -> Rule:
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        for methods, pattern, rule in self._routes:
            if (methods is None or method in methods) and pattern.match(path):
                return rule
        return Rule("search")  # any caller with a key may learn that there is no such route


async def run(request: Request, call: Callable[[Library], Reply], *, slow: bool = False) -> Reply:
    """Call the library off the event loop, in a bounded pool.

    A `slow` call reads files or a whole collection. Those have their own pool, so that searches never
    wait for them.
    """
    state = request.app.state
    pool = state.slow_pool if slow else state.pool
    context = contextvars.copy_context()
    return await asyncio.get_running_loop().run_in_executor(pool, context.run, call, state.library)
