"""Lists of pictures, in and out."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi import Query as InUrl
from fastapi.responses import StreamingResponse

from lookalike.api.forms import InCollection, form_of, given
from lookalike.api.routing import Rule, run
from lookalike_types.options import ImportOptions, ListOptions
from lookalike_types.replies import JobInfo

router = APIRouter(tags=["lists"])

MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}


class ListUpload(form_of(ImportOptions)):  # type: ignore[misc]
    file: UploadFile


@router.post("/imports", status_code=202)
@Rule("write", uploads=1)
async def start_import(
    request: Request, form: Annotated[ListUpload, Form(media_type="multipart/form-data")], where: InCollection
) -> JobInfo:
    """Import a CSV, Excel or JSON Lines file as a job, from the allowed folders and the listed hosts."""
    return await run(
        request,
        lambda library: library.jobs.submit_import(form.file.file.read(), **given(form, where)),
        slow=True,
    )


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {kind: {"schema": {"type": "string"}} for kind in MEDIA_TYPES.values()}}},
)
@Rule("read")
async def export_list(request: Request, query: Annotated[form_of(ListOptions), InUrl()]) -> StreamingResponse:
    """The images' ids, paths, labels and metadata, as a file that `POST /imports` reads back."""
    chunks = await run(request, lambda library: library.export_chunks(**given(query)), slow=True)
    headers = {"Content-Disposition": f'attachment; filename="lookalike.{query.format}"'}
    return StreamingResponse(chunks, media_type=MEDIA_TYPES[query.format], headers=headers)
