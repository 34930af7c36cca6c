"""The queue of indexing jobs, which any server on the database can work from."""

import time
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from lookalike_indexer.catalog.tables import collections, jobs

JobState = Literal["queued", "running", "done", "failed", "cancelled"]

# A running job whose runner has been silent this long is taken over.
LEASE_SECONDS = 10
KEPT_WHEN_FINISHED = 200
LISTED = 20

_UNFINISHED = jobs.c.state.in_(("queued", "running"))


class Job(NamedTuple):
    id: int
    collection_id: int
    folder: bytes | None
    options: dict[str, Any]
    state: JobState
    runner: str | None
    heartbeat: float
    progress: dict[str, Any]
    error: str | None
    collection: str


def find(db: Connection, job_id: int) -> Job | None:
    return next(iter(_newest(db, jobs.c.id == job_id)), None)


def of_collection(db: Connection, collection_id: int) -> list[Job]:
    return _newest(db, jobs.c.collection_id == collection_id, LISTED)


def enqueue(db: Connection, collection_id: int, folder: bytes | None, options: dict[str, Any]) -> int:
    """A like job that is still waiting serves for this one too."""
    for job in _newest(db, (jobs.c.collection_id == collection_id) & (jobs.c.state == "queued")):
        if (job.folder, job.options) == (folder, options):
            return job.id
    values = {"folder": folder, "options": options, "state": "queued", "heartbeat": 0, "progress": {}}
    statement = insert(jobs).values(collection_id=collection_id, **values).returning(jobs.c.id)
    job_id: int = db.execute(statement).scalar_one()
    db.execute(delete(jobs).where(~_UNFINISHED, jobs.c.id <= job_id - KEPT_WHEN_FINISHED))
    return job_id


def next_waiting(db: Connection) -> Job | None:
    waiting = _newest(db, _UNFINISHED & (jobs.c.heartbeat < time.time() - LEASE_SECONDS))
    return waiting[-1] if waiting else None


def claim(db: Connection, runner: str) -> Job | None:
    if job := next_waiting(db):
        db.execute(
            update(jobs)
            .where(jobs.c.id == job.id)
            .values(state="running", runner=runner, heartbeat=time.time())
        )
    return job


def report(db: Connection, job_id: int, runner: str, state: JobState, **values: Any) -> bool:
    """False if the job was cancelled or taken over meanwhile."""
    mine = update(jobs).where(jobs.c.id == job_id, jobs.c.runner == runner, jobs.c.state == "running")
    heartbeat = 0 if state == "queued" else time.time()
    return db.execute(mine.values(state=state, heartbeat=heartbeat, **values)).rowcount > 0


def cancel(db: Connection, job_id: int) -> None:
    db.execute(update(jobs).where(jobs.c.id == job_id, _UNFINISHED).values(state="cancelled"))


def _newest(db: Connection, where: ColumnElement[bool], limit: int | None = None) -> list[Job]:
    statement = select(jobs, collections.c.name).join_from(jobs, collections).where(where)
    return [Job(*row) for row in db.execute(statement.order_by(jobs.c.id.desc()).limit(limit))]
