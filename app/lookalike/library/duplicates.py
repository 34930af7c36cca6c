"""Report groups of duplicates, and remember those that users have dismissed. No file is touched."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from lookalike.duplicates.edited import edited_families
from lookalike.duplicates.listing import FileGroup, list_groups
from lookalike.duplicates.search import DuplicateSearch
from lookalike.library.jobs import enqueue, unfinished_like
from lookalike.lists.writing import csv_chunks
from lookalike.search.store import Store, image_reply, known_images
from lookalike_indexer.catalog import duplicates, images, jobs, moves
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.duplicates import Selection
from lookalike_types.errors import Busy, InvalidRequest
from lookalike_types.options import DuplicateOptions, DuplicateScope
from lookalike_types.replies import DuplicateFile, DuplicateGroup, Duplicates, UncheckedFile
from lookalike_types.reports import OnProgress, Progress
from lookalike_types.validation import checked

INLINE_SECONDS = 2  # for a caller that does not wait, before the work becomes a job
LISTED_UNCHECKED = 100
QUICK_STAGE = "checking files"


class _TakesLong(Exception):
    pass


class DuplicateFinder:
    """Runs searches for duplicates, one at a time for each collection, and pages their groups."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._locks: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)

    def page(self, options: DuplicateOptions, on_progress: OnProgress) -> Duplicates:
        """Give one page of groups. Without `wait`, a search that takes long is handed to a job."""
        if options["wait"]:
            return self._page(options, on_progress)
        collection = self._store.collection(options["collection"])
        self._selection(collection, options)  # so that bad options are refused here, and not in a job
        scope = {name: options.get(name) for name in ("level", "filter", "against")}
        job = unfinished_like(self._store, collection, "duplicates", scope)
        deadline = time.monotonic() + INLINE_SECONDS

        def until_deadline(progress: Progress) -> None:
            # Files are checked for every answer, so a job could not do that ahead.
            if progress.stage != QUICK_STAGE and time.monotonic() > deadline:
                raise _TakesLong

        try:
            if job is None:
                return self._page(options, until_deadline)
        except _TakesLong:
            job = enqueue(self._store, collection, "duplicates", scope)
        return Duplicates(groups=[], total=0, reclaimable_bytes=0, next_offset=None, job=job)

    def run_job(self, job: jobs.Job, on_progress: OnProgress) -> None:
        self._page(checked(DuplicateOptions, job.options | {"collection": job.collection}), on_progress)

    def find(
        self,
        scope: DuplicateScope,
        on_progress: OnProgress,
        *,
        with_uploads: bool = True,
        with_forgotten: bool = False,
    ) -> tuple[list[FileGroup], DuplicateSearch]:
        """Find all the groups. The search that found them comes too, for its verdicts and unchecked files."""
        collection = self._store.collection(scope["collection"])
        selection = self._selection(collection, scope)._replace(
            with_uploads=with_uploads, with_forgotten=with_forgotten
        )
        names = [collection.name, *filter(None, [scope.get("against")])]

        def until_stopping(progress: Progress) -> None:
            if self._store.tasks.stopping.is_set():
                raise Busy("Lookalike is shutting down. Try again once it is back.")
            on_progress(progress)

        with self._collection_lock(collection, until_stopping):
            search = DuplicateSearch(self._store, selection, scope.get("filter"), until_stopping)
            groups = search.identical() if scope["level"] == "identical" else search.same()
            families = [[group] for group in groups]
            if scope["level"] == "edited":
                families = edited_families(search, groups, names)
        with self._store.database.read() as db:
            dismissed = duplicates.dismissed(db, collection.id)
        listed = list_groups(families, search.disk, dismissed)
        return [
            group
            for group in listed
            if len({entry.file.image.collection for entry in group.entries}) == len(names)
        ], search

    def dismiss(self, image_ids: Sequence[int], collection: str) -> None:
        owner = self._store.collection(collection)
        if len(set(image_ids)) < 2:
            raise InvalidRequest("Name at least two images that are not duplicates of each other.")
        with self._store.database.write() as db:
            named = known_images(db, sorted(set(image_ids)))
            if all(image.collection_id != owner.id for image in named):
                raise InvalidRequest(f"None of these images is in {owner.name!r}. Name their `collection`.")
            duplicates.dismiss(db, owner.id, [image.hash for image in named])

    def reconsider(self, image_ids: Sequence[int] | None, collection: str) -> int:
        owner = self._store.collection(collection)
        with self._store.database.write() as db:
            hashes = None if image_ids is None else [image.hash for image in known_images(db, image_ids)]
            return duplicates.drop_dismissals(db, owner.id, hashes)

    def _page(self, options: DuplicateOptions, on_progress: OnProgress) -> Duplicates:
        groups, search = self.find(options, on_progress)
        collection_id = search.selection.collection_id
        with self._store.database.read() as db:
            has_forgotten = images.page(db, collection_id, images.IN_STATE["forgotten"], limit=1)
            held = moves.held_pictures(db, collection_id)
            dismissed = {
                token for tokens in duplicates.dismissed(db, collection_id).values() for token in tokens
            }
        listed_bytes = on_disk = _reclaimable(groups)
        if has_forgotten and options["level"] != "edited":  # forgetting a file frees none of its space
            on_disk = max(listed_bytes, _reclaimable(self.find(options, on_progress, with_forgotten=True)[0]))
        start, limit = options["offset"], options["limit"]
        end = len(groups) if limit is None else start + limit
        shown = groups[start:end]
        search.verdicts.load([entry.file.image.content_id for group in shown for entry in group.entries])
        replies = [_group_reply(group, search) for group in shown]
        search.verdicts.save()
        return Duplicates(
            groups=replies,
            total=len(groups),
            reclaimable_bytes=on_disk,
            forgotten_bytes=on_disk - listed_bytes,
            next_offset=end if end < len(groups) else None,
            unchecked=[
                image_reply(UncheckedFile, image, reason=reason)
                for image, reason in search.disk.unchecked[:LISTED_UNCHECKED]
            ],
            unchecked_total=len(search.disk.unchecked),
            warnings=search.disk.warnings(),
            dismissed=len(dismissed),
            held=sum(map(os.path.lexists, held)),
            can_dedupe=self._store.settings.allow_dedupe,
        )

    def _selection(self, collection: Collection, scope: DuplicateScope) -> Selection:
        against = self._store.collection(name) if (name := scope.get("against")) else None
        if against and against.id == collection.id:
            raise InvalidRequest("`against` names the collection itself. Name another, or leave it out.")
        allowed = self._store.filter(collection, scope.get("filter"))
        return Selection(collection.id, allowed, against.id if against else None)

    @contextmanager
    def _collection_lock(self, collection: Collection, on_progress: OnProgress) -> Iterator[None]:
        """Allow one search at a time in a collection, so that a second finds the first one's verdicts."""
        lock = self._locks[collection.id]
        while not lock.acquire(timeout=0.2):
            on_progress(Progress("waiting for another search"))
        try:
            yield
        finally:
            lock.release()


def _reclaimable(groups: Sequence[FileGroup]) -> int:
    return sum(group.reclaimable_bytes for group in groups)


def _group_reply(group: FileGroup, search: DuplicateSearch) -> DuplicateGroup:
    return DuplicateGroup(
        images=[
            image_reply(
                DuplicateFile,
                file.image,
                reason=reason,
                frames=search.verdicts.frames(file.image),
                modified_at=_time_of(file.image.mtime_ns),
            )
            for file, reason, *_ in group.entries
        ],
        identical=len({entry.file.image.hash for entry in group.entries}) == 1,
        edited=any(not entry.is_spare for entry in group.entries[1:]),
        reason=group.entries[0].reason,
        reclaimable_bytes=group.reclaimable_bytes,
    )


def _time_of(nanoseconds: int | None) -> str | None:
    if nanoseconds is None:
        return None
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=nanoseconds // 10**9)).isoformat()


def as_csv(reply: Duplicates) -> bytes:
    """Write the groups as CSV: a row for each file, with its group's number."""
    fields = (
        "id",
        "collection",
        "folder",
        "path",
        "width",
        "height",
        "size",
        "frames",
        "taken_at",
        "modified_at",
        "label",
        "reason",
    )
    rows = (
        [number, "no" if place else "yes", *(getattr(image, name) for name in fields)]
        for number, group in enumerate(reply.groups, 1)
        for place, image in enumerate(group.images)
    )
    return b"".join(csv_chunks(["group", "best", *fields], rows))
