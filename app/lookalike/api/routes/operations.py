"""The routes outside the API: the page, health and metrics."""

import asyncio
from pathlib import Path
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from lookalike.api.routing import Rule

router = APIRouter(tags=["operations"])

WEB = Path(__file__).parents[2] / "web"
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
}
# Python would take these from the Windows registry, where `.js` can be text/plain.
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


@Rule(None)
class PageFiles(StaticFiles):
    """The page's files, checked at each load so that a browser never mixes those of two releases."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


class Health(BaseModel):
    status: str


@router.get("/", include_in_schema=False)
@Rule(None)
def page(request: Request) -> Response:
    """Serve the page, with the caller's role filled in so that it knows whether to ask for a key."""
    library = request.app.state.library
    first = library.settings.page_collection
    role = request.user.role if request.user and request.user.role != "search" else "none"
    if first and role != "none" and not request.query_params and first in library.collections.names():
        return RedirectResponse(f"?{urlencode({'collection': first})}", headers={"Cache-Control": "no-store"})
    html = (WEB / "index.html").read_text("utf-8")
    return HTMLResponse(html.replace("{{role}}", role), headers=PAGE_HEADERS)


@router.get("/healthz")
@Rule(None)
async def health(request: Request) -> Health:
    """200 while the database answers. It needs no key, and does not queue behind searches."""
    await asyncio.to_thread(request.app.state.library.check_health)
    return Health(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
@Rule("read", whole_index=True)
def metrics(request: Request) -> Response:
    """The server's metrics, in Prometheus's text format."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
