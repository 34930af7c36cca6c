"""What a folder leaves out. A glob with no slash is for names; one with a slash, for paths within it."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable

from lookalike_indexer.paths import as_text, relative_to, resolved, spellings

# Hidden files, and what NAS boxes and desktops leave among people's pictures.
ALWAYS = (
    ".*", "@eaDir", "@Recycle", "@Recently-Snapshot", "#recycle", "#snapshot", "$RECYCLE.BIN", "__MACOSX",
    "System Volume Information", "lost+found", "Thumbs.db", "desktop.ini",
)  # fmt: skip


class Exclusions:
    def __init__(self, patterns: Iterable[str] = ()) -> None:
        patterns = [*ALWAYS, *patterns]
        paths = [pattern.lstrip("/") for pattern in patterns if "/" in pattern]
        self.has_name = _matcher([pattern for pattern in patterns if "/" not in pattern])
        self.has_path = _matcher(paths) if paths else None

    def reach(self, within: bytes) -> bool:
        """Whether a walk would come to this file or sub-folder."""
        parts = within.split(b"/")
        paths = (b"/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
        return not any(map(self.has_name, parts)) and not (self.has_path and any(map(self.has_path, paths)))


def as_stored(pattern: str, root: bytes) -> str:
    """People name a sub-folder as the shell completes it: in full, or from where they stand."""
    pattern = pattern.rstrip("/")
    if "/" not in pattern:
        return pattern
    within = relative_to(root, resolved(pattern))
    if within and (os.path.isabs(os.path.expanduser(pattern)) or os.path.exists(pattern)):
        return f"/{as_text(within)}"
    return "/" + pattern.removeprefix("./").lstrip("/")


def seen_from(folder: bytes, owner: bytes, patterns: Iterable[str]) -> list[str]:
    """One folder's exclusions as another must write them, which lies in it or holds it."""
    if (within := relative_to(owner, folder)) is not None:
        return _from_below(patterns, within)
    if within := relative_to(folder, owner):
        return _from_above(patterns, glob.escape(as_text(within)))
    return []


def _from_above(patterns: Iterable[str], within: str) -> list[str]:
    return [
        f"/{within}/{depth}{spelling.lstrip('/')}"
        for pattern in patterns
        for depth in ([""] if "/" in pattern else ["", "*/"])
        for spelling in dict.fromkeys([pattern, pattern.replace("[", "[[]")])  # as a glob, and as it is
    ]


def _from_below(patterns: Iterable[str], within: bytes) -> list[str]:
    above = [as_text(part) for part in within.split(b"/") if part]
    kept = []
    for pattern in patterns:
        parts = pattern.lstrip("/").split("/")
        if "/" not in pattern or parts[0] == "*":
            kept.append(pattern)
        if "/" in pattern and len(parts) > len(above) and all(map(_fits, above, parts)):
            kept.append("/" + "/".join(parts[len(above) :]))
    return kept


def _fits(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch.fnmatchcase(name, pattern)


def _matcher(patterns: list[str]) -> Callable[[bytes], object]:
    """Each pattern also stands for itself, so a folder called `[private]` can be named as it is."""
    globs = [os.fsencode(fnmatch.translate(pattern)) for pattern in patterns]
    names = [re.escape(name) + rb"\Z" for pattern in patterns for name in spellings(pattern)]
    return re.compile(b"|".join([*globs, *names])).match
