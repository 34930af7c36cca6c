"""Move one file so that a whole copy of it exists at every moment, and so that nothing is overwritten.

This is the only code that changes a user's folders. A move that is cut short leaves the file at its source,
at its target or at both, and perhaps a partial copy beside the target, which `clear_partial` removes.
"""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from lookalike_indexer.paths import HOLDING_SUFFIX

NOT_SAME_DEVICE = 17  # Windows' own error number


class Changed(OSError):
    """A file was written to after it was read."""

    def __init__(self) -> None:
        super().__init__(0, "its bytes have changed")


class Snapshot(NamedTuple):
    """A file's SHA-256 and status at the moment when it was read."""

    hash: bytes
    status: os.stat_result

    def is_current(self, path: bytes) -> bool:
        now = os.stat(path)
        return all(
            getattr(now, name) == getattr(self.status, name) for name in ("st_ino", "st_size", "st_mtime_ns")
        )


def snapshot(path: bytes) -> Snapshot:
    """Read a whole file. Raises `OSError` for anything but an ordinary one, and if it changes meanwhile."""
    if not stat.S_ISREG((status := os.stat(path)).st_mode):
        raise OSError(0, "it is not an ordinary file")
    with open(path, "rb") as file:
        seen = Snapshot(hashlib.file_digest(file, "sha256").digest(), status)
    if not seen.is_current(path):
        raise Changed
    return seen


def has_hash(path: bytes, content_hash: bytes) -> bool:
    """Whether the file can be read and has this hash."""
    try:
        return snapshot(path).hash == content_hash
    except OSError:
        return False


def holding_folder(parent: bytes, number: int = 1) -> bytes:
    """The path of a holding folder. Later ones are for files whose paths the earlier ones have."""
    return os.path.join(parent, os.fsencode(f"spares{'' if number == 1 else f'-{number}'}{HOLDING_SUFFIX}"))


def held_path(parent: bytes, source: bytes, number: int = 1) -> bytes:
    """Where a file goes in a holding folder, which repeats its whole path for putting it back by hand."""
    drive, rest = os.path.splitdrive(source)
    steps = [
        step
        for step in (drive.replace(b":", b"") + rest).split(os.fsencode(os.sep))
        if step not in (b"", b"?")
    ]
    return os.path.join(holding_folder(parent, number), *steps)


def free_paths(parent: bytes, sources: Sequence[bytes]) -> list[bytes]:
    """Where to hold these files: in the first numbered holding folder that has none of their paths."""
    choices = ([held_path(parent, source, number) for source in sources] for number in count(1))
    return next(paths for paths in choices if not any(map(os.path.lexists, paths)))


def holding_folder_of(held: bytes) -> bytes:
    suffix = os.fsencode(HOLDING_SUFFIX + os.sep)
    return held[: held.rindex(suffix) + len(suffix) - 1]


def move(source: bytes, target: bytes, seen: Snapshot) -> None:
    """Move the file that was `seen` at `source`. After an `OSError` it is still there."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if not seen.is_current(source):
        raise Changed
    try:
        _rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV and getattr(error, "winerror", None) != NOT_SAME_DEVICE:
            raise
        _copy(source, target, seen)
        try:
            if not seen.is_current(source):
                raise Changed from None
            remove(source)
        except OSError:
            if os.path.lexists(source):
                remove(target)
            raise


def remove(path: bytes) -> None:
    """Delete a file. Call it only for a partial copy, or once a checked copy is in place."""
    if os.name == "nt":  # which refuses a read-only file
        os.chmod(path, stat.S_IWRITE)
    os.unlink(path)


def clear_partial(target: bytes) -> None:
    with suppress(OSError):
        remove(_partial(target))


def remove_empty_folders(held: bytes) -> None:
    """Remove the empty folders above a held file that has gone back, up to the holding folder itself."""
    top, folder = holding_folder_of(held), os.path.dirname(held)
    while len(folder) >= len(top):
        with suppress(OSError):
            os.rmdir(folder)
        folder = os.path.dirname(folder)


def _rename(source: bytes, target: bytes) -> None:
    """Rename without overwriting. POSIX's rename replaces the target, whereas a new link fails there."""
    if os.name != "nt":
        try:
            os.link(source, target)
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.EXDEV, errno.ENOSPC, errno.EDQUOT):
                raise
        else:
            try:
                return os.unlink(source)
            except OSError:
                if os.path.lexists(source):
                    os.unlink(target)
                raise
    if os.path.lexists(target):  # FAT and many network drives have no links
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    return os.rename(source, target)


def _copy(source: bytes, target: bytes, seen: Snapshot) -> None:
    """Copy to another drive. The target appears only once it is whole, on the disk, and read back."""
    partial = _partial(target)
    clear_partial(target)
    try:
        with open(source, "rb") as reader, open(partial, "xb", opener=_private) as writer:
            shutil.copyfileobj(reader, writer)
            writer.flush()
            os.fsync(writer.fileno())
        if snapshot(partial).hash != seen.hash:
            raise OSError(0, "its copy differs from it")
        with suppress(OSError, AttributeError):  # not every user, drive or system can set an owner
            os.chown(partial, seen.status.st_uid, seen.status.st_gid)
        with suppress(OSError):
            shutil.copystat(source, partial)
        _rename(partial, target)
    except BaseException:
        clear_partial(target)
        raise
    with suppress(OSError):  # Windows cannot open a folder, and needs no such step
        folder = os.open(os.path.dirname(target), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _partial(target: bytes) -> bytes:
    folder, name = os.path.split(target)
    return os.path.join(folder, b".lookalike-%s.partial" % hashlib.sha256(name).hexdigest()[:16].encode())
