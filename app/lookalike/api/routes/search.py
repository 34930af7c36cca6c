"""Search, classify and compare."""

import base64
import binascii
from typing import Annotated, Any

from fastapi import APIRouter, Body, Form, Request, UploadFile
from fastapi import Query as InUrl
from pydantic import Field

from lookalike.api.forms import InCollection, Where, form_of, given
from lookalike.api.routing import IdInPath, Rule, run
from lookalike.library import Library
from lookalike_types.errors import InvalidRequest
from lookalike_types.options import (
    DEFAULT_COLLECTION,
    MAX_BATCH,
    ClassifyOptions,
    ImageId,
    SearchOptions,
)
from lookalike_types.replies import BatchReply, Classification, Comparison, SearchReply
from lookalike_types.validation import model_of

router = APIRouter(tags=["search"])

MULTIPART = Form(media_type="multipart/form-data")
EXAMPLES: dict[str, Any] = {
    "like": {"summary": "More like one image", "value": {"like": [1], "limit": 10}},
    "paper": {
        "summary": "The paper's method, explained",
        "value": {"like": [1], "method": "two-phase", "explain": True},
    },
    "colors": {
        "summary": "A palette",
        "value": {"colors": [{"hex": "#c0392b", "weight": 0.7}, {"hex": "#ffffff", "weight": 0.3}]},
    },
    "shop": {
        "summary": "Other products, in stock, like a part of this one",
        "value": {
            "like": [1],
            "crop": {"x": 0.1, "y": 0.2, "width": 0.5, "height": 0.5},
            "group_by": "metadata.sku",
            "filter": {"metadata.in_stock": True, "metadata.price": {"gte": 10, "lt": 50}},
        },
    },
}


class JsonSearch(model_of(SearchOptions)):  # type: ignore[misc]
    image_base64: str | None = Field(None, description="A picture file in base64, bare or as a `data:` URL.")


class Batch(model_of(SearchOptions)):  # type: ignore[misc]
    """The options here hold for every query that does not give its own."""

    queries: list[JsonSearch] = Field(max_length=MAX_BATCH)


class UploadSearch(form_of(SearchOptions)):  # type: ignore[misc]
    image: UploadFile


class UploadToClassify(form_of(ClassifyOptions)):  # type: ignore[misc]
    image: UploadFile | None = None


class Pair(Where):
    """Each of the two is a file or an indexed image's id."""

    first: UploadFile | None = None
    first_id: ImageId | None = None
    second: UploadFile | None = None
    second_id: ImageId | None = None


@router.post("/search/upload")
@Rule("search", uploads=1)
async def search_by_upload(
    request: Request, form: Annotated[UploadSearch, MULTIPART], where: InCollection
) -> SearchReply:
    """Search by a picture file. It is never stored."""
    return await run(request, lambda library: library.search(form.image.file.read(), **given(form, where)))


@router.post("/search")
@Rule("search", uploads=1)
async def search(
    request: Request, query: Annotated[JsonSearch, Body(openapi_examples=EXAMPLES)], where: InCollection
) -> SearchReply:
    """Search by any mix of a picture, indexed images for and against, colours and words."""
    options = given(query, where)
    encoded = options.pop("image_base64", None)
    return await run(
        request,
        lambda library: library.search(None if encoded is None else _decoded(encoded), **options),
        slow="image_url" in options,
    )


@router.post("/search/batch")
@Rule("search", uploads=1)
async def search_many(
    request: Request,
    batch: Annotated[Batch, Body(examples=[{"queries": [{"like": [1]}, {"like": [2]}], "limit": 5}])],
    where: InCollection,
) -> BatchReply:
    """Run up to 100 searches. One that is refused gives its error in its place, and the rest go on."""
    shared = given(batch, where)
    queries = [query.model_dump(exclude_unset=True) for query in shared.pop("queries")]

    def work(library: Library) -> BatchReply:
        for query in queries:
            if (encoded := query.pop("image_base64", None)) is not None:
                query["picture"] = _decoded(encoded)
        return BatchReply(replies=library.search_many(queries, **shared))

    return await run(request, work, slow=True)


@router.get("/images/{id}/similar")
@Rule("search")
async def similar(
    request: Request, id: IdInPath, query: Annotated[form_of(SearchOptions), InUrl()]
) -> SearchReply:
    """Search by an indexed image, by default in its own collection. It is left out of the results."""

    def work(library: Library) -> SearchReply:
        options = given(query)
        more = options.pop("like", [])
        options["like"] = [id, *more] if isinstance(more, list) else more
        options["collection"] = options.get("collection") or library.images.get(id).collection
        return library.search(**options)

    return await run(request, work, slow=query.image_url is not None)


@router.post("/classify")
@Rule("search", uploads=1)
async def classify(
    request: Request, form: Annotated[UploadToClassify, MULTIPART], where: InCollection
) -> Classification:
    """Label a picture by the vote of the nearest labelled images. `min_score` sets what counts as near."""
    file = form.image.file if form.image else None
    return await run(
        request, lambda library: library.classify(file, **given(form, where)), slow=form.image_url is not None
    )


@router.post("/compare")
@Rule("search", uploads=2)
async def compare(request: Request, form: Annotated[Pair, MULTIPART], where: InCollection) -> Comparison:
    """Score two images by every method, and say whether one is a copy of the other."""
    collection = given(form, where).get("collection", DEFAULT_COLLECTION)
    return await run(
        request,
        lambda library: library.compare(
            _either("first", form.first, form.first_id),
            _either("second", form.second, form.second_id),
            collection,
        ),
    )


def _either(name: str, file: UploadFile | None, image_id: int | None) -> bytes | int:
    if file is not None and image_id is None:
        return file.file.read()
    if file is None and image_id is not None:
        return image_id
    raise InvalidRequest(f"Give either the file `{name}` or the id `{name}_id`.")


def _decoded(encoded: str) -> bytes:
    if encoded.startswith("data:"):
        encoded = encoded.partition(",")[2]
    try:
        return base64.urlsafe_b64decode(encoded + "==")  # takes both alphabets, line breaks and no padding
    except (binascii.Error, ValueError):
        raise InvalidRequest("`image_base64` is not base64. Encode the picture file's bytes.") from None
