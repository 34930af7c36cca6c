"""List the picture files beneath a folder, in the byte order of their paths."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from lookalike_indexer.catalog.folders import Directory
from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES
from lookalike_indexer.paths import as_text, join
from lookalike_indexer.sync.exclusions import Exclusions

_SUFFIXES = frozenset(suffix[1:].encode() for suffix in PICTURE_SUFFIXES)
_MAX_SUFFIX = 8
_MAX_TIME = 2**63  # what a database can hold: a share may date a file to 1601


@dataclass
class Walk:
    """Iterate once for (path within the root, size, mtime_ns), which also fills the last four fields.

    A sub-folder's path ends in a slash, which keeps the walk in byte order. The root's is empty.
    """

    root: bytes
    exclusions: Exclusions = field(default_factory=Exclusions)
    left_out: Collection[bytes] = ()  # whole folders: the data folder, and those indexed on their own
    follow_links: bool = False
    skipped: Counter[str] = field(default_factory=Counter)  # by suffix or by reason
    unreadable: dict[bytes, OSError] = field(default_factory=dict)
    directories: dict[bytes, Directory] = field(default_factory=dict)  # those that were read
    empty: set[bytes] = field(default_factory=set)  # those with no picture at any depth

    def __iter__(self) -> Iterator[tuple[bytes, int, int]]:
        read_status = os.stat if self.follow_links else os.lstat
        root = os.path.join(self.root, b"")
        found = 0
        stack = [(b"", iter(self._names(b"")), found)]
        while stack:
            prefix, names, found_before = stack[-1]
            for name in names:
                path = prefix + name
                if name.endswith(b"/"):
                    if self._may_enter(path, [above for above, *_ in stack]):
                        stack.append((path, iter(self._names(path)), found))
                        break
                    continue
                try:
                    status = read_status(root + path)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    self.unreadable[path] = error
                    continue
                if stat.S_ISREG(status.st_mode):
                    found += 1
                    time = status.st_mtime_ns
                    yield path, status.st_size, time if -_MAX_TIME < time < _MAX_TIME else time % _MAX_TIME
                else:
                    self.skipped["special files"] += 1
            else:
                stack.pop()
                if found == found_before and prefix in self.directories:
                    self.empty.add(prefix)

    def _names(self, prefix: bytes) -> list[bytes]:
        """The sorted names of a directory's pictures and sub-folders, without the excluded ones."""
        try:
            listed = self._listing(prefix)
        except OSError as error:
            self.unreadable[prefix] = error
            return []
        allowed = self.exclusions.allowed_names(prefix, listed)
        if excluded := len(listed) - len(allowed):
            self.skipped["excluded"] += excluded
        names = []
        for name in allowed:
            _, dot, suffix = name.lower().rpartition(b".")
            if (dot and suffix in _SUFFIXES) or name.endswith(b"/"):
                names.append(name)
            else:
                self.skipped[
                    f".{as_text(suffix)}" if dot and len(suffix) <= _MAX_SUFFIX else "other files"
                ] += 1
        return sorted(names)

    def _listing(self, prefix: bytes) -> list[bytes]:
        place = join(self.root, prefix)
        names = []
        with os.scandir(place) as entries:
            for entry in entries:
                if not entry.is_symlink():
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
