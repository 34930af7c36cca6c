"""Find and read the files that hold facts about a picture beside it: XMP, and Google Takeout's JSON."""

import os
import re
from collections.abc import Iterable

from lookalike_indexer.content import is_placeholder, read_file
from lookalike_indexer.imaging import Facts, read_sidecar
from lookalike_indexer.paths import as_text, fold

SUFFIXES = (b"xmp", b"json")
MAX_BYTES = 8 * 2**20

# Takeout names a record NAME.supplemental-metadata.json, or in older exports NAME.json. It cuts what comes
# before ".json" to 46 characters, and then adds the number of a repeated name: x(1).jpg has x.jpg(1).json.
TAKEOUT_LENGTH = 46
TAKEOUT_MARK = "supplemental-metadata"
_NUMBERED = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
# An edited copy has no record of its own. Its ending is in the language of the account.
_EDITED = re.compile(
    r"-(edited|effects|bearbeitet|modifié|editado|editada|ha editado|modificato|bewerkt|edytowane|redigerad"
    r"|redigeret|redigert|muokattu|upraveno|editat|изменено|編集済み|수정됨|已修改)$"
)


class Sidecars:
    """The possible sidecars in one directory, by the names of the pictures that they would belong to."""

    def __init__(self, names: Iterable[bytes]) -> None:
        self._xmp: dict[str, bytes] = {}
        self._takeout: dict[tuple[str, str], bytes] = {}
        for name in sorted(names):
            stem, _, suffix = fold(as_text(name)).rpartition(".")
            if suffix == "xmp":
                self._xmp[stem] = name
            elif suffix == "json":
                base, number = _without_number(stem)
                self._takeout[_without_mark(base), number] = name

    def of(self, picture: bytes) -> list[bytes]:
        """The names of a picture's sidecars. Where they disagree, the later one wins."""
        name = fold(as_text(picture))
        stem, _, suffix = name.rpartition(".")
        record = self._record(stem, suffix) if self._takeout else None
        return [found for found in (record, self._xmp.get(stem), self._xmp.get(name)) if found]

    def _record(self, stem: str, suffix: str) -> bytes | None:
        base, number = _without_number(stem)
        for start, end in ((base, number), (stem, ""), (_EDITED.sub("", base), number)):
            name = f"{start}.{suffix}"
            for known_as in (name, _without_mark(name[:TAKEOUT_LENGTH]), start):
                if found := self._takeout.get((known_as, end)):
                    return found
        return None


def signature(directory: bytes, names: Iterable[bytes]) -> bytes | None:
    """These sidecars' names, sizes and times as one value, which changes when any of them does.

    `directory` ends in a separator.
    """
    parts = []
    for name in names:
        try:
            status = os.stat(directory + name)
        except OSError:
            continue
        parts.append(b"%b/%d:%d" % (name, status.st_size, status.st_mtime_ns))
    return b"/".join(parts) or None


def read(directory: bytes, signature: bytes | None) -> Facts | None:
    """The facts in the sidecars that a signature names, or None if one of them cannot be read now."""
    facts = Facts()
    for name in signature.split(b"/")[::2] if signature else ():
        path = os.path.join(directory, name)
        try:
            if is_placeholder(path):
                return None
            if os.path.getsize(path) <= MAX_BYTES:
                facts = facts.updated_by(read_sidecar(read_file(path)))
        except OSError:
            return None
    return facts


def _without_number(stem: str) -> tuple[str, str]:
    found = _NUMBERED.fullmatch(stem) if stem.endswith(")") else None
    return (found[1], found[2] or "") if found else (stem, "")


def _without_mark(name: str) -> str:
    """Drop `.supplemental-metadata`, or what has been left of it."""
    start, dot, end = name.rpartition(".")
    return start if dot and TAKEOUT_MARK.startswith(end) else name
