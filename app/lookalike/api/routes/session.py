"""The page trades the key for a cookie, so that its pictures load too."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from lookalike.api.access import COOKIE
from lookalike.api.forms import NoOptions
from lookalike.api.routing import Rule, run
from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES

router = APIRouter(prefix="/session", tags=["session"])

COOKIE_SECONDS = 30 * 24 * 3600


class Session(BaseModel):
    key_required: bool
    can_write: bool
    allowed_folders: list[str]
    suffixes: list[str] = sorted(PICTURE_SUFFIXES)
    """The endings of the file names that are worth uploading."""


@router.get("")
@Rule("search")
async def get_session(request: Request, _: NoOptions) -> Session:
    """What this caller may do."""
    can_write = request.scope["role"] == "write"
    folders = await run(request, lambda library: library.jobs.allowed_folders()) if can_write else []
    return Session(
        key_required=request.app.state.access.key is not None, can_write=can_write, allowed_folders=folders
    )


@router.post("", status_code=204)
@Rule("read")
async def sign_in(request: Request, reply: Response, _: NoOptions) -> None:
    """Send the key as usual, and get a cookie that stands for it."""
    if request.app.state.access.key is not None:
        value = request.app.state.access.session(request.scope["role"])
        secure = request.scope["scheme"] == "https"
        reply.set_cookie(COOKIE, value, COOKIE_SECONDS, httponly=True, samesite="strict", secure=secure)


@router.delete("", status_code=204)
@Rule("read")
async def sign_out(reply: Response, _: NoOptions) -> None:
    reply.delete_cookie(COOKIE, httponly=True, samesite="strict")
