"""Where a row's picture is: an address, a file, or a picture that the collection already stores."""

import os
import re
import stat
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from lookalike.search.pictures import stored_name
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.paths import relative_to, resolved, spellings
from lookalike_types.errors import Forbidden, InvalidRequest

HASH_PREFIX = b"sha256:"  # followed by the hash of a picture in the collection, as `GET /export` writes it
MAX_SOURCE = 8192

NOT_ALLOWED = (
    "That path is outside the folders that this server may read. Whoever runs it can name more, "
    "with `lookalike serve FOLDER` or LOOKALIKE_ALLOWED_FOLDERS."
)
_ADDRESS = re.compile(rb"https?://", re.I)
_OTHER_SCHEME = re.compile(r"\w{2,}://|data:")


class Location(NamedTuple):
    source: bytes  # the address, or the file's one absolute path
    path: bytes  # within `folder_id`; without one, the name that the image gets
    file_state: str = ""  # a file's size and time
    folder_id: int | None = None  # the collection's indexed folder that holds the file
    problem: str | None = None  # why the file cannot be read now


def is_address(source: bytes) -> bool:
    return _ADDRESS.match(source) is not None


def file_state_of(size: int | None, mtime_ns: int | None) -> str:
    return f"{size} {mtime_ns}"


class Locator:
    """Turns a row's picture cell into a `Location`.

    Relative paths start from `base`. On a server, only the files in `allowed` folders can be named.
    """

    def __init__(
        self,
        base: bytes | None,
        indexed: Sequence[Folder],
        allowed: Sequence[bytes] | None,
        follow_links: bool,
    ) -> None:
        self._base = base
        self._indexed = sorted(indexed, key=lambda folder: -len(folder.path))  # the innermost first
        self._allowed = allowed
        self.is_restricted = allowed is not None
        self._follow_links = follow_links
        self._directory = lru_cache(maxsize=4096)(self._resolve_directory)

    def locate(self, text: str) -> Location:
        """Locate a picture without reading it. Raises a `LookalikeError` if the text cannot name one."""
        if not text:
            raise InvalidRequest("It names no picture.")
        if len(text) > MAX_SOURCE or not (text.isprintable() or _is_storable(text)):
            raise InvalidRequest("Its picture's name is too long, or holds characters that no name can.")
        if is_address(source := text.encode()):
            name = unquote(re.split("[?#]", text)[0].rstrip("/").rpartition("/")[2])
            return Location(
                source, stored_name(name.replace("\0", "").replace("\\", "/").rpartition("/")[2].encode())
            )
        if re.fullmatch(HASH_PREFIX + rb"[0-9a-f]{64}", source):
            return Location(source, b"upload")
        if ":" in text and _OTHER_SCHEME.match(text):
            raise InvalidRequest("A picture is a path, or an http or https address.")
        first = self._locate_file(source)
        if first.problem is None:
            return first
        others = (self._locate_file(spelling) for spelling in _other_spellings(text))
        return next((other for other in others if other.problem is None), first)

    def may_read(self, path: bytes) -> bool:
        return self._allowed is None or any(relative_to(outer, path) is not None for outer in self._allowed)

    def _locate_file(self, given: bytes) -> Location:
        if self._base is None and not os.path.isabs(given):
            raise InvalidRequest("Its path is relative. Name the folder that it starts from, as `images`.")
        written, name = os.path.split(given)
        directory, folder_id, prefix = self._directory(written)
        path = directory + name
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                status = os.stat(path)
                if not (self._follow_links and folder_id):
                    written, name = os.path.split(path := os.path.realpath(path))
                    _, folder_id, prefix = self._directory(written)
        except OSError as error:
            return Location(path, stored_name(name), problem=f"The file cannot be read: {error.strerror}.")
        within = prefix + name if folder_id else stored_name(name)
        return Location(path, within, file_state_of(status.st_size, status.st_mtime_ns), folder_id)

    def _resolve_directory(self, written: bytes) -> tuple[bytes, int | None, bytes]:
        """A directory's one path with a last separator, its indexed folder, and its prefix in that."""
        written = os.path.normpath(os.path.join(self._base or b"", written))
        # On Windows, merely resolving \\host\share would contact that host.
        if len(os.path.splitdrive(written)[0]) > 2 and not self.may_read(written):
            raise Forbidden(NOT_ALLOWED)
        real = resolved(written)
        for directory in (written, real) if self._follow_links else (real,):
            for folder in self._indexed:
                if (within := relative_to(folder.path, directory)) is not None:
                    return os.path.join(directory, b""), folder.id, within + b"/" if within else b""
        if not self.may_read(real):
            raise Forbidden(NOT_ALLOWED)
        return os.path.join(real, b""), None, b""


def _is_storable(text: str) -> bool:
    return not re.search("[\0\ud800-\udfff]", text)


def _other_spellings(text: str) -> Iterator[bytes]:
    """Yield a path as another system would spell it, with other separators or composed accents."""
    forms = {unicodedata.normalize(form, text.replace("\\", "/")).encode() for form in ("NFC", "NFD")}
    if os.name != "nt":  # where a name that is not UTF-8 can exist
        forms |= spellings(text)
    yield from sorted(forms - {text.encode()})
