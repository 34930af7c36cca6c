"""Finding duplicates, and acting on them."""

from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from fastapi import Query as InUrl

from lookalike.api.forms import InCollection, form_of, given
from lookalike.api.routing import Rule, run
from lookalike.library.duplicates import as_csv
from lookalike_types.errors import Forbidden
from lookalike_types.options import (
    DedupeChoices,
    Dismissal,
    DismissalUndo,
    DuplicateOptions,
    DuplicateScope,
    UndoOptions,
)
from lookalike_types.replies import Affected, DedupeReport, Duplicates
from lookalike_types.validation import model_of

router = APIRouter(tags=["duplicates"])


@router.get("/duplicates")
@Rule("read")
async def duplicates(request: Request, form: Annotated[form_of(DuplicateOptions), InUrl()]) -> Duplicates:
    """Groups of copies, the best copy first. No file is touched."""
    return await run(request, lambda library: library.duplicates(**given(form)), slow=True)


@router.get("/duplicates.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
@Rule("read")
async def duplicates_csv(request: Request, form: Annotated[form_of(DuplicateScope), InUrl()]) -> Response:
    """Every group, with a row for each file."""
    table = await run(
        request, lambda library: as_csv(library.duplicates(limit=None, **given(form))), slow=True
    )
    headers = {"Content-Disposition": 'attachment; filename="duplicates.csv"'}
    return Response(table, media_type="text/csv; charset=utf-8", headers=headers)


@router.post("/duplicates/dismiss", status_code=204)
@Rule("write")
async def dismiss(
    request: Request, where: InCollection, body: Annotated[model_of(Dismissal), Body()]
) -> None:
    """Mark images as not duplicates of each other, for good."""
    await run(request, lambda library: library.dismiss_duplicates(body.ids, **given(where)))


@router.post("/duplicates/reconsider")
@Rule("write")
async def reconsider(
    request: Request, where: InCollection, body: Annotated[model_of(DismissalUndo), Body()]
) -> Affected:
    """Take back dismissals, and count them."""
    count = await run(request, lambda library: library.reconsider_duplicates(body.ids, **given(where)))
    return Affected(count=count)


@router.post("/dedupe")
@Rule("write")
async def dedupe(
    request: Request, where: InCollection, body: Annotated[model_of(DedupeChoices), Body()]
) -> DedupeReport:
    """Move spare copies to the server's holding folder. It needs `serve --allow-dedupe`."""
    _check_allowed(request)
    return await run(request, lambda library: library.dedupe(**given(body, where)), slow=True)


@router.post("/dedupe/undo")
@Rule("write")
async def undo_dedupe(
    request: Request, where: InCollection, body: Annotated[model_of(UndoOptions), Body()]
) -> DedupeReport:
    """Put held files back. It needs `serve --allow-dedupe`."""
    _check_allowed(request)
    return await run(request, lambda library: library.undo_dedupe(**given(body, where)), slow=True)


def _check_allowed(request: Request) -> None:
    if not request.app.state.library.settings.allow_dedupe:
        raise Forbidden(
            "This server does not move files. Run `lookalike dedupe` on it, or start it with --allow-dedupe."
        )
