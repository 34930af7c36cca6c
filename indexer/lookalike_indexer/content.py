"""A file's bytes, and what follows from them alone."""

import hashlib
import os
import stat
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

MAX_FILE_BYTES = 2**30


class Content(NamedTuple):
    hash: bytes
    size: int
    width: int
    height: int
    media_type: str
    taken_at: datetime | None


def content_hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def read_file(path: str | bytes | Path) -> bytes:
    """Never waits on a pipe, and never takes in a file too large to be a picture."""
    with open(
        path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))
    ) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "Not an ordinary file")
        if status.st_size > MAX_FILE_BYTES:
            raise OSError(0, "Larger than 1 GB, the most that Lookalike reads of one picture")
        return file.read()
