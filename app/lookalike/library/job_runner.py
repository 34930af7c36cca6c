"""The threads that run background jobs and keep their progress up to date."""

import logging
import secrets
import threading
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import asdict, replace
from typing import Any

from lookalike_indexer.catalog import jobs
from lookalike_indexer.catalog.database import Database
from lookalike_types.errors import LookalikeError, StorageUnavailable
from lookalike_types.reports import ImportReport, IndexReport, JobKind, JobState, OnProgress, Progress

POLL_SECONDS = 0.25
STOP_SECONDS = 1.5
RETRY_SECONDS = 5

log = logging.getLogger("lookalike")

# Does one kind of job. It fails by raising a `LookalikeError`, and may be started again after a crash.
# Its callback raises, to end the job, once that is cancelled or the server is stopping.
JobHandler = Callable[[jobs.Job, OnProgress], object]


class _Stopped(Exception):
    pass


class _Attempt(threading.Thread):
    """Runs one job in its own thread, so that the runner stays free to store its progress."""

    def __init__(self, handler: JobHandler, job: jobs.Job) -> None:
        super().__init__(name="lookalike-job", daemon=True)
        self.stop = threading.Event()
        self.state: JobState = "queued"  # where the job goes if this attempt is cut short
        self.error: str | None = None
        self._handler = handler
        self._job = job
        self._progress: dict[str, Any] = {"stage": "starting", "done": 0, "total": None}
        self._report: IndexReport | ImportReport | None = None

    def run(self) -> None:
        job = self._job
        try:
            self._handler(job, self._on_progress)
        except _Stopped:
            pass
        except StorageUnavailable as error:  # it goes back in the queue, in case the database returns
            log.warning("Job %d was interrupted: %s", job.id, error)
            self.error = str(error)
            if self.error == job.error:  # the same fault twice in a row is taken to be lasting
                self._fail(self.error, error.code)
            self.stop.wait(RETRY_SECONDS)
        except LookalikeError as error:
            self._fail(str(error), error.code)
        except Exception:
            log.exception("Job %d failed.", job.id)
            self._fail(
                "The job met a fault in Lookalike. The server's log has the details.", "internal_error"
            )
        else:
            self._progress = self._progress | {"stage": "finished"}
            self.state = "done"

    def _fail(self, error: str, code: str) -> None:
        self.state, self.error = "failed", error
        self._progress = self._progress | {"error_code": code}

    def progress(self) -> dict[str, Any]:
        if (report := self._report) is None:
            return self._progress
        snapshot = replace(report, **{name: copy(value) for name, value in vars(report).items()})
        return self._progress | {"report": asdict(snapshot)}

    def _on_progress(self, progress: Progress) -> None:
        self._progress = {"stage": progress.stage, "done": progress.done, "total": progress.total}
        self._report = progress.report or self._report
        if self.stop.is_set():
            raise _Stopped


class JobRunner:
    """Takes jobs from the queue, one at a time, and gives each to the handler of its kind."""

    def __init__(self, database: Database, handlers: Mapping[JobKind, JobHandler]) -> None:
        self._database = database
        self._handlers = handlers
        self._name = secrets.token_hex(8)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, name="lookalike-jobs", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop. A job under way goes back in the queue, and resumes at the next start."""
        self._stop.set()
        self._thread.join(2 * STOP_SECONDS)

    def _work(self) -> None:
        while not self._stop.wait(POLL_SECONDS):
            try:
                self._database.clear_log_if_due()
                if job := self._claim():
                    self._run(job)
            except LookalikeError as error:  # the database is away; the job's lease runs out meanwhile
                log.warning("Jobs are waiting: %s", error)
                self._stop.wait(jobs.LEASE_SECONDS / 2)

    def _claim(self) -> jobs.Job | None:
        with self._database.read() as db:
            if jobs.next_waiting(db) is None:
                return None
        with self._database.write() as db:
            return jobs.claim(db, self._name)

    def _run(self, job: jobs.Job) -> None:
        attempt = _Attempt(self._handlers[job.kind], job)
        attempt.start()
        try:
            while attempt.is_alive() and not self._stop.is_set() and self._report(job, attempt, "running"):
                attempt.join(POLL_SECONDS)
        finally:
            attempt.stop.set()
            attempt.join(STOP_SECONDS)
        self._report(job, attempt, attempt.state)

    def _report(self, job: jobs.Job, attempt: _Attempt, state: JobState) -> bool:
        with self._database.write() as db:
            return jobs.report(
                db, job.id, self._name, state, progress=attempt.progress(), error=attempt.error
            )
