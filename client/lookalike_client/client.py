"""`Client`: a server's index, called as a `Library` is."""

import base64
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import IO, Any, Self, Unpack, cast

from lookalike_client.collections import Collections
from lookalike_client.connection import Connection, Reply, given, upload
from lookalike_client.images import Images
from lookalike_client.jobs import Jobs, check_done, progress_of
from lookalike_types.errors import InvalidRequest, LookalikeError
from lookalike_types.files import FolderPath, ListSource, export_format, written_whole
from lookalike_types.options import (
    MAX_BATCH,
    MAX_LIMIT,
    BatchQuery,
    ClassifyOptions,
    ClusterOptions,
    DedupeChoices,
    Dismissal,
    DismissalUndo,
    DuplicateOptions,
    ExportOptions,
    ImportOptions,
    IndexOptions,
    ListOptions,
    SearchOptions,
    UndoOptions,
)
from lookalike_types.pictures import PictureSource, check_is_batch, picture_bytes
from lookalike_types.replies import (
    Affected,
    BatchReply,
    Changes,
    Classification,
    Clusters,
    CollectionInfo,
    Comparison,
    DedupeReport,
    Duplicates,
    JobInfo,
    SearchFailure,
    SearchReply,
)
from lookalike_types.reports import ExportReport, ImportReport, IndexReport, OnProgress

# A request carries about this much, unless one picture is larger.
BATCH_BYTES = 8 * 2**20

# Shown the plan, it says whether to carry it out.
Confirm = Callable[[DedupeReport], bool]


class Client:
    """Calls a Lookalike server. Threads can share one. Each error raised on purpose is a `LookalikeError`.

    While the server is busy, a call waits as `Retry-After` says, for up to `retry_seconds` in all.
    `http_options` are those of `httpx2.Client`, such as `verify`. A collection that is left out is the
    key's own, or else the default one.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout: float | None = 300,
        retry_seconds: float = 60,
        **http_options: Any,
    ) -> None:
        self._server = Connection(url, key, retry_seconds, timeout=timeout, **http_options)
        self.images = Images(self._server)
        self.collections = Collections(self._server)
        self.jobs = Jobs(self._server)

    def index(
        self,
        folders: FolderPath | Iterable[FolderPath] = (),
        *,
        on_progress: OnProgress = lambda _: None,
        **options: Unpack[IndexOptions],
    ) -> IndexReport:
        """Index folders on the server or, given none, the known ones. It waits for a job for each."""
        return self.jobs.run_index(folders, on_progress, options)

    def import_list(
        self, file: ListSource, *, on_progress: OnProgress = lambda _: None, **options: Unpack[ImportOptions]
    ) -> ImportReport:
        """Add or update the pictures of a CSV, Excel or JSON Lines file, and wait for that job."""
        return cast(ImportReport, self._wait(self.jobs.submit_import(file, **options), on_progress).report)

    def export(self, file: str | os.PathLike[str], **options: Unpack[ExportOptions]) -> ExportReport:
        """Write a .csv or .jsonl list as `export_chunks` gives it, or an .npz file of vectors, or both."""
        target, chosen = Path(file), given(ExportOptions, options)
        method = chosen.pop("vectors", None)
        if chosen.pop("pictures", False):
            raise InvalidRequest("`pictures` is for the server's own machine: run `lookalike export` there.")
        kind = export_format(target, method)
        listed = self.images.list(limit=1, **chosen)
        report = ExportReport(images=listed.total if kind else 0, warnings=listed.warnings)
        if method:
            import numpy as np

            arrays = self.images.vectors(method, **chosen)
            report.vectors = len(arrays.ids)
            with _writing(target.with_suffix(".npz"), report) as output:
                np.savez(output, **arrays._asdict())
        if kind:
            with _writing(target, report) as output:
                output.writelines(self.export_chunks(format=kind, **chosen))
        return report

    def export_chunks(self, **options: Unpack[ListOptions]) -> Iterator[bytes]:
        """A list that `import_list` reads back, in pieces. A stored picture is named by its hash."""
        return self._server.download("/export", given(ListOptions, options))

    def search(self, picture: PictureSource | None = None, **options: Unpack[SearchOptions]) -> SearchReply:
        """Find the images most like a picture, or those that the options alone describe."""
        if picture is None:
            return self._server.ask(SearchReply, "POST", "/search", json=given(SearchOptions, options))
        return self._with_picture(SearchReply, "/search/upload", picture, given(SearchOptions, options))

    def search_many(
        self, queries: Iterable[PictureSource | BatchQuery], **options: Unpack[SearchOptions]
    ) -> list[SearchReply | SearchFailure]:
        """Run many searches, in batches. Each query is a picture, or a dict of options and `picture`.

        The replies come in order. A query that is refused gives a `SearchFailure`, and the rest go on.
        """
        check_is_batch(queries)
        shared = given(SearchOptions, options)
        replies: list[SearchReply | SearchFailure] = []
        for batch in _batches(map(_as_json, queries)):
            body = shared | {"queries": [query for query in batch if isinstance(query, dict)]}
            answers = iter(self._server.ask(BatchReply, "POST", "/search/batch", json=body).replies)
            replies += (next(answers) if isinstance(query, dict) else query for query in batch)
        return replies

    def ranked_ids(self, picture: PictureSource | None = None, **options: Unpack[SearchOptions]) -> list[int]:
        """The ids of a whole search, best first. It takes a request for each thousand."""
        data = None if picture is None else picture_bytes(picture)
        ids: list[int] = []
        offset: int | None = 0
        while offset is not None:
            options["limit"], options["offset"] = MAX_LIMIT, offset
            reply = self.search(data, **options)
            ids += (result.id for result in reply.results)
            offset = reply.next_offset
        return ids

    def classify(
        self, picture: PictureSource | None = None, **options: Unpack[ClassifyOptions]
    ) -> Classification:
        """Label a picture by the vote of the nearest labelled images."""
        return self._with_picture(Classification, "/classify", picture, given(ClassifyOptions, options))

    def compare(
        self, first: PictureSource | int, second: PictureSource | int, collection: str | None = None
    ) -> Comparison:
        """Score two pictures by each method of a collection. Each is a picture or an image's id."""
        parts = dict(
            (f"{name}_id", (None, str(one))) if isinstance(one, int | Integral) else (name, upload(one))
            for name, one in (("first", first), ("second", second))
        )
        return self._server.ask(Comparison, "POST", "/compare", query={"collection": collection}, files=parts)

    def duplicates(
        self, *, on_progress: OnProgress = lambda _: None, **options: Unpack[DuplicateOptions]
    ) -> Duplicates:
        """One page of the groups of copies. `on_progress` may raise to cancel the search."""

        def ask(**more: object) -> Duplicates:
            return self._server.ask(Duplicates, "GET", "/duplicates", query=query | more)

        query = given(DuplicateOptions, options)
        wants_all = options.get("limit", 0) is None
        if wants_all:
            query["limit"] = MAX_LIMIT
        found = ask(wait=False)
        if found.job and options.get("wait") is not False:
            self._wait(found.job, on_progress)
            found = ask(wait=True)
        while wants_all and found.next_offset is not None:
            more = ask(wait=True, offset=found.next_offset)
            found.groups, found.next_offset = found.groups + more.groups, more.next_offset
        return found

    def dismiss_duplicates(self, ids: Sequence[int], collection: str | None = None) -> None:
        """Mark images as not duplicates of each other. It outlasts moves and new indexing."""
        body = given(Dismissal, {"ids": ids})
        self._server.send("POST", "/duplicates/dismiss", query={"collection": collection}, json=body)

    def reconsider_duplicates(self, ids: Sequence[int] | None, collection: str | None = None) -> int:
        """Take back the dismissals that name any of these images, or all with None. Returns how many."""
        query, body = {"collection": collection}, given(DismissalUndo, {"ids": ids})
        return self._server.ask(Affected, "POST", "/duplicates/reconsider", query=query, json=body).count

    def dedupe(self, *, confirm: Confirm | None = None, **options: Unpack[DedupeChoices]) -> DedupeReport:
        """Move spare copies to the server's holding folder, if `confirm` accepts the plan."""
        return self._move("/dedupe", given(DedupeChoices, options), confirm)

    def undo_dedupe(self, *, confirm: Confirm | None = None, **options: Unpack[UndoOptions]) -> DedupeReport:
        """Put back the files that `dedupe` moved, with their ids and times. Nothing is overwritten."""
        return self._move("/dedupe/undo", given(UndoOptions, options), confirm)

    def clusters(self, **options: Unpack[ClusterOptions]) -> Clusters:
        """A collection's groups of look-alikes, or the finer groups within one of them."""
        return self._server.ask(Clusters, "GET", "/clusters", query=given(ClusterOptions, options))

    def status(self, collection: str | None = None) -> CollectionInfo:
        return self.collections.get(collection)

    def changes(self, collection: str | None = None) -> Changes:
        """What a caller polls to follow a collection: its version, and its jobs' progress."""
        return self._server.ask(Changes, "GET", "/changes", query={"collection": collection})

    def check_health(self) -> None:
        self._server.send("GET", "/healthz", prefix="")

    def url(self, path: str) -> str:
        """The full address of a reply's `thumbnail_url` or `file_url`."""
        return str(self._server.http.base_url).rstrip("/") + path

    def close(self) -> None:
        self._server.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self, job: JobInfo, on_progress: OnProgress) -> JobInfo:
        job = self.jobs.wait(job.id, lambda now: on_progress(progress_of(now)))
        check_done(job)
        return job

    def _move(self, path: str, options: dict[str, Any], confirm: Confirm | None) -> DedupeReport:
        """With `confirm`, ask for the plan first, and then move only the files that it showed."""
        if confirm and not options.get("dry_run"):
            plan = self._move(path, options | {"dry_run": True}, None)
            if not (plan.files and confirm(plan)):
                return plan
            options = options | {"only": [file.id for file in plan.files]}
        return self._server.ask(DedupeReport, "POST", path, json=options, timeout=None)

    def _with_picture(
        self, reply: type[Reply], path: str, picture: PictureSource | None, options: dict[str, Any]
    ) -> Reply:
        # An empty part stands for none, and keeps the body multipart.
        image = (None, b"") if picture is None else upload(picture)
        return self._server.ask(reply, "POST", path, form=options, files={"image": image})


@contextmanager
def _writing(target: Path, report: ExportReport) -> Iterator[IO[bytes]]:
    with written_whole(target) as path, path.open("wb") as file:
        yield file
    report.files.append(str(target))


def _as_json(query: PictureSource | BatchQuery) -> dict[str, Any] | SearchFailure:
    options = dict(query) if isinstance(query, Mapping) else {"picture": query}
    picture: Any = options.pop("picture", None)
    try:
        encoded = None if picture is None else base64.b64encode(picture_bytes(picture)).decode()
        return given(SearchOptions, options) | {"image_base64": encoded}
    except LookalikeError as error:
        return SearchFailure(status=error.status, code=error.code, detail=str(error))


def _batches(
    queries: Iterable[dict[str, Any] | SearchFailure],
) -> Iterator[list[dict[str, Any] | SearchFailure]]:
    batch: list[dict[str, Any] | SearchFailure] = []
    total = 0
    for query in queries:
        size = len(query["image_base64"] or "") if isinstance(query, dict) else 0
        if batch and (len(batch) == MAX_BATCH or total + size > BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(query)
        total += size
    if batch:
        yield batch
