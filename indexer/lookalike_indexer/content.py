"""A file's bytes, and what follows from them alone."""

import hashlib
import os
import stat
from pathlib import Path
from typing import NamedTuple

from lookalike_indexer.imaging import Facts

MAX_FILE_BYTES = 2**30
# What marks a file whose bytes are only in the cloud: on macOS, and on Windows (offline, or recalled on use).
DATALESS_FLAG = 0x4000_0000
CLOUD_ATTRIBUTES = stat.FILE_ATTRIBUTE_OFFLINE | 0x4_0000 | 0x40_0000


class Content(NamedTuple):
    hash: bytes
    size: int
    width: int
    height: int
    media_type: str
    facts: Facts = Facts()


def content_hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def is_placeholder(path: str | bytes | Path) -> bool:
    """Whether this file is only in the cloud, so that reading it would download it."""
    try:
        status = os.stat(path)
    except OSError:  # before macOS 14, iCloud put a hidden stub in the file's place
        directory, name = os.path.split(os.fsencode(path))
        return os.path.lexists(os.path.join(directory, b".%b.icloud" % name))
    flags, attributes = (getattr(status, name, None) or 0 for name in ("st_flags", "st_file_attributes"))
    return bool(flags & DATALESS_FLAG or attributes & CLOUD_ATTRIBUTES)


def read_file(path: str | bytes | Path) -> bytes:
    """Read an ordinary file whole. Raises `OSError` for a pipe, or for a file too large to be a picture."""
    with open(
        path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))
    ) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "Not an ordinary file")
        if status.st_size > MAX_FILE_BYTES:
            raise OSError(0, "Larger than 1 GB, the most that Lookalike reads of one picture")
        return file.read()
