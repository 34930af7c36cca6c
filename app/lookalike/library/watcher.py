"""Queue a run when files change, and at intervals too, since a network share sends no events."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lookalike.library.jobs import Jobs
from lookalike.search.store import Store
from lookalike_indexer.catalog import collections, folders
from lookalike_indexer.paths import join, relative_to
from lookalike_indexer.sync.exclusions import Exclusions
from lookalike_indexer.sync.walk import Walk
from lookalike_types.errors import LookalikeError

# Events are gathered until they have stopped for a moment, so that a file being copied is read whole.
QUIET_MS = 500
MAX_GATHER_MS = 10_000
POLL_SECONDS = 2.0

log = logging.getLogger("lookalike")


class Watched(NamedTuple):
    collection: str
    path: bytes
    excludes: list[str]


class Watcher:
    """Watches every collection's folders, on a thread of its own, until it is closed."""

    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store = store
        self._jobs = jobs
        self._stop = threading.Event()
        self._next_rescan = 0.0
        self._waiting: set[str] = set()  # collections that get a run once their jobs have ended
        self._thread = threading.Thread(target=self._work, name="lookalike-watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(POLL_SECONDS)

    def _work(self) -> None:
        while not self._stop.is_set():
            try:
                self._follow(self._watched())
            except LookalikeError as error:
                log.warning("Watching is paused: %s", error)
                self._stop.wait(POLL_SECONDS)

    def _follow(self, watched: list[Watched]) -> None:
        """Queue runs until the watch has to be set up anew."""
        self._waiting = {folder.collection for folder in watched}  # for what changed before the watch began
        for changed in self._changes(watched):
            if is_due := time.monotonic() >= self._next_rescan:
                self._next_rescan = time.monotonic() + self._store.settings.rescan_seconds
            self._queue({folder.collection for folder in watched if is_due or self._affects(folder, changed)})
            if self._watched() != watched:
                return

    def _queue(self, changed: set[str]) -> None:
        """Queue a run for each changed collection. One that waited for a cancelled job is dropped."""
        for name in changed | self._waiting:
            jobs = self._jobs.list(name)
            if any(job.state in ("queued", "running") for job in jobs):
                self._waiting.add(name)
                continue
            if name in changed or not (jobs and jobs[0].state == "cancelled"):
                self._jobs.submit(collection=name)
            self._waiting.discard(name)

    def _changes(self, watched: list[Watched]) -> Iterator[list[bytes]]:
        """Yield the changed paths every few seconds, even if there are none."""
        try:
            if watched:
                yield from file_events(watched, self._stop)
                return
        except (OSError, RuntimeError, ValueError) as error:
            log.warning("File events are not available (%s). Folders are still scanned at intervals.", error)
        deadline = time.monotonic() + self._store.settings.rescan_seconds
        while time.monotonic() < deadline and not self._stop.wait(POLL_SECONDS):
            yield []

    def _affects(self, folder: Watched, changed: list[bytes]) -> bool:
        ours, allows = os.fsencode(self._store.folder), Exclusions(folder.path, folder.excludes).allows
        paths = (relative_to(folder.path, path) for path in changed if relative_to(ours, path) is None)
        return any(within is not None and allows(within) for within in paths)

    def _watched(self) -> list[Watched]:
        """The folders that can be seen now."""
        with self._store.database.read() as db:
            names = {collection.id: collection.name for collection in collections.every(db)}
            known = [folder for folder in folders.every(db) if folder.collection_id in names]
        return [
            Watched(names[folder.collection_id], folder.path, folder.excludes)
            for folder in known
            if os.path.isdir(folder.path)
        ]


def file_events(watched: Sequence[Watched], stop: threading.Event) -> Iterator[list[bytes]]:
    """Batches of changed paths, empty when nothing happened. It ends when it must be set up anew."""
    try:
        yield from _watch({folder.path for folder in watched}, stop, recursive=True)
    except PermissionError:
        # One unreadable directory ends the set-up of a whole tree, so watch each readable one by itself.
        walks = [Walk(folder.path, Exclusions(folder.path, folder.excludes)) for folder in watched]
        for walk in walks:
            deque(walk, maxlen=0)
        readable = {join(walk.root, path) for walk in walks for path in walk.directories}
        for changed in _watch(readable, stop, recursive=False):
            yield changed
            if any(map(os.path.isdir, changed)):  # a new directory needs a watch of its own
                return


def _watch(paths: set[bytes], stop: threading.Event, recursive: bool) -> Iterator[list[bytes]]:
    import watchfiles

    for events in watchfiles.watch(
        *map(os.fsdecode, paths),
        watch_filter=None,
        step=QUIET_MS,
        debounce=MAX_GATHER_MS,
        rust_timeout=int(POLL_SECONDS * 1000),
        yield_on_timeout=True,
        stop_event=stop,
        recursive=recursive,
        ignore_permission_denied=False,
    ):
        yield [os.fsencode(path) for _, path in events]
