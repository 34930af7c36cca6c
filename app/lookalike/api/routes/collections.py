"""Collections: what they hold, their settings and their failures."""

from typing import Annotated

from fastapi import APIRouter, Body, Path
from fastapi import Query as InUrl
from pydantic import BaseModel

from lookalike.api.forms import InCollection, NoOptions
from lookalike.api.service import Served
from lookalike_types.options import DEFAULT_COLLECTION, CollectionChanges, CollectionName, Page
from lookalike_types.replies import CollectionInfo, FailurePage, MethodInfo
from lookalike_types.validation import model_of

router = APIRouter(tags=["collections"])

NameInPath = Annotated[CollectionName, Path(examples=[DEFAULT_COLLECTION])]


class CollectionList(BaseModel):
    collections: list[CollectionInfo]


class MethodList(BaseModel):
    methods: list[MethodInfo]


class Purged(BaseModel):
    purged: int


@router.get("/collections")
async def list_collections(served: Served, _: NoOptions) -> CollectionList:
    return CollectionList(collections=await served.run(lambda library: library.collections.list()))


@router.get("/collections/{name}")
async def get_collection(served: Served, name: NameInPath, _: NoOptions) -> CollectionInfo:
    return await served.run(lambda library: library.collections.get(name))


@router.patch("/collections/{name}")
async def edit_collection(
    served: Served,
    name: NameInPath,
    changes: Annotated[
        model_of(CollectionChanges), Body(examples=[{"default_method": "two-phase", "clusters": 12}])
    ],
    _: NoOptions,
) -> CollectionInfo:
    return await served.run(
        lambda library: library.collections.update(name, **changes.model_dump(exclude_unset=True))
    )


@router.delete("/collections/{name}", status_code=204)
async def delete_collection(served: Served, name: NameInPath, _: NoOptions) -> None:
    """Its uploads, labels and metadata are destroyed. Files in its folders are left alone."""
    await served.run(lambda library: library.collections.delete(name))


@router.post("/collections/{name}/purge")
async def purge(served: Served, name: NameInPath, _: NoOptions) -> Purged:
    """Drop the images whose files are missing, with their labels and metadata."""
    return Purged(purged=await served.run(lambda library: library.collections.purge(name)))


@router.get("/failures")
async def failures(served: Served, page: Annotated[model_of(Page), InUrl()]) -> FailurePage:
    """The files that could not be indexed, with the reasons."""
    return await served.run(
        lambda library: library.collections.failures(page.collection, page.limit, page.offset)
    )


@router.get("/methods")
async def methods(served: Served, where: InCollection) -> MethodList:
    """Every search method, and whether the collection is indexed for it."""
    name = where.collection or DEFAULT_COLLECTION
    return MethodList(methods=await served.run(lambda library: library.collections.methods(name)))
