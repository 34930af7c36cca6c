"""Indexing folders in the background."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel, Field

from lookalike.api.forms import InCollection, given
from lookalike.api.routes.images import IdInPath
from lookalike.api.service import Served
from lookalike_types.options import DEFAULT_COLLECTION, IndexOptions
from lookalike_types.replies import JobInfo
from lookalike_types.validation import model_of

router = APIRouter(prefix="/jobs", tags=["jobs"])


class NewJob(model_of(IndexOptions)):  # type: ignore[misc]
    folder: str | None = Field(default=None, min_length=1, max_length=4096, pattern=r"^[^\x00]+$")
    """On the server, within a folder that its operator named. Leave it out to refresh the known ones."""


class JobList(BaseModel):
    jobs: list[JobInfo]


@router.post("", status_code=202)
async def start_job(
    served: Served,
    where: InCollection,
    job: Annotated[NewJob | None, Body(examples=[{"folder": "/photos"}])] = None,
) -> JobInfo:
    options = given(job or NewJob(), where)
    folder = options.pop("folder", None)
    return await served.read_files(lambda library: library.jobs.submit_if_allowed(folder, **options))


@router.get("")
async def list_jobs(served: Served, where: InCollection) -> JobList:
    """The latest twenty, the newest first."""
    return JobList(
        jobs=await served.run(lambda library: library.jobs.list(where.collection or DEFAULT_COLLECTION))
    )


@router.get("/{id}")
async def get_job(served: Served, id: IdInPath, where: InCollection) -> JobInfo:
    return await served.run(lambda library: library.jobs.get(id, where.collection))


@router.delete("/{id}")
async def cancel_job(served: Served, id: IdInPath, where: InCollection) -> JobInfo:
    """What it has committed stays."""
    return await served.run(lambda library: library.jobs.cancel(id, where.collection))
