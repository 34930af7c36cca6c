"""`client.jobs`: work that the server does in the background."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Unpack, cast

from lookalike_client.connection import Connection, given
from lookalike_types.errors import InvalidRequest, error_of
from lookalike_types.files import FolderPath, ListSource
from lookalike_types.options import ImportOptions, IndexOptions
from lookalike_types.replies import JobInfo
from lookalike_types.reports import IndexReport, OnProgress, Progress

POLL_SECONDS = 0.25


class Jobs:
    def __init__(self, server: Connection) -> None:
        self._server = server

    def allowed_folders(self) -> list[str]:
        """The folders that the operator has named, and that this key may index."""
        return list(self._server.send("GET", "/session").json()["allowed_folders"])

    def submit(self, folder: FolderPath | None = None, **options: Unpack[IndexOptions]) -> JobInfo:
        """Queue a run over one of the server's allowed folders, or over the known ones."""
        body = given(IndexOptions, options) | {"folder": None if folder is None else os.fsdecode(folder)}
        return self._server.ask(JobInfo, "POST", "/jobs", json=body)

    def submit_import(self, file: ListSource, **options: Unpack[ImportOptions]) -> JobInfo:
        """Send a list, and queue its import. The paths in it are the server's."""
        form = given(ImportOptions, options)
        if not isinstance(file, bytes):
            form["images"] = form.get("images") or os.path.dirname(os.path.abspath(file))
        try:
            data = file if isinstance(file, bytes) else Path(file).read_bytes()
        except OSError as error:
            raise InvalidRequest(f"{os.fsdecode(file)} cannot be read: {error.strerror}.") from error
        return self._server.ask(JobInfo, "POST", "/imports", form=form, files={"file": ("list", data)})

    def get(self, job_id: int, collection: str | None = None) -> JobInfo:
        return self._server.ask(JobInfo, "GET", f"/jobs/{job_id:d}", query={"collection": collection})

    def cancel(self, job_id: int, collection: str | None = None) -> JobInfo:
        """Stop a job. What it has committed stays. A finished job is left as it is."""
        return self._server.ask(JobInfo, "DELETE", f"/jobs/{job_id:d}", query={"collection": collection})

    def wait(self, job_id: int, on_poll: Callable[[JobInfo], None] = lambda _: None) -> JobInfo:
        """Return a job once it has ended, in whatever state. If `on_poll` raises, the job is cancelled."""
        while True:
            job = self.get(job_id)
            try:
                on_poll(job)
            except Exception:
                self.cancel(job_id)
                raise
            if job.state not in ("queued", "running"):
                return job
            time.sleep(POLL_SECONDS)

    def run_index(
        self, folders: FolderPath | Iterable[FolderPath], on_progress: OnProgress, options: IndexOptions
    ) -> IndexReport:
        """Run a job for each folder in turn, and add up their reports."""
        total = IndexReport()
        named: list[FolderPath | None] = (
            [folders] if isinstance(folders, str | bytes | os.PathLike) else [*folders]
        )
        for folder in named or [None]:
            job = self.wait(self.submit(folder, **options).id, lambda now: on_progress(progress_of(now)))
            if not cast(IndexReport, job.report).folder_errors:  # `Library` reports those, and does not raise
                check_done(job)
            for name, part in vars(job.report).items():
                setattr(total, name, _sum(getattr(total, name), part))
        return total

    def list(self, collection: str | None = None) -> list[JobInfo]:
        """A collection's latest twenty jobs, the newest first."""
        found = self._server.send("GET", "/jobs", query={"collection": collection}).json()["jobs"]
        return [JobInfo.model_validate(job) for job in found]


def progress_of(job: JobInfo) -> Progress:
    return Progress(
        job.stage or job.state, job.done, job.total, None if job.kind == "duplicates" else job.report
    )


def check_done(job: JobInfo) -> None:
    """Raise the error of a job that failed or was cancelled."""
    if job.state != "done":
        raise error_of(job.error_code or "error", job.error or f"Job {job.id} was {job.state}.")


def _sum(first: Any, second: Any) -> Any:
    return dict(Counter(first) + Counter(second)) if isinstance(first, dict) else first + second
