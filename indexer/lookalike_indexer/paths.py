"""Paths are stored as bytes, since a file's name need not be UTF-8."""

import os
import re

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


def as_text(path: bytes) -> str:
    r"""For showing: a byte that is not UTF-8 appears as `\xe9`."""
    return path.decode("utf-8", "backslashreplace")


def spellings(shown: str) -> set[bytes]:
    """The paths that `as_text` would show like this."""
    plain = shown.encode()
    return {plain, _ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), plain)}


def resolved(path: str | bytes | os.PathLike[str]) -> bytes:
    return os.path.realpath(os.path.expanduser(os.fsencode(path)))


def relative_to(outer: bytes, path: bytes) -> bytes | None:
    """The part of `path` beneath `outer`: empty if they are the same, None if it lies elsewhere."""
    prefix = os.path.join(outer, b"")
    if path == outer:
        return b""
    return path[len(prefix) :].replace(os.fsencode(os.sep), b"/") if path.startswith(prefix) else None
