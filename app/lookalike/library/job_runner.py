"""The thread that takes jobs from the queue, one at a time, and keeps their progress up to date."""

import logging
import secrets
import threading
from dataclasses import asdict, replace
from typing import Any

from lookalike.library.indexing import Indexing
from lookalike_indexer.catalog import jobs
from lookalike_indexer.catalog.database import Database
from lookalike_types.errors import LookalikeError, StorageUnavailable
from lookalike_types.options import IndexOptions
from lookalike_types.reports import IndexReport, Progress
from lookalike_types.validation import checked

POLL_SECONDS = 0.25
STOP_SECONDS = 1.5
RETRY_SECONDS = 5

log = logging.getLogger("lookalike")


class _Stopped(Exception):
    pass


class _Attempt(threading.Thread):
    """One go at one job. It runs apart from the runner, which so stays free to report on it."""

    def __init__(self, indexing: Indexing, job: jobs.Job) -> None:
        super().__init__(name="lookalike-job", daemon=True)
        self.stop = threading.Event()
        self.state: jobs.JobState = "queued"  # where the job goes if this attempt is cut short
        self.error: str | None = None
        self._indexing = indexing
        self._job = job
        self._progress = Progress("starting", 0, None, IndexReport())

    def run(self) -> None:
        job = self._job
        try:
            report = self._indexing.run(
                [job.folder] if job.folder else [], checked(IndexOptions, job.options), self._advance
            )
        except _Stopped:
            pass
        except StorageUnavailable as error:  # it goes back in the queue, in case the database returns
            log.warning("Job %d was interrupted: %s", job.id, error)
            self.error = str(error)
            if self.error == job.error:  # the same fault twice running will not pass
                self._fail(self.error)
            self.stop.wait(RETRY_SECONDS)
        except LookalikeError as error:
            self._fail(str(error))
        except Exception:
            log.exception("Job %d failed.", job.id)
            self._fail("The job met a fault in Lookalike. The server's log has the details.")
        else:
            self._progress = Progress("finished", report.files, report.files, report)
            self.state = "done"
            if report.folder_errors:
                self._fail(" ".join(report.folder_errors))

    def _fail(self, error: str) -> None:
        self.state, self.error = "failed", error

    def progress(self) -> dict[str, Any]:
        report = self._progress.report  # still being written to
        return asdict(replace(self._progress, report=replace(report, skipped=report.skipped.copy())))

    def _advance(self, progress: Progress) -> None:
        self._progress = progress
        if self.stop.is_set():
            raise _Stopped


class JobRunner:
    def __init__(self, database: Database, indexing: Indexing) -> None:
        self._database = database
        self._indexing = indexing
        self._name = secrets.token_hex(8)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, name="lookalike-jobs", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """A job under way goes back in the queue, and resumes at the next start."""
        self._stop.set()
        self._thread.join(2 * STOP_SECONDS)

    def _work(self) -> None:
        while not self._stop.wait(POLL_SECONDS):
            try:
                self._database.clear_log_if_due()
                if job := self._claim():
                    self._see_through(job)
            except LookalikeError as error:  # the database is away; the job's lease runs out meanwhile
                log.warning("Jobs are waiting: %s", error)
                self._stop.wait(jobs.LEASE_SECONDS / 2)

    def _claim(self) -> jobs.Job | None:
        with self._database.read() as db:
            if jobs.next_waiting(db) is None:
                return None
        with self._database.write() as db:
            return jobs.claim(db, self._name)

    def _see_through(self, job: jobs.Job) -> None:
        attempt = _Attempt(self._indexing, job)
        attempt.start()
        try:
            while attempt.is_alive() and not self._stop.is_set() and self._report(job, attempt, "running"):
                attempt.join(POLL_SECONDS)
        finally:
            attempt.stop.set()
            attempt.join(STOP_SECONDS)
        self._report(job, attempt, attempt.state)

    def _report(self, job: jobs.Job, attempt: _Attempt, state: jobs.JobState) -> bool:
        with self._database.write() as db:
            return jobs.report(
                db, job.id, self._name, state, progress=attempt.progress(), error=attempt.error
            )
