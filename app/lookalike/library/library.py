"""`Library`: an index, opened."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

import cv2
from threadpoolctl import threadpool_limits

from lookalike.library.clusters import list_clusters
from lookalike.library.collections import Collections
from lookalike.library.exporting import Export
from lookalike.library.folders import Folders
from lookalike.library.images import Images
from lookalike.library.importing import import_list, run_import_job
from lookalike.library.indexing import Indexing
from lookalike.library.job_runner import JobHandler, JobRunner
from lookalike.library.jobs import Jobs, run_index_job
from lookalike.library.keys import Keys
from lookalike.library.searching import Searching
from lookalike.library.watcher import Watcher
from lookalike.search import methods
from lookalike.search.engine import Search
from lookalike.search.pictures import read_picture
from lookalike.search.store import Store
from lookalike.settings import SettingOptions, load_settings
from lookalike.stages import Stages
from lookalike_indexer.caching import cached_property
from lookalike_indexer.catalog import backup, transfer
from lookalike_indexer.paths import resolved
from lookalike_types.files import FolderPath, ListSource
from lookalike_types.options import (
    DEFAULT_COLLECTION,
    BatchQuery,
    ClassifyOptions,
    ClusterOptions,
    DedupeOptions,
    DuplicateOptions,
    ExportOptions,
    ImportOptions,
    IndexOptions,
    ListOptions,
    SearchOptions,
    UndoOptions,
)
from lookalike_types.pictures import PictureSource
from lookalike_types.replies import (
    Changes,
    Classification,
    Clusters,
    CollectionInfo,
    Comparison,
    DedupeReport,
    Duplicates,
    SearchFailure,
    SearchReply,
)
from lookalike_types.reports import (
    ExportReport,
    ImportReport,
    IndexReport,
    JobKind,
    OnProgress,
    Progress,
)
from lookalike_types.validation import checked

if TYPE_CHECKING:
    from lookalike.library.dedupe import Dedupe
    from lookalike.library.duplicates import DuplicateFinder


class Library:
    """Index pictures and search them. Threads can share one, and several processes can open one index.

    `settings` are the fields of `Settings`; those left out come from `LOOKALIKE_*` variables.
    Every error raised on purpose is a `LookalikeError`.
    """

    def __init__(
        self, data: str | os.PathLike[str] | None = None, **settings: Unpack[SettingOptions]
    ) -> None:
        self.settings = load_settings(data, **settings)
        self._store = store = Store(self.settings)
        self._services = ExitStack()
        # Threads slow work on arrays this small, and change its last bits from one process to the next.
        self._services.enter_context(threadpool_limits(1, "blas"))
        self._services.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(0)
        self._indexing = Indexing(store)
        self._searching = Searching(store)
        self.images = Images(store)
        self.folders = Folders(store)
        self.collections = Collections(store)
        self.jobs = Jobs(store, self._indexing)
        self.keys = Keys(store.database)

    def index(
        self,
        folders: FolderPath | Iterable[FolderPath] = (),
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        on_progress: OnProgress = lambda _: None,
        **options: Unpack[IndexOptions],
    ) -> IndexReport:
        """Describe what is new or changed in these folders or, given none, in the known ones.

        `scheduler` is the address of a Dask cluster.
        """
        named = [folders] if isinstance(folders, str | bytes | os.PathLike) else folders
        paths = list(map(resolved, named))
        return self._indexing.run(paths, checked(IndexOptions, options), on_progress, workers, scheduler)

    def import_list(
        self,
        file: ListSource,
        *,
        workers: int | None = None,
        on_progress: OnProgress = lambda _: None,
        **options: Unpack[ImportOptions],
    ) -> ImportReport:
        """Add or update the pictures of a CSV, Excel or JSON Lines file. Its columns become metadata."""
        wanted = checked(ImportOptions, options)
        return import_list(self._store, self._indexing, file, wanted, on_progress, workers)

    def export(self, file: str | os.PathLike[str], **options: Unpack[ExportOptions]) -> ExportReport:
        """Write a .csv or .jsonl list that `import_list` reads back, or an .npz file of vectors."""
        wanted = checked(ExportOptions, options)
        return Export(self._store, wanted).write(Path(file), wanted)

    def export_chunks(self, **options: Unpack[ListOptions]) -> Iterator[bytes]:
        """The same list in pieces, with no files beside it: a stored picture is named by its hash."""
        wanted = checked(ListOptions, options)
        return Export(self._store, wanted).chunks(wanted["format"])

    def search(self, picture: PictureSource | None = None, **options: Unpack[SearchOptions]) -> SearchReply:
        """Find the images most like a picture, or those that the options alone describe."""
        return self._searching.search(options, _bytes(picture))

    def search_many(
        self, queries: Iterable[PictureSource | BatchQuery], **options: Unpack[SearchOptions]
    ) -> list[SearchReply | SearchFailure]:
        """Run many searches on all cores. Each query is a picture, or a dict of options and `picture`.

        The replies come in order. A query that is refused gives a `SearchFailure`, and the rest go on.
        """
        return self._searching.search_many(queries, options)

    def ranked_ids(self, picture: PictureSource | None = None, **options: Unpack[SearchOptions]) -> list[int]:
        """The ids of a whole search, best first, without the cost of reading each image's details."""
        return Search(self._store, options, _bytes(picture)).ids()

    def classify(
        self, picture: PictureSource | None = None, **options: Unpack[ClassifyOptions]
    ) -> Classification:
        """Label a picture by the vote of the nearest labelled images."""
        return self._searching.classify(options, _bytes(picture))

    def compare(
        self, first: PictureSource | int, second: PictureSource | int, collection: str = DEFAULT_COLLECTION
    ) -> Comparison:
        """Score two pictures by each method of a collection. Each is a picture or an image's id."""
        one, other = (
            int(given) if isinstance(given, int | Integral) else read_picture(given)
            for given in (first, second)
        )
        return self._searching.compare(one, other, collection)

    def duplicates(
        self, *, on_progress: OnProgress = lambda _: None, **options: Unpack[DuplicateOptions]
    ) -> Duplicates:
        """One page of the groups of copies. `on_progress` may raise to cancel the search."""
        wanted = checked(DuplicateOptions, options)
        if options.get("limit", 0) is None:  # here it means all, and not the default
            wanted["limit"] = None
        return self._duplicates.page(wanted, on_progress)

    def dismiss_duplicates(self, ids: Sequence[int], collection: str = DEFAULT_COLLECTION) -> None:
        """Mark images as not duplicates of each other. It outlasts moves and new indexing."""
        self._duplicates.dismiss(ids, collection)

    def reconsider_duplicates(self, ids: Sequence[int] | None, collection: str = DEFAULT_COLLECTION) -> int:
        """Take back the dismissals that name any of these images, or all with None. Returns how many."""
        return self._duplicates.reconsider(ids, collection)

    def dedupe(
        self,
        *,
        confirm: Callable[[DedupeReport], bool] = lambda plan: True,
        on_progress: OnProgress = lambda _: None,
        **options: Unpack[DedupeOptions],
    ) -> DedupeReport:
        """Move spare copies to a holding folder, if `confirm` accepts the plan. Nothing is deleted."""
        return self._dedupe.run(checked(DedupeOptions, options), confirm, on_progress)

    def undo_dedupe(
        self,
        *,
        confirm: Callable[[DedupeReport], bool] = lambda plan: True,
        on_progress: OnProgress = lambda _: None,
        **options: Unpack[UndoOptions],
    ) -> DedupeReport:
        """Put back the files that `dedupe` moved, with their ids and times. Nothing is overwritten."""
        return self._dedupe.undo(checked(UndoOptions, options), confirm, on_progress)

    def clusters(self, **options: Unpack[ClusterOptions]) -> Clusters:
        """A collection's groups of look-alikes, or the finer groups within one of them."""
        return list_clusters(self._store, checked(ClusterOptions, options))

    def status(self, collection: str = DEFAULT_COLLECTION) -> CollectionInfo:
        return self.collections.get(collection)

    def changes(self, collection: str = DEFAULT_COLLECTION) -> Changes:
        """What a caller polls to follow a collection: its version, and its jobs' progress."""
        jobs = self.jobs.list(collection)  # first, so that a job seen finished has its work in the version
        finished = [job for job in jobs if job.state not in ("queued", "running")]
        latest = {job.kind: job for job in reversed(finished)}.values()
        shown = [job for job in jobs if job not in finished or job in latest]
        return Changes(version=self.collections.version(collection), jobs=shown)

    def back_up(self, target: str | os.PathLike[str]) -> None:
        """Write every collection, uploads included, to one new file."""
        backup.back_up(self._store.database, Path(target))

    def restore(self, source: str | os.PathLike[str]) -> None:
        """Replace every collection with those of a backup."""
        backup.restore(self._store.database, Path(source))
        self._store.pictures.erase_all()  # some may be of uploads that the backup lacks

    def transfer(self, url: str, on_progress: OnProgress = lambda _: None) -> dict[str, int]:
        """Copy every collection into an empty PostgreSQL database; give each one's number of images."""
        with closing(Store(self.settings.model_copy(update={"database_url": url}))) as target:
            transfer.transfer(self._store.database, target.database, on_progress)
            copied = Collections(target)
            for name in copied.names():
                on_progress(Progress(f"indexing {name}"))
                collection = target.collection(name)
                target.indexes.update(collection, methods.switched_on(collection.methods))
            return {info.name: info.images for info in copied.list()}

    def warm_up(self, seconds: float = 0) -> None:
        """Load the kernels and indexes in the background, and wait at most `seconds` for that."""
        self._store.tasks.submit(lambda: self._searching.warm_up(self.collections.names()))
        self._store.tasks.wait(seconds)

    def start(self, *, watch: bool = False) -> None:
        """Begin what a server does in the background: run jobs and, if asked, watch the folders."""
        handlers: dict[JobKind, JobHandler] = {
            "duplicates": self._duplicates.run_job,
            "index": partial(run_index_job, self._indexing),
            "import": partial(run_import_job, self._store, self._indexing),
        }
        self._services.enter_context(closing(JobRunner(self._store.database, handlers)))
        if watch:
            self._services.enter_context(closing(Watcher(self._store, self.jobs)))

    def on_search(self, observer: Callable[[str, Stages], None]) -> None:
        """Tell `observer` each search's method and time by stage."""
        self._searching.on_search = observer

    def check_health(self) -> None:
        self._store.database.ping()

    def close(self) -> None:
        self._store.tasks.stopping.set()
        self._services.close()
        self._store.close()

    @cached_property
    def _duplicates(self) -> "DuplicateFinder":
        from lookalike.library.duplicates import DuplicateFinder  # which a search need not wait for

        return DuplicateFinder(self._store)

    @cached_property
    def _dedupe(self) -> "Dedupe":
        from lookalike.library.dedupe import Dedupe

        return Dedupe(self._store, self._duplicates)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _bytes(picture: PictureSource | None) -> bytes | None:
    return None if picture is None else read_picture(picture)
