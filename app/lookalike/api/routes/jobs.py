"""Start, follow and cancel background jobs."""

from typing import Annotated

from fastapi import APIRouter, Body, Request
from pydantic import BaseModel, Field

from lookalike.api.forms import InCollection, given
from lookalike.api.routing import IdInPath, Rule, run
from lookalike_types.options import IndexOptions
from lookalike_types.replies import JobInfo
from lookalike_types.validation import model_of

router = APIRouter(prefix="/jobs", tags=["jobs"])


class NewJob(model_of(IndexOptions)):  # type: ignore[misc]
    folder: str | None = Field(default=None, min_length=1, max_length=4096, pattern=r"^[^\x00]+$")
    """On the server, within a folder that its operator named. Leave it out to refresh the known ones."""


class JobList(BaseModel):
    jobs: list[JobInfo]


@router.post("", status_code=202)
@Rule("write")
async def start_job(
    request: Request,
    where: InCollection,
    job: Annotated[NewJob | None, Body(examples=[{"folder": "/photos"}])] = None,
) -> JobInfo:
    """Index a folder in the background."""
    options = given(job or NewJob(), where)
    folder = options.pop("folder", None)
    return await run(request, lambda library: library.jobs.submit_if_allowed(folder, **options), slow=True)


@router.get("")
@Rule("read")
async def list_jobs(request: Request, where: InCollection) -> JobList:
    """A collection's latest twenty jobs, the newest first."""
    return JobList(jobs=await run(request, lambda library: library.jobs.list(**given(where))))


@router.get("/{id}")
@Rule("read")
async def get_job(request: Request, id: IdInPath, where: InCollection) -> JobInfo:
    return await run(request, lambda library: library.jobs.get(id, where.collection))


@router.delete("/{id}")
@Rule("write")
async def cancel_job(request: Request, id: IdInPath, where: InCollection) -> JobInfo:
    """Stop a job. What it has committed stays."""
    return await run(request, lambda library: library.jobs.cancel(id, where.collection))
