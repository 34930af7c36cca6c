"""Sign in and out. The page exchanges its key for a cookie, since an <img> cannot send a key."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from lookalike.api.access import Access, bearer_of, cookie_name
from lookalike.api.forms import NoOptions
from lookalike.api.routing import Rule, run
from lookalike.library.keys import SESSION_SECONDS, hash_of
from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES
from lookalike_types.errors import Unauthorized
from lookalike_types.options import Role

router = APIRouter(prefix="/session", tags=["session"])


class Session(BaseModel):
    key_required: bool
    role: Role
    collection: str | None
    can_write: bool
    allowed_folders: list[str]
    suffixes: list[str] = sorted(PICTURE_SUFFIXES)
    """The endings of the file names that are worth uploading."""


@router.get("")
@Rule("search")
async def get_session(request: Request, _: NoOptions) -> Session:
    """What this caller may do. `collection` is set for a key that is for that one alone."""
    can_write = request.user.role == "write"
    folders = await run(request, lambda library: library.jobs.allowed_folders()) if can_write else []
    return Session(
        key_required=request.app.state.access.key_required,
        role=request.user.role,
        collection=request.user.collection,
        can_write=can_write,
        allowed_folders=folders,
    )


@router.post("", status_code=204)
@Rule("read")
async def sign_in(request: Request, reply: Response, _: NoOptions) -> None:
    """Exchange the key, sent as usual, for a cookie that lasts 30 days."""
    if request.app.state.access.key_required and (bearer := bearer_of(request.headers)):
        if hash_of(bearer) != request.user.hash:  # it came in by its cookie, which may not renew itself
            raise Unauthorized("That is not one of this server's keys. `lookalike key` shows the main one.")
        await _end_sessions(request)
        cookie = await run(request, lambda library: library.keys.begin_session(request.user))
        name, secure = cookie_name(request.headers), _is_secure(request)
        reply.set_cookie(name, cookie, SESSION_SECONDS, httponly=True, samesite="strict", secure=secure)


@router.delete("", status_code=204)
@Rule("read")
async def sign_out(request: Request, reply: Response, _: NoOptions) -> None:
    """End the cookie's session, on every server of the index."""
    for name in await _end_sessions(request):
        reply.delete_cookie(name, httponly=True, samesite="strict", secure=_is_secure(request))
    reply.headers["Clear-Site-Data"] = '"cache"'


async def _end_sessions(request: Request) -> list[str]:
    """End the sessions that this browser has here. Return their cookies' names."""
    access: Access = request.app.state.access
    if names := list(await access.sessions(request)):
        await run(
            request, lambda library: library.keys.end_sessions([request.cookies[name] for name in names])
        )
    return names


def _is_secure(request: Request) -> bool:
    """Whether the browser uses TLS. Proxy headers are trusted: a false one harms only its sender."""
    headers = request.headers
    return (
        request.scope["scheme"] == "https"
        or headers.get("origin", "").startswith("https:")
        or headers.get("x-forwarded-proto", "").lower().startswith("https")
        or "proto=https" in headers.get("forwarded", "").lower().replace('"', "")
    )
