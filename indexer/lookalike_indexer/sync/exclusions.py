"""What an indexed folder leaves out: built-in rules, and the user's globs.

A glob with no slash matches names, and one with a slash matches paths within the folder. There `**/`
stands for any folders or none. Letter case and the composition of accents never matter, since they do not
on most users' disks.
"""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable

from lookalike_indexer.paths import HOLDING_SUFFIX, as_text, fold, relative_to, resolved, with_slashes

# What NAS boxes and desktops leave among people's pictures, beside hidden files.
SYSTEM_NAMES = frozenset({
    "@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "__macosx",
    "system volume information", "lost+found", "thumbs.db", "desktop.ini",
})  # fmt: skip

# The folders in which other programs keep their previews and caches, and those where `dedupe` holds files.
CACHES = re.compile(
    r"""\.(photoslibrary|(migrated)?(photo|ap)library)/(?!originals/|masters/)[^/]+/  # Apple
    | \.(lrdata|lrcat-data)/ | \.lrlibrary/[^/]+/(?!originals/)[^/]+/                 # Lightroom
    | (/captureone|\.cocatalog)/(cache|adjustments|settings\d*)/                      # Capture One
    | /ipod\ photo\ cache/ | /@__thumb/ | """
    + re.escape(f"{HOLDING_SUFFIX}/"),
    re.VERBOSE,
)


class Exclusions:
    """The rules of one folder. Paths are within it, and a sub-folder's ends in a slash."""

    def __init__(self, root: bytes = b"", patterns: Iterable[str] = ()) -> None:
        self._root = f"/{fold(as_text(os.path.basename(root)))}/"  # it may itself be a program's library
        folded = [fold(pattern) for pattern in _expanded(patterns)]
        self._by_name = _matcher([pattern for pattern in folded if "/" not in pattern])
        self._by_path = _matcher([pattern.lstrip("/") for pattern in folded if "/" in pattern])

    def allows(self, path: bytes) -> bool:
        """Whether neither this path nor any folder above it is excluded."""
        parent = ""
        for name in re.findall("[^/]+/?", fold(as_text(path))):
            if self._excludes(parent, name):
                return False
            parent += name
        return True

    def allowed_names(self, parent: bytes, names: list[bytes]) -> list[bytes]:
        """Those entries of one directory that are not excluded."""
        text = fold(as_text(b"\0".join([b"", *names])))
        folded = text.split("\0")[1:]
        if not (self._by_name or self._by_path or "/" in text or "\0." in text) and SYSTEM_NAMES.isdisjoint(
            folded
        ):
            return names  # nothing but ordinary files, as in most directories
        above, excludes = fold(as_text(parent)), self._excludes
        return [name for name, own in zip(names, folded, strict=True) if not excludes(above, own)]

    def _excludes(self, parent: str, name: str) -> object:
        if name[-1] == "/":
            if CACHES.search(self._root + parent + name):
                return True
            name = name[:-1]
        return (
            name[0] == "."
            or name in SYSTEM_NAMES
            or (self._by_name and self._by_name(name))
            or (self._by_path and self._by_path(parent + name))
        )


def as_stored(pattern: str, root: bytes) -> str:
    """Turn a typed pattern into a stored one. A path may be given in full, or from the current folder."""
    pattern = with_slashes(pattern).rstrip("/")
    if "/" not in pattern:
        return pattern
    within = relative_to(root, resolved(pattern))
    if within and (os.path.isabs(os.path.expanduser(pattern)) or os.path.exists(pattern)):
        return f"/{as_text(within)}"
    if re.match(r"\*/[^*]", pattern):  # as `find` and `tar` read it, `*/Private/*` also matches at the top
        pattern = "*" + pattern
    return "/" + pattern.removeprefix("./").lstrip("/")


def rebased(folder: bytes, owner: bytes, patterns: Iterable[str]) -> list[str]:
    """Rewrite the patterns of `owner` for a folder that lies in it or holds it. Others get none."""
    if (within := relative_to(owner, folder)) is not None:
        return _for_inner(patterns, as_text(within)) if within else list(patterns)
    if within := relative_to(folder, owner):
        return _for_outer(patterns, glob.escape(as_text(within)))
    return []


def _for_outer(patterns: Iterable[str], within: str) -> list[str]:
    """Rewrite the patterns of the sub-folder `within` as paths of the folder around it."""
    return [
        f"/{within}/{depth}{spelling.lstrip('/')}"
        for pattern in patterns
        for depth in ([""] if "/" in pattern else ["", "*/"])
        for spelling in dict.fromkeys([pattern, pattern.replace("[", "[[]")])  # as a glob, and as it is
    ]


def _for_inner(patterns: Iterable[str], within: str) -> list[str]:
    """Rewrite patterns for the sub-folder `within`. A path's pattern loses the start that matches it."""
    prefix = fold(within) + "/"
    kept = []
    for pattern in _expanded(patterns):
        if "/" not in pattern:
            kept.append(pattern)
            continue
        pattern = pattern.lstrip("/")
        for end, last in enumerate(pattern, 1):
            head = fold(pattern[:end])
            tail = pattern[end - 1 :] if last == "*" else pattern[end:]  # a star can go on matching
            if tail[:1] not in ("", "/") and (prefix == head or fnmatch.fnmatchcase(prefix, head)):
                kept.append("/" + tail)
    return kept


def _expanded(patterns: Iterable[str]) -> list[str]:
    """Add the forms of each pattern without its first `**/`, its later ones, or both.

    `fnmatch` reads `**/` as at least one folder.
    """
    forms: list[str] = []
    for pattern in patterns:
        for start in pattern, re.sub(r"^/?\*\*/", "/", pattern):
            forms += start, re.sub(r"(?<=./)\*\*/", "", start)
    return list(dict.fromkeys(forms))


def _matcher(patterns: list[str]) -> Callable[[str], object] | None:
    """Match any of these globs. Each also matches itself, so that `[private]` can be named as it is."""
    choices = [f"{fnmatch.translate(pattern)}|{re.escape(pattern)}\\Z" for pattern in patterns]
    return re.compile("|".join(choices)).match if choices else None
