"""The picture files beneath a folder, in the byte order of their paths."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES
from lookalike_indexer.paths import as_text
from lookalike_indexer.sync.exclusions import Exclusions

_SUFFIXES = frozenset(suffix[1:].encode() for suffix in PICTURE_SUFFIXES)
_MAX_SUFFIX = 8
_MAX_TIME = 2**63  # what a database can hold: a share may date a file to 1601


@dataclass(frozen=True)
class WalkRules:
    exclusions: Exclusions = field(default_factory=Exclusions)
    left_out: Collection[bytes] = ()  # whole folders: the data folder, and those indexed on their own
    follow_links: bool = False


@dataclass
class Walk:
    """Iterate once for (path within the root, size, mtime_ns); then read what was passed over."""

    root: bytes
    rules: WalkRules = field(default_factory=WalkRules)
    skipped: Counter[str] = field(default_factory=Counter)  # by suffix or by reason
    unreadable: dict[bytes, str] = field(default_factory=dict)  # paths within the root; b"" is the root

    def __iter__(self) -> Iterator[tuple[bytes, int, int]]:
        has_name, has_path = self.rules.exclusions.has_name, self.rules.exclusions.has_path
        read_status = os.stat if self.rules.follow_links else os.lstat
        root = os.path.join(self.root, b"")
        stack = [(b"", iter(self._names(b"")))]
        while stack:
            prefix, names = stack[-1]
            for name in names:
                path = prefix + name
                if has_name(name.rstrip(b"/")) or (has_path and has_path(path.rstrip(b"/"))):
                    self.skipped["excluded"] += 1
                elif name.endswith(b"/"):
                    if self._may_enter(path, [above for above, _ in stack]):
                        stack.append((path, iter(self._names(path))))
                        break
                elif (suffix := name.rpartition(b".")[2].lower()) not in _SUFFIXES:
                    named = b"." in name and len(suffix) <= _MAX_SUFFIX
                    self.skipped[f".{as_text(suffix)}" if named else "other files"] += 1
                else:
                    try:
                        status = read_status(root + path)
                    except FileNotFoundError:
                        continue
                    except OSError as error:
                        self.unreadable[path] = error.strerror or str(error)
                        continue
                    if stat.S_ISREG(status.st_mode):
                        time = status.st_mtime_ns
                        yield (
                            path,
                            status.st_size,
                            time if -_MAX_TIME < time < _MAX_TIME else time % _MAX_TIME,
                        )
                    else:
                        self.skipped["special files"] += 1
            else:
                stack.pop()

    def could_not_see(self, path: bytes) -> bool:
        return any(path.startswith(hidden) for hidden in self.unreadable)

    def _names(self, prefix: bytes) -> list[bytes]:
        """A folder's name ends in a slash, which makes the whole walk come out in byte order."""
        names = []
        try:
            with os.scandir(os.path.join(self.root, prefix)) as entries:
                for entry in entries:
                    if not entry.is_symlink():
                        names.append(entry.name + b"/" if entry.is_dir() else entry.name)
                    elif self.rules.follow_links and os.path.exists(entry.path):
                        names.append(entry.name + b"/" if os.path.isdir(entry.path) else entry.name)
                    else:
                        self.skipped["symbolic links"] += 1
        except OSError as error:
            self.unreadable[prefix] = error.strerror or str(error)
            return []
        return sorted(names)

    def _may_enter(self, prefix: bytes, above: list[bytes]) -> bool:
        place = os.path.join(self.root, prefix[:-1])
        if self.rules.follow_links and os.path.islink(place):
            place = os.path.realpath(place)
            entered = [os.path.join(os.path.realpath(os.path.join(self.root, path)), b"") for path in above]
            inside = os.path.join(place, b"")
            if inside.startswith(entered[0]) or any(path.startswith(inside) for path in entered):
                self.skipped["symbolic links"] += 1  # a loop, or a second way to what is walked anyway
                return False
        return place not in self.rules.left_out
