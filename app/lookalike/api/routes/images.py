"""Single images: list, add, edit, forget, and their files, previews and features."""

from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Body, Form, Header, Request, Response, UploadFile
from fastapi import Query as InUrl
from pydantic import Field

from lookalike.api.forms import InCollection, NoOptions, Options, Where, form_of, given
from lookalike.api.routing import IdInPath, Rule, run
from lookalike.library import Library
from lookalike.search.pictures import CACHED_SIDES, PREVIEW_SIDE
from lookalike_types.options import BulkEdit, ImageEdit, Listing, NewImage, Selection
from lookalike_types.replies import API_PREFIX, Affected, Features, ImageInfo, ImagePage, Palette
from lookalike_types.validation import model_of

router = APIRouter(tags=["images"])

IfNoneMatch = Annotated[str | None, Header(include_in_schema=False)]

PICTURE: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/*": {}}},
    304: {"description": "The `If-None-Match` tag still holds."},
}


class Upload(form_of(NewImage)):  # type: ignore[misc]
    image: UploadFile


class Edit(model_of(ImageEdit), Where):  # type: ignore[misc]
    pass


class Sized(Options):
    size: int = Field(default=PREVIEW_SIDE, ge=1, le=CACHED_SIDES[-1])
    """The most pixels a side."""


class Preview(Sized, Where):
    v: str | None = Field(default=None, max_length=64)
    """Ignored. Put part of the `content_hash` here, so that a browser reloads a replaced picture."""
    signature: str | None = None
    """Stands in for a key, in the addresses that a `search` key is given. It allows no other option."""


class PictureToPreview(Sized):
    image: UploadFile


@router.get("/images")
@Rule("read")
async def list_images(request: Request, listing: Annotated[form_of(Listing), InUrl()]) -> ImagePage:
    """One page of a collection's images, by rising id."""
    return await run(request, lambda library: library.images.list(**given(listing)))


@router.post(
    "/images",
    status_code=201,
    responses={200: {"model": ImageInfo, "description": "Replaced, or already there."}},
)
@Rule("write", uploads=1)
async def add_image(
    request: Request,
    form: Annotated[Upload, Form(media_type="multipart/form-data")],
    where: InCollection,
    reply: Response,
) -> ImageInfo:
    """Store a picture, which is searchable at once. Repeating a request adds nothing twice."""
    image, is_new = await run(
        request,
        lambda library: library.images.put(
            form.image.file.read(), name=form.image.filename, **given(form, where)
        ),
    )
    reply.status_code = 201 if is_new else 200
    reply.headers["Location"] = f"{API_PREFIX}/images/{image.id}"
    return image


@router.patch("/images")
@Rule("write")
async def edit_images(
    request: Request,
    edit: Annotated[
        model_of(BulkEdit), Body(examples=[{"filter": {"label": "buses"}, "metadata": {"on_sale": True}}])
    ],
    where: InCollection,
) -> Affected:
    """Change the label or metadata of every image that a filter passes."""
    options = edit.model_dump(exclude_unset=True) | given(edit, where)  # a null label is kept
    return await run(request, lambda library: library.images.update_many(**options), slow=True)


@router.delete("/images")
@Rule("write")
async def forget_images(request: Request, selection: Annotated[form_of(Selection), InUrl()]) -> Affected:
    """Forget every image that a filter passes. Uploads are destroyed, and files in folders are left alone."""
    return await run(request, lambda library: library.images.forget_many(**given(selection)), slow=True)


@router.get("/images/{id}")
@Rule("read")
async def get_image(request: Request, id: IdInPath, where: InCollection) -> ImageInfo:
    return await run(request, lambda library: library.images.get(id, where.collection))


@router.patch("/images/{id}")
@Rule("write")
async def edit_image(
    request: Request,
    id: IdInPath,
    changes: Annotated[Edit, Body(examples=[{"label": "buses", "metadata": {"sku": "A-17"}}])],
    where: InCollection,
) -> ImageInfo:
    values = changes.model_dump(exclude_unset=True, exclude={"collection"})
    collection = given(changes, where).get("collection")
    return await run(request, lambda library: library.images.update(id, collection, **values))


@router.delete("/images/{id}", status_code=204)
@Rule("write")
async def forget_image(request: Request, id: IdInPath, where: InCollection) -> None:
    """Take an image out of the index. An upload is destroyed; a file stays, and later runs skip it."""
    await run(request, lambda library: library.images.forget(id, where.collection))


@router.post("/images/{id}/restore")
@Rule("write")
async def restore_image(request: Request, id: IdInPath, where: InCollection) -> ImageInfo:
    """Bring back a forgotten file, with its label and metadata."""
    return await run(request, lambda library: library.images.restore(id, where.collection))


@router.get("/images/{id}/forgotten-thumbnail", response_class=Response, responses={200: PICTURE[200]})
@Rule("write")
async def forgotten_thumbnail(request: Request, id: IdInPath, where: InCollection) -> Response:
    """A small JPEG of a forgotten file, for a caller who can bring it back."""
    data = await run(
        request, lambda library: library.images.forgotten_thumbnail(id, where.collection), slow=True
    )
    return Response(data, headers={"Cache-Control": "no-store"}, media_type="image/jpeg")


@router.post("/preview", response_class=Response, responses={200: PICTURE[200]})
@Rule("search", uploads=1)
async def preview_picture(
    request: Request, form: Annotated[PictureToPreview, Form(media_type="multipart/form-data")], _: NoOptions
) -> Response:
    """An upright JPEG of any picture, as a search sees it, for choosing a `crop`. It is not stored."""
    data = await run(request, lambda library: library.images.preview(form.image.file.read(), form.size))
    return Response(data, headers={"Cache-Control": "no-store"}, media_type="image/jpeg")


@router.get("/images/{id}/file", response_class=Response, responses=PICTURE)
@Rule("read")
async def original(
    request: Request, id: IdInPath, where: InCollection, if_none_match: IfNoneMatch = None
) -> Response:
    """The image's original file."""

    def work(library: Library) -> Response:
        image = library.images.get(id, where.collection)
        reply = _conditional_response(
            library, id, where, if_none_match, image.media_type, lambda: library.images.file(id)
        )
        reply.headers["Content-Disposition"] = (
            f"inline; filename*=UTF-8''{quote(image.path.rpartition('/')[2], '')}"
        )
        return reply

    return await run(request, work, slow=True)


@router.get("/images/{id}/thumbnail", response_class=Response, responses=PICTURE)
@Rule("read", signed=True)
async def thumbnail(
    request: Request, id: IdInPath, preview: Annotated[Preview, InUrl()], if_none_match: IfNoneMatch = None
) -> Response:
    """A preview of the image, as an upright JPEG with no EXIF."""
    return await run(
        request,
        lambda library: _conditional_response(
            library,
            id,
            preview,
            if_none_match,
            "image/jpeg",
            lambda: library.images.thumbnail(id, size=preview.size),
        ),
        slow=True,
    )


@router.get("/images/{id}/features")
@Rule("read")
async def features(request: Request, id: IdInPath, where: InCollection) -> Features:
    """The paper's 32 histogram bins, 27 colour moments and 12 GLCM features."""
    return await run(request, lambda library: library.images.features(id, where.collection))


@router.get("/images/{id}/palette")
@Rule("read")
async def palette(request: Request, id: IdInPath, where: InCollection) -> Palette:
    """The dominant colours, in the form that a search takes as `colors`."""
    return await run(request, lambda library: library.images.palette(id, where.collection), slow=True)


def _conditional_response(
    library: Library,
    image_id: int,
    where: Where,
    if_none_match: str | None,
    media_type: str,
    read: Callable[[], bytes],
) -> Response:
    """Answer with a picture, or with 304 if the caller has it.

    Browsers must ask again each time, since an image can be replaced or forgotten, and a session can end.
    """
    tag = f'"{library.images.version(image_id, where.collection, of_preview=isinstance(where, Preview))}"'
    headers = {"ETag": tag, "Cache-Control": "private, no-cache", "Content-Security-Policy": "sandbox"}
    # A proxy that compresses marks a tag as weak, and a cache may list several.
    if {tag, "*"} & {sent.strip().removeprefix("W/") for sent in (if_none_match or "").split(",")}:
        return Response(None, 304, headers)
    return Response(read(), 200, headers, media_type)
