"""Collections: what they hold, their settings and their failures."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Request
from fastapi import Query as InUrl
from pydantic import BaseModel

from lookalike.api.forms import InCollection, NoOptions, Options, form_of, given
from lookalike.api.routing import Rule, run
from lookalike_types.options import (
    DEFAULT_COLLECTION,
    ClusterOptions,
    CollectionChanges,
    CollectionName,
    Page,
)
from lookalike_types.replies import Changes, Clusters, CollectionInfo, FailurePage, MethodInfo
from lookalike_types.validation import model_of

router = APIRouter(tags=["collections"])

NameInPath = Annotated[CollectionName, Path(examples=[DEFAULT_COLLECTION])]


class CollectionList(BaseModel):
    collections: list[CollectionInfo]


class MethodList(BaseModel):
    methods: list[MethodInfo]


class NewName(Options):
    name: CollectionName


class Purged(BaseModel):
    purged: int


@router.get("/collections")
@Rule("read")
async def list_collections(request: Request, _: NoOptions) -> CollectionList:
    return CollectionList(collections=await run(request, lambda library: library.collections.list()))


@router.get("/collections/{name}")
@Rule("read")
async def get_collection(request: Request, name: NameInPath, _: NoOptions) -> CollectionInfo:
    return await run(request, lambda library: library.collections.get(name))


@router.patch("/collections/{name}")
@Rule("write")
async def edit_collection(
    request: Request,
    name: NameInPath,
    wanted: Annotated[
        model_of(CollectionChanges), Body(examples=[{"default_method": "two-phase", "clusters": 12}])
    ],
    _: NoOptions,
) -> CollectionInfo:
    return await run(
        request, lambda library: library.collections.update(name, **wanted.model_dump(exclude_unset=True))
    )


@router.post("/collections/{name}/rename")
@Rule("write", whole_index=True)
async def rename_collection(
    request: Request,
    name: NameInPath,
    new: Annotated[NewName, Body(examples=[{"name": "Mum's photos"}])],
    _: NoOptions,
) -> CollectionInfo:
    """Rename a collection. Its images keep their ids, and its jobs and keys follow it."""
    return await run(request, lambda library: library.collections.rename(name, new.name))


@router.delete("/collections/{name}", status_code=204)
@Rule("write")
async def delete_collection(request: Request, name: NameInPath, _: NoOptions) -> None:
    """Delete a collection with its uploads, labels and metadata. Files in its folders are left alone."""
    await run(request, lambda library: library.collections.delete(name))


class Purge(Options):
    include_empty: bool = False
    """Also drop the images of folders that stand empty, as unmounted drives do."""


@router.post("/collections/{name}/purge")
@Rule("write")
async def purge(request: Request, name: NameInPath, form: Annotated[Purge, InUrl()]) -> Purged:
    """Drop the images whose files are missing, with their labels and metadata."""
    purged = await run(
        request, lambda library: library.collections.purge(name, include_empty=form.include_empty)
    )
    return Purged(purged=purged)


@router.get("/changes")
@Rule("read")
async def changes(request: Request, where: InCollection) -> Changes:
    """The collection's version and jobs, cheap enough to poll. When `version` differs, read it again."""
    return await run(request, lambda library: library.changes(where.collection or DEFAULT_COLLECTION))


@router.get("/clusters")
@Rule("read")
async def clusters(request: Request, options: Annotated[form_of(ClusterOptions), InUrl()]) -> Clusters:
    """The collection as groups of look-alikes or, with `parent`, the finer groups within one."""
    return await run(request, lambda library: library.clusters(**given(options)), slow=True)


@router.get("/failures")
@Rule("read")
async def failures(request: Request, page: Annotated[model_of(Page), InUrl()]) -> FailurePage:
    """The files that could not be indexed, with the reasons."""
    name = given(page).get("collection", DEFAULT_COLLECTION)
    return await run(request, lambda library: library.collections.failures(name, page.limit, page.offset))


@router.get("/methods")
@Rule("search")
async def methods(request: Request, where: InCollection) -> MethodList:
    """Every search method, and whether the collection is indexed for it."""
    name = given(where).get("collection", DEFAULT_COLLECTION)
    return MethodList(methods=await run(request, lambda library: library.collections.methods(name)))
