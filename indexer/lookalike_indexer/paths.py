"""Paths, as the catalog stores them.

They are bytes, since a file's name need not be UTF-8. A folder's own path is the system's; a path within
it always has `/` between its parts, on Windows too.
"""

import os
import re
import unicodedata
from contextlib import suppress

HOLDING_SUFFIX = ".lookalike-holding"  # of the folders that `dedupe` moves files to, which are never indexed

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


def as_text(path: bytes) -> str:
    r"""Decode a path for display. A byte that is not UTF-8 appears as `\xe9`."""
    return path.decode("utf-8", "backslashreplace")


def spellings(shown: str) -> set[bytes]:
    """The paths that `as_text` would show like this."""
    plain = shown.encode()
    return {plain, _ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), plain)}


def fold(text: str) -> str:
    """A form that is equal for texts that differ only in letter case or in how accents are composed."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def with_slashes(path: str) -> str:
    """A path as the user typed it, with `/` for the system's separator."""
    return path.replace(os.path.sep, "/")


def join(folder: bytes, within: bytes) -> bytes:
    """The system's path for a stored path within a folder."""
    within = within.rstrip(b"/").replace(b"/", os.path.sep.encode())
    return os.path.join(folder, within) if within else folder


def relative_to(outer: bytes, path: bytes) -> bytes | None:
    """The part of `path` beneath `outer`: empty if they are the same, None if it lies elsewhere."""
    prefix = os.path.join(outer, b"")
    if path == outer:
        return b""
    return path[len(prefix) :].replace(os.path.sep.encode(), b"/") if path.startswith(prefix) else None


def resolved(path: str | bytes | os.PathLike[str]) -> bytes:
    """The one path of a folder: absolute, without links, and spelt as the disk spells it."""
    return as_on_disk(os.path.realpath(os.path.expanduser(os.fsencode(path))))


def as_on_disk(path: bytes) -> bytes:
    """Correct the letter case and accents of an absolute path, which macOS accepts in any form."""
    parent, name = os.path.split(path)
    if not name or not os.path.lexists(path):
        return path
    parent = as_on_disk(parent)
    text = os.fsdecode(name)
    others = {text.swapcase(), *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))} - {text}
    if any(os.path.lexists(os.path.join(parent, os.fsencode(other))) for other in others):
        with suppress(OSError):
            listed = os.listdir(parent)
            if name not in listed:
                name = next((entry for entry in listed if fold(os.fsdecode(entry)) == fold(text)), name)
    return os.path.join(parent, name)
