"""Queue a run when files change, and at intervals too, since a network share sends no events."""

import logging
import os
import threading
import time
from collections.abc import Iterator

from lookalike.library.jobs import Jobs
from lookalike.search.store import Store
from lookalike_indexer.catalog import collections, folders
from lookalike_indexer.paths import relative_to
from lookalike_indexer.sync.exclusions import Exclusions
from lookalike_types.errors import LookalikeError

# Events are gathered until they have stopped for a moment, so that a file being copied is read whole.
QUIET_MS = 500
MAX_GATHER_MS = 10_000
REVIEW_SECONDS = 2.0

log = logging.getLogger("lookalike")


class Watcher:
    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store = store
        self._jobs = jobs
        self._stop = threading.Event()
        self._rescanned = time.monotonic()
        self._thread = threading.Thread(target=self._work, name="lookalike-watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(REVIEW_SECONDS)

    def _work(self) -> None:
        while not self._stop.is_set():
            try:
                self._follow(self._watched())
            except LookalikeError as error:
                log.warning("Watching is paused: %s", error)
                self._stop.wait(REVIEW_SECONDS)

    def _follow(self, watched: list[tuple[folders.Folder, str]]) -> None:
        """Until the folders to watch are no longer these."""
        for turn, changed in enumerate(self._changes([os.fsdecode(folder.path) for folder, _ in watched])):
            # The first turn takes up whatever happened before the watch began.
            due = turn == 0 or time.monotonic() - self._rescanned >= self._store.settings.rescan_seconds
            if due:
                self._rescanned = time.monotonic()
            stirred = {
                name
                for folder, name in watched
                if due or any(self._matters(folder, path) for path in changed)
            }
            for name in stirred:
                self._jobs.submit(collection=name)
            if self._watched() != watched:
                return

    def _changes(self, paths: list[str]) -> Iterator[list[bytes]]:
        """The changed paths, or none, every moment or so."""
        import watchfiles

        try:
            if paths:
                for events in watchfiles.watch(
                    *paths,
                    watch_filter=None,
                    step=QUIET_MS,
                    debounce=MAX_GATHER_MS,
                    rust_timeout=int(REVIEW_SECONDS * 1000),
                    yield_on_timeout=True,
                    stop_event=self._stop,
                    ignore_permission_denied=True,
                ):
                    yield [os.fsencode(path) for _, path in events]
        except (OSError, RuntimeError, ValueError) as error:
            log.warning("File events are not available (%s). Folders are still scanned at intervals.", error)
        deadline = time.monotonic() + self._store.settings.rescan_seconds
        while time.monotonic() < deadline and not self._stop.wait(REVIEW_SECONDS):
            yield []

    def _matters(self, folder: folders.Folder, path: bytes) -> bool:
        within = relative_to(folder.path, path)
        ours = relative_to(os.fsencode(self._store.folder), path) is not None
        return within is not None and not ours and Exclusions(folder.excludes).reach(within)

    def _watched(self) -> list[tuple[folders.Folder, str]]:
        """The folders that can be seen now, each with its collection's name."""
        with self._store.database.read() as db:
            names = {collection.id: collection.name for collection in collections.every(db)}
            known = [folder for folder in folders.every(db) if folder.collection_id in names]
        return [(folder, names[folder.collection_id]) for folder in known if os.path.isdir(folder.path)]
