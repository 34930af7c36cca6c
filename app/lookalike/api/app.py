"""Build the FastAPI application: its routes, middleware and thread pools."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import iter_route_contexts
from fastapi_offline import FastAPIOffline

from lookalike.api import openapi, problems
from lookalike.api.access import Access, AccessMiddleware
from lookalike.api.forms import refuse_repeats
from lookalike.api.limits import LimitsMiddleware, options_bytes
from lookalike.api.monitoring import Metrics, MonitoringMiddleware
from lookalike.api.pools import Pools
from lookalike.api.routes import collections, duplicates, images, jobs, lists, operations, search, session
from lookalike.api.routing import Rule, RuleTable
from lookalike.library import Library
from lookalike_types.replies import API_PREFIX

# The server waits this long for its kernels and index before it answers; they go on loading after.
WARM_SECONDS = 3.0


def create_app(library: Library, key: str | None, *, watch: bool = False, background: bool = True) -> FastAPI:
    """Build the application, which closes the library when it stops.

    With no key, only requests addressed to loopback are answered. Without `background`, it leaves the
    jobs and the watching to another process.
    """
    settings = library.settings
    access, metrics = Access(library, key), Metrics(library)
    pools = Pools(settings.threads)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await asyncio.to_thread(library.warm_up, WARM_SECONDS)
        if background:
            library.start(watch=watch)
        library.on_search(metrics.record_search)
        yield
        pools.close()
        await asyncio.to_thread(library.close)

    app = FastAPIOffline(
        title="Lookalike",
        summary="Reverse image search for your own pictures.",
        version=version("lookalike"),
        redoc_url=None,
        lifespan=lifespan,
        responses=problems.documented_responses(),
        generate_unique_id_function=lambda route: route.name,
        form_limits={"max_files": 2, "max_fields": 50, "max_part_size": 4 * options_bytes(settings)},
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for route in iter_route_contexts(app.routes):  # so far only FastAPI's own: /docs and /openapi.json
        Rule("search")(route.endpoint or route.app)
    app.state.library, app.state.access, app.state.metrics = library, access, metrics
    app.state.pools = pools
    for routes in (search, duplicates, images, collections, jobs, lists, session):
        app.include_router(routes.router, prefix=API_PREFIX, dependencies=[Depends(refuse_repeats)])
    app.include_router(operations.router)
    for suffix, media_type in operations.MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static", operations.PageFiles(directory=operations.WEB), name="static")
    problems.install(app)
    openapi.install(app)

    # The last one added sees a request first.
    app.add_middleware(LimitsMiddleware, settings=settings)
    app.add_middleware(AccessMiddleware, access=access, rules=RuleTable(app))
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "Location"],
        )
    app.add_middleware(MonitoringMiddleware, metrics=metrics)
    return app
