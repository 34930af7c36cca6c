"""`library.jobs`: work in the background. Jobs live in the database, so any server can run them."""

import os
from collections.abc import Mapping
from typing import Any, Unpack

from lookalike import restrictions
from lookalike.library import importing
from lookalike.library.indexing import Indexing
from lookalike.search.store import Store
from lookalike_indexer.catalog import collections, folders, jobs
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.paths import as_text, relative_to, resolved, spellings
from lookalike_indexer.sync import roots
from lookalike_types.errors import FolderUnavailable, Forbidden, NotFound
from lookalike_types.files import FolderPath, ListSource
from lookalike_types.options import DEFAULT_COLLECTION, ImportOptions, IndexOptions
from lookalike_types.replies import JobInfo
from lookalike_types.reports import JobKind, OnProgress, Progress
from lookalike_types.validation import checked


class Jobs:
    def __init__(self, store: Store, indexing: Indexing) -> None:
        self._store = store
        self._indexing = indexing

    def allowed_folders(self) -> list[str]:
        """The folders that the operator has named, in the settings or to `lookalike index`."""
        return sorted(map(as_text, self._allowed()))

    def submit(self, folder: FolderPath | None = None, **options: Unpack[IndexOptions]) -> JobInfo:
        """Queue a run over one folder, or over the known ones."""
        wanted = checked(IndexOptions, options)
        path = None if folder is None else resolved(folder)
        self._indexing.check([path] if path else [], wanted)
        collection = self._store.collection(wanted["collection"], create=path is not None)
        return enqueue(self._store, collection, "index", wanted, path)

    def submit_if_allowed(self, folder: str | None, **options: Unpack[IndexOptions]) -> JobInfo:
        """As `submit`, for a caller who is not the operator, and so cannot undo the operator's exclusions."""
        options["excludes"] = options.get("excludes") or None
        if folder is None:
            return self.submit(None, **options)
        path = max(map(resolved, sorted(spellings(folder))), key=os.path.exists)
        if not self._may_index(path):
            raise Forbidden(
                "That folder is outside those that this server may index. Whoever runs it can name more, "
                "with `lookalike serve FOLDER` or LOOKALIKE_ALLOWED_FOLDERS."
            )
        return self.submit(path, **options)

    def submit_import(self, file: ListSource, **options: Unpack[ImportOptions]) -> JobInfo:
        """Queue an import. It reads only within the allowed folders, and fetches only from listed hosts."""
        wanted = checked(ImportOptions, options)
        data, base = importing.read_for_job(self._store, file, wanted)
        allowed = [folder.hex() for folder in sorted(self._allowed())]
        try:
            collection = self._store.collection(wanted["collection"], create=not wanted["dry_run"])
        except NotFound:
            collection = None
        return enqueue(self._store, collection, "import", {**wanted, "allowed": allowed}, base, data)

    def get(self, job_id: int, collection: str | None = None) -> JobInfo:
        with self._store.database.read() as db:
            if (job := jobs.find(db, job_id)) and restrictions.may_see(job.collection, collection):
                return _info(job)
        raise NotFound(f"There is no job {job_id}. Only the last {jobs.KEPT_WHEN_FINISHED} are kept.")

    def cancel(self, job_id: int, collection: str | None = None) -> JobInfo:
        """Stop a job. What it has committed stays. A finished job is left as it is."""
        self.get(job_id, collection)
        with self._store.database.write() as db:
            jobs.cancel(db, job_id)
        return self.get(job_id)

    def list(self, collection: str = DEFAULT_COLLECTION) -> list[JobInfo]:
        """A collection's latest twenty jobs, the newest first."""
        collection_id = self._store.collection(collection).id
        with self._store.database.read() as db:
            return [_info(job) for job in jobs.of_collection(db, collection_id)]

    def _may_index(self, path: bytes) -> bool:
        allowed = self._allowed()
        with self._store.database.read() as db:
            excluded = roots.is_excluded(db, path)
        return path in allowed or (not excluded and any(relative_to(outer, path) for outer in allowed))

    def _allowed(self) -> set[bytes]:
        if name := restrictions.only_collection():  # any other folder may hold another collection's pictures
            with self._store.database.read() as db:
                own = collections.find(db, name)
                return {folder.path for folder in folders.every(db, own.id)} if own else set()
        with self._store.database.read() as db:
            known = {folder.path for folder in folders.every(db)}
        return known | set(map(resolved, self._store.settings.allowed_folders))


def enqueue(
    store: Store,
    collection: Collection | None,
    kind: JobKind,
    options: Mapping[str, Any],
    folder: bytes | None = None,
    file: bytes | None = None,
) -> JobInfo:
    """Queue a job for the handler that `Library.start` names for its kind. A full queue raises `Busy`."""
    with store.database.write() as db:
        job = jobs.find(
            db, jobs.enqueue(db, collection.id if collection else None, kind, dict(options), folder, file)
        )
    assert job is not None
    return _info(job)


def unfinished_like(
    store: Store, collection: Collection, kind: JobKind, options: Mapping[str, Any]
) -> JobInfo | None:
    """The job that is already waiting or running with these options, if there is one."""
    with store.database.read() as db:
        for job in jobs.of_collection(db, collection.id):
            if (job.kind, job.options) == (kind, options) and job.state in ("queued", "running"):
                return _info(job)
    return None


def run_index_job(indexing: Indexing, job: jobs.Job, on_progress: OnProgress) -> None:
    report = indexing.run(
        [job.folder] if job.folder else [],
        checked(IndexOptions, job.options | {"collection": job.collection}),
        on_progress,
    )
    on_progress(Progress("finished", report.files, report.files, report))
    if report.folder_errors:
        raise FolderUnavailable(" ".join(report.folder_errors))


def _info(job: jobs.Job) -> JobInfo:
    folder = None if job.folder is None else as_text(job.folder)
    return JobInfo(
        id=job.id,
        kind=job.kind,
        collection=job.collection,
        folder=folder,
        state=job.state,
        error=job.error,
        **job.progress,
    )
