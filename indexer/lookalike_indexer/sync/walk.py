"""List the picture files beneath a folder, in the byte order of their paths."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, repeat

from lookalike_indexer.catalog.folders import Directory
from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES
from lookalike_indexer.paths import as_text, join
from lookalike_indexer.sync import sidecars
from lookalike_indexer.sync.exclusions import Exclusions

_WANTED_ENDINGS = (b".jpg", b"/", *(suffix.encode() for suffix in PICTURE_SUFFIXES))  # the commonest first
_MAX_SUFFIX = 8
_SLASH = ord("/")
_MAX_TIME = 2**63  # what a database can hold: a share may date a file to 1601


@dataclass
class Walk:
    """The pictures under a root, as (path within it, size, mtime_ns, signature of their sidecars).

    Iterate once, which also fills the last four fields. A sub-folder's path ends in a slash, which keeps
    the walk in byte order, and the root's is empty.
    """

    root: bytes
    exclusions: Exclusions = field(default_factory=Exclusions)
    left_out: Collection[bytes] = ()  # whole folders: the data folder, and those indexed on their own
    follow_links: bool = False
    skipped: Counter[str] = field(default_factory=Counter)  # by suffix or by reason
    unreadable: dict[bytes, OSError] = field(default_factory=dict)
    directories: dict[bytes, Directory] = field(default_factory=dict)  # those that were read
    empty: set[bytes] = field(default_factory=set)  # those with no picture at any depth

    def __iter__(self) -> Iterator[tuple[bytes, int, int, bytes | None]]:
        read_status = os.stat if self.follow_links else os.lstat
        found = 0
        stack = [(b"", self._entries(b""), found)]
        while stack:
            prefix, entries, found_before = stack[-1]
            with _opened(os.path.join(self.root, prefix)) as (handle, directory):
                for name, beside in entries:
                    if name[-1] == _SLASH:
                        if self._may_enter(prefix + name, [above for above, *_ in stack]):
                            stack.append((prefix + name, self._entries(prefix + name), found))
                            break
                        continue
                    try:
                        status = read_status(directory + name, dir_fd=handle)
                    except FileNotFoundError:
                        continue
                    except OSError as error:
                        self.unreadable[prefix + name] = error
                        continue
                    if stat.S_ISREG(status.st_mode):
                        found += 1
                        time = status.st_mtime_ns
                        if abs(time) >= _MAX_TIME:
                            time %= _MAX_TIME
                        yield prefix + name, status.st_size, time, beside
                    else:
                        self.skipped["special files"] += 1
                else:
                    stack.pop()
                    if found == found_before and prefix in self.directories:
                        self.empty.add(prefix)

    def _entries(self, prefix: bytes) -> Iterator[tuple[bytes, bytes | None]]:
        """A directory's pictures and sub-folders in order, as (name, signature of its sidecars)."""
        try:
            listed = self._listing(prefix)
        except OSError as error:
            self.unreadable[prefix] = error
            return iter(())
        allowed = self.exclusions.allowed_names(prefix, listed)
        if excluded := len(listed) - len(allowed):
            self.skipped["excluded"] += excluded
        names = sorted([name for name in allowed if name.lower().endswith(_WANTED_ENDINGS)])
        others = (
            {name: _suffix(name) for name in {*allowed}.difference(names)}
            if len(names) < len(allowed)
            else {}
        )
        signatures: Iterable[bytes | None] = repeat(None)
        if possible := [name for name, suffix in others.items() if suffix in sidecars.SUFFIXES]:
            beside = list(map(sidecars.Sidecars(possible).of, names))
            directory = os.path.join(self.root, prefix)
            signatures = (sidecars.signature(directory, found) if found else None for found in beside)
            for name in chain.from_iterable(beside):
                others.pop(name, None)
        self.skipped.update(f".{as_text(suffix)}" if suffix else "other files" for suffix in others.values())
        return zip(names, signatures, strict=False)

    def _listing(self, prefix: bytes) -> list[bytes]:
        place = join(self.root, prefix)
        names = []
        with os.scandir(place) as entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    names.append(entry.name)
                elif not entry.is_symlink():
                    names.append(entry.name + b"/" if entry.is_dir() else entry.name)
                elif self.follow_links and os.path.exists(entry.path):
                    names.append(entry.name + b"/" if os.path.isdir(entry.path) else entry.name)
                else:
                    self.skipped["symbolic links"] += 1
        own, above = os.stat(place), os.stat(os.path.dirname(place))
        self.directories[prefix] = Directory(f"{own.st_dev}:{own.st_ino}", own.st_dev != above.st_dev)
        return names

    def _may_enter(self, prefix: bytes, above: list[bytes]) -> bool:
        place = join(self.root, prefix)
        if self.follow_links and os.path.islink(place):
            place = os.path.realpath(place)
            entered = [os.path.join(os.path.realpath(join(self.root, path)), b"") for path in above]
            inside = os.path.join(place, b"")
            if inside.startswith(entered[0]) or any(path.startswith(inside) for path in entered):
                self.skipped["symbolic links"] += 1  # a loop, or a second way to what is walked anyway
                return False
        return place not in self.left_out


@contextmanager
def _opened(directory: bytes) -> Iterator[tuple[int | None, bytes]]:
    """Open a directory, as a `dir_fd` and a prefix for its names. A `stat` is quicker through it."""
    with ExitStack() as stack:
        handle = None
        with suppress(OSError, AttributeError):  # Windows cannot open a directory
            handle = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, handle)
        yield handle, directory if handle is None else b""


def _suffix(name: bytes) -> bytes:
    _, dot, suffix = name.lower().rpartition(b".")
    return suffix if dot and len(suffix) <= _MAX_SUFFIX else b""
