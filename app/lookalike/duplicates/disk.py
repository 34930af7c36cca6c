"""Check the selected images' files against the disk. One that has gone or changed is in no group."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from lookalike.search.store import Store
from lookalike_indexer.catalog import duplicates
from lookalike_indexer.catalog.duplicates import Selection
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.content import is_placeholder
from lookalike_indexer.paths import as_text
from lookalike_types.errors import FileUnavailable
from lookalike_types.reports import OnProgress, Progress

BATCH = 2000
CHANGED = "It has changed since it was indexed. Index its folder again."
GONE = "It is no longer there. Index its folder again."
IN_THE_CLOUD = "It is only in the cloud, and reading it would download it."
UNMOUNTED = "Its folder cannot be reached. Connect its drive."


class File(NamedTuple):
    """An image whose file is on the disk as it was indexed."""

    image: Image
    identity: tuple[int, int] | None = None  # the device and inode, which hard and symbolic links share
    link_count: int = 1  # of hard links
    is_symbolic: bool = False

    @property
    def full_path(self) -> bytes:
        return full_path_of(self.image)


def full_path_of(image: Image) -> bytes:
    """An image's full path; for an upload, its name."""
    return os.path.normpath(os.path.join(image.folder or b"", image.path))


class Disk:
    """Checks images' files against the disk for one search, and remembers the outcome by content."""

    def __init__(self, store: Store, selection: Selection, on_progress: OnProgress) -> None:
        self.files: dict[int, list[File]] = {}  # by content: those that are as they were indexed
        self.unchecked: list[tuple[Image, str]] = []
        self._store = store
        self._selection = selection
        self._on_progress = on_progress
        self._looks_unmounted = cache(looks_unmounted)

    @property
    def unavailable(self) -> list[int]:
        """The contents with no good file."""
        return [content for content, files in self.files.items() if not files]

    def check(self, contents: Iterable[int]) -> None:
        """Look at the files of these contents, unless that is done. It fills `files` and `unchecked`."""
        wanted = sorted(set(contents) - self.files.keys())
        for start in range(0, len(wanted), BATCH):
            self._on_progress(Progress("checking files", start, len(wanted)))
            part = wanted[start : start + BATCH]
            with self._store.database.read() as db:
                found = duplicates.images_with(db, self._selection, part)
            good = defaultdict(list)
            for image in found:
                if isinstance(file := self._look_at(image), File):
                    good[image.content_id].append(file)
                else:
                    self.unchecked.append((image, file))
            self.files |= {content: good[content] for content in part}

    def read(self, content: int) -> tuple[Image, bytes] | None:
        """A content's bytes, from the first of its files that still holds them."""
        self.check([content])
        files = self.files[content]
        while files:
            try:
                return files[0].image, self._store.pictures.original(files[0].image)
            except FileUnavailable as error:
                self.unchecked.append((files.pop(0).image, str(error)))
        return None

    def _look_at(self, image: Image) -> File | str:
        """Give the image's file, or the reason why it cannot be used."""
        if image.folder is None:
            return File(image)
        if is_placeholder(full_path_of(image)):
            return IN_THE_CLOUD
        try:
            status = os.lstat(full_path_of(image))
            if is_symbolic := stat.S_ISLNK(status.st_mode):
                status = os.stat(full_path_of(image))
        except (FileNotFoundError, NotADirectoryError):
            return UNMOUNTED if self._looks_unmounted(image.folder) else GONE
        except OSError as error:
            return f"It cannot be read ({error.strerror})."
        if not stat.S_ISREG(status.st_mode) or status.st_size != image.size:
            return CHANGED
        if status.st_mtime_ns != image.mtime_ns:
            try:
                self._store.pictures.original(image)
            except FileUnavailable:
                return CHANGED
        # Some network drives number every file zero.
        identity = (status.st_dev, status.st_ino) if status.st_ino else None
        return File(image, identity, status.st_nlink, is_symbolic)

    def warnings(self) -> list[str]:
        unmounted = {image.folder for image, reason in self.unchecked if reason == UNMOUNTED and image.folder}
        return [
            f"{as_text(folder)} cannot be reached, so its files were left out."
            for folder in sorted(unmounted)
        ]


def looks_unmounted(folder: bytes) -> bool:
    """Whether a folder is missing or empty, as an unmounted drive leaves it."""
    try:
        with os.scandir(folder) as entries:
            return all(entry.name.startswith(b".") for entry in entries)
    except OSError:
        return True
