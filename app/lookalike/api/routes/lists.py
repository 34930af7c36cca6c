"""Import and export lists of pictures, and export vectors."""

import io
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi import Query as InUrl
from fastapi.responses import StreamingResponse
from pydantic import Field

from lookalike.api.forms import InCollection, form_of, given
from lookalike.api.openapi import BINARY
from lookalike.api.routing import Rule, run
from lookalike.library import Library
from lookalike_types.options import MAX_VECTORS, ImportOptions, ListOptions, Text, VectorOptions
from lookalike_types.replies import JobInfo

router = APIRouter(tags=["lists"])

MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
ARRAYS = "application/octet-stream"


class ListUpload(form_of(ImportOptions)):  # type: ignore[misc]
    file: UploadFile


class VectorPage(form_of(VectorOptions)):  # type: ignore[misc]
    method: Text
    limit: int = Field(MAX_VECTORS, ge=1, le=MAX_VECTORS)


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


@router.get("/vectors", response_class=Response, responses={200: {"content": {ARRAYS: {"schema": BINARY}}}})
@Rule("read")
async def export_vectors(request: Request, query: Annotated[VectorPage, InUrl()]) -> Response:
    """One page of a method's vectors, as an .npz file of `ids` and `vectors`."""
    options = given(query)
    options["limit"] = query.limit

    def work(library: Library) -> bytes:
        file = io.BytesIO()
        np.savez(file, **library.images.vectors(**options)._asdict())
        return file.getvalue()

    return Response(await run(request, work, slow=True), media_type=ARRAYS)
