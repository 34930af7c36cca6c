"""Read, download and describe the pictures of a list's rows."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from lookalike.library.importing.matching import Entry
from lookalike.library.importing.sources import HASH_PREFIX, NOT_ALLOWED, Locator, is_address
from lookalike.library.importing.tally import Tally
from lookalike.library.importing.writer import Picture, Writer
from lookalike.search.store import Store
from lookalike_indexer.caching import cached_property
from lookalike_indexer.catalog import contents, imports
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.content import content_hash, read_file
from lookalike_indexer.paths import relative_to
from lookalike_indexer.spool import BATCH
from lookalike_indexer.sync import roots
from lookalike_indexer.sync.describe import Described, Failed, Recipe
from lookalike_indexer.sync.workers import COMMIT_SECONDS, POLL_SECONDS, Pipeline, Task, Workers
from lookalike_types.errors import FileUnavailable, Forbidden, LookalikeError

if TYPE_CHECKING:
    from lookalike.fetching import Fetcher

DOWNLOADS_AHEAD = 24
BATCH_BYTES = 32 * 2**20


class PictureReader:
    """Reads files and downloads addresses.

    A server fetches only from the listed hosts. The operator's own run does so if any are listed.
    """

    def __init__(self, store: Store, collection_id: int, locator: Locator, tally: Tally) -> None:
        self._store, self._collection_id, self._locator, self._tally = store, collection_id, locator, tally
        listed = store.settings.fetch_hosts
        self._hosts = listed if listed or locator.is_restricted else None
        self._resources = ExitStack()

    def close(self) -> None:
        self._resources.close()

    def read(self, entries: Iterable[Entry]) -> Iterator[Picture | None]:
        """Each entry with its picture's bytes and hash, in order, while later ones are downloading.

        None comes after each second spent waiting, so that the caller can commit what has arrived.
        """
        waiting, waited = iter(entries), 0.0
        ahead: deque[tuple[Entry, Future[bytes] | None]] = deque()
        while True:
            for entry in islice(waiting, DOWNLOADS_AHEAD - len(ahead)):
                download = None
                if is_address(entry.source) and not self._tally.report.dry_run:
                    shared = (other for earlier, other in ahead if earlier.source == entry.source)
                    download = next(shared, None) or self._fetcher.submit(entry.source.decode())
                ahead.append((entry, download))
            if not ahead:
                return
            entry, download = ahead.popleft()
            self._tally.progress("importing")
            while download and not download.done():
                began = time.monotonic()
                wait([download], POLL_SECONDS)
                self._tally.progress("importing")
                if (waited := waited + time.monotonic() - began) > COMMIT_SECONDS:
                    waited = 0.0
                    yield None
            try:
                picture = self._picture(entry, download)
            except LookalikeError as error:
                self._tally.fail(entry, str(error))
            else:
                yield picture

    def _picture(self, entry: Entry, download: Future[bytes] | None) -> Picture:
        if entry.source.startswith(HASH_PREFIX):
            content = bytes.fromhex(entry.source.removeprefix(HASH_PREFIX).decode())
            with self._store.database.read() as db:
                if not imports.with_hashes(db, self._collection_id, [content]):
                    raise FileUnavailable("This collection stores no such picture. Export with the command.")
            return Picture(entry._replace(hash=content))
        if download is None and is_address(entry.source):  # a dry run
            from lookalike.fetching import checked_address

            checked_address(entry.source.decode(), self._hosts)
            return Picture(entry)
        data = download.result() if download else self._read_file(entry.source)
        return Picture(entry._replace(hash=content_hash(data)), data)

    def _read_file(self, path: bytes) -> bytes:
        if self._locator.is_restricted:
            real = os.path.realpath(path)  # a link may have taken the file's place since it was located
            is_cached = relative_to(os.fsencode(self._store.cache), real) is not None
            if is_cached or not self._locator.may_read(real) or is_excluded(self._store, real):
                raise Forbidden(NOT_ALLOWED)
        try:
            self._store.settings.check_upload_size(os.path.getsize(path))
            return read_file(path)
        except OSError as error:
            raise FileUnavailable(f"The file cannot be read: {error.strerror}.") from error

    @cached_property
    def _fetcher(self) -> "Fetcher":
        from lookalike.fetching import Fetcher

        return self._resources.enter_context(closing(Fetcher(self._store.settings, self._hosts)))


def describe_and_write(
    pictures: Iterator[Picture | None],
    database: Database,
    workers: Workers,
    recipe: Recipe,
    writer: Writer,
    tally: Tally,
) -> None:
    """Write the pictures that `PictureReader.read` yields, describing those that have no vectors yet."""
    pipeline = Pipeline(workers, recipe, lambda _: tally.progress("importing"))
    for first in filter(None, pictures):
        # Each pass ends when downloads keep it waiting, and commits what has arrived.
        arrived = chain([first], filter(None, takewhile(bool, pictures)))
        for batch in pipeline.run(_tasks(arrived, database, recipe, writer), tally.rows - tally.report.rows):
            described = []
            for picture, outcome in batch:
                if isinstance(outcome, Failed):
                    tally.fail(picture.entry, outcome.reason)
                elif isinstance(outcome, Described) and outcome.content.hash == picture.entry.hash:
                    described.append(picture._replace(described=outcome))
                else:
                    tally.fail(picture.entry, "The file changed while it was read. Import it again.")
            writer.write(described, recipe)


def _tasks(
    pictures: Iterator[Picture], database: Database, recipe: Recipe, writer: Writer
) -> Iterator[Task[Picture]]:
    """Yield the pictures that need describing, and write the others at once."""
    known: list[Picture] = []
    size = 0
    for picture in pictures:
        entry, data, _ = picture
        if data is not None and not _is_described(database, entry.hash or b"", recipe):
            # A worker reads a file again sooner than its bytes pass through a pipe.
            yield Task(
                picture, data if is_address(entry.source) else Path(os.fsdecode(entry.source)), len(data)
            )
        else:
            known.append(picture)
            size += len(data or b"")
            if len(known) >= BATCH or size >= BATCH_BYTES:
                writer.write(known)
                known, size = [], 0
    writer.write(known)


def _is_described(database: Database, content: bytes, recipe: Recipe) -> bool:
    with database.read() as db:
        stored = contents.descriptor_versions(db, content)
    return all(stored.get(wanted.name) == wanted.version for wanted in recipe.descriptors)


def is_excluded(store: Store, path: bytes) -> bool:
    with store.database.read() as db:
        return roots.is_excluded(db, path)
