"""Importing a list of pictures, at once or as a job."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from lookalike.library.importing.run import ImportRun
from lookalike.library.indexing import Indexing
from lookalike.lists.reading import PictureList
from lookalike.search.store import Store
from lookalike_indexer.catalog import jobs
from lookalike_indexer.paths import resolved
from lookalike_types.errors import InvalidRequest
from lookalike_types.files import ListSource
from lookalike_types.options import ImportOptions
from lookalike_types.reports import ImportReport, OnProgress, Progress
from lookalike_types.validation import checked


def import_list(
    store: Store,
    indexing: Indexing,
    source: ListSource,
    options: ImportOptions,
    on_progress: OnProgress,
    cores: int | None,
) -> ImportReport:
    """Import for the operator, who may name any path."""
    with _opened(source) as file:
        run = ImportRun(store, indexing, options, _base(source, options), None, on_progress, cores)
        return run.run(PictureList(file, options))


def read_for_job(store: Store, source: ListSource, options: ImportOptions) -> tuple[bytes, bytes | None]:
    """A list's bytes, and the folder that its paths start from. A bad header is refused here, at once."""
    with _opened(source) as file:
        data = file.read(store.settings.max_upload_bytes + 1)
    store.settings.check_upload_size(len(data))
    PictureList(io.BytesIO(data), options)
    return data, _base(source, options)


def run_import_job(store: Store, indexing: Indexing, job: jobs.Job, on_progress: OnProgress) -> None:
    """Import for a caller, who may name only the folders that were allowed when the job was queued."""
    given = job.options | {"collection": job.collection}
    allowed = list(map(bytes.fromhex, given.pop("allowed")))
    options = checked(ImportOptions, given)
    with store.database.read() as db:
        data = jobs.file_of(db, job.id) or b""
    run = ImportRun(store, indexing, options, job.folder, allowed, on_progress)
    on_progress(Progress("reading", report=run.report))
    report = run.run(PictureList(io.BytesIO(data), options))
    on_progress(Progress("finished", report.rows, report.rows, report))


def _base(source: ListSource, options: ImportOptions) -> bytes | None:
    if folder := options.get("images"):
        return os.path.abspath(os.path.expanduser(os.fsencode(folder)))
    return None if isinstance(source, bytes) else resolved(os.path.dirname(os.path.abspath(source)))


@contextmanager
def _opened(source: ListSource) -> Iterator[IO[bytes]]:
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb")  # noqa: SIM115
    except OSError as error:
        raise InvalidRequest(f"{os.fsdecode(source)} cannot be read: {error.strerror}.") from error
    with file:
        yield file if file.seekable() else io.BytesIO(file.read())
