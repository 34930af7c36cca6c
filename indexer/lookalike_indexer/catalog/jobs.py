"""The queue of background jobs, which any server on the database can work from."""

import time
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from lookalike_indexer.catalog.tables import collections, job_files, jobs
from lookalike_types.errors import Busy
from lookalike_types.reports import JobKind, JobState

# A running job whose runner has been silent this long is taken over.
LEASE_SECONDS = 10
KEPT_WHEN_FINISHED = 200
LISTED = 20
MAX_WAITING = 100
MAX_WAITING_FILES = 10

_UNFINISHED = jobs.c.state.in_(("queued", "running"))


class Job(NamedTuple):
    id: int
    collection_id: int | None
    folder: bytes | None
    options: dict[str, Any]
    state: JobState
    runner: str | None
    heartbeat: float
    progress: dict[str, Any]
    error: str | None
    kind: JobKind
    collection: str


def find(db: Connection, job_id: int) -> Job | None:
    return next(iter(_newest(db, jobs.c.id == job_id)), None)


def of_collection(db: Connection, collection_id: int) -> list[Job]:
    return _newest(db, jobs.c.collection_id == collection_id, LISTED)


def enqueue(
    db: Connection,
    collection_id: int | None,
    kind: JobKind,
    options: dict[str, Any],
    folder: bytes | None = None,
    file: bytes | None = None,
) -> int:
    """Queue a job and return its id, or that of the same job if one is still waiting."""
    waiting = _newest(db, jobs.c.state == "queued")
    for job in waiting if file is None else ():
        if (job.collection_id, job.kind, job.options, job.folder) == (collection_id, kind, options, folder):
            return job.id
    files = db.scalar(select(func.count()).select_from(job_files)) or 0
    if len(waiting) >= MAX_WAITING or (file is not None and files >= MAX_WAITING_FILES):
        raise Busy(
            f"The queue is full: {MAX_WAITING} jobs can wait, {MAX_WAITING_FILES} of them with a file. "
            "Try again when some have finished, or cancel some."
        )
    values = {"folder": folder, "options": options, "state": "queued", "heartbeat": 0, "progress": {}}
    statement = insert(jobs).values(collection_id=collection_id, kind=kind, **values).returning(jobs.c.id)
    job_id: int = db.execute(statement).scalar_one()
    if file is not None:
        db.execute(insert(job_files), {"job_id": job_id, "data": file})
    db.execute(delete(jobs).where(~_UNFINISHED, jobs.c.id <= job_id - KEPT_WHEN_FINISHED))
    return job_id


def file_of(db: Connection, job_id: int) -> bytes | None:
    data: bytes | None = db.scalar(select(job_files.c.data).where(job_files.c.job_id == job_id))
    return data


def next_waiting(db: Connection) -> Job | None:
    """The oldest job that is queued, or whose runner has gone silent."""
    waiting = _newest(db, _UNFINISHED & (jobs.c.heartbeat < time.time() - LEASE_SECONDS))
    return waiting[-1] if waiting else None


def claim(db: Connection, runner: str) -> Job | None:
    """Give the next waiting job to this runner, and return it."""
    if job := next_waiting(db):
        db.execute(
            update(jobs)
            .where(jobs.c.id == job.id)
            .values(state="running", runner=runner, heartbeat=time.time())
        )
    return job


def report(db: Connection, job_id: int, runner: str, state: JobState, **values: Any) -> bool:
    """Store a running job's state and progress. Returns False if it was cancelled or taken over."""
    mine = update(jobs).where(jobs.c.id == job_id, jobs.c.runner == runner, jobs.c.state == "running")
    heartbeat = 0 if state == "queued" else time.time()
    still_mine = db.execute(mine.values(state=state, heartbeat=heartbeat, **values)).rowcount > 0
    if still_mine and state in ("done", "failed"):
        db.execute(delete(job_files).where(job_files.c.job_id == job_id))
    return still_mine


def cancel(db: Connection, job_id: int) -> None:
    db.execute(update(jobs).where(jobs.c.id == job_id, _UNFINISHED).values(state="cancelled"))
    db.execute(delete(job_files).where(job_files.c.job_id == job_id))


def _newest(db: Connection, where: ColumnElement[bool], limit: int | None = None) -> list[Job]:
    name = func.coalesce(collections.c.name, jobs.c.options["collection"].as_string())
    statement = select(jobs, name).outerjoin_from(jobs, collections).where(where)
    return [Job(*row) for row in db.execute(statement.order_by(jobs.c.id.desc()).limit(limit))]
