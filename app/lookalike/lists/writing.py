"""Write CSV that is safe to open in a spreadsheet, and that `reading` gives back exactly."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from lookalike.lists.cells import CODE_NAME, JSON_SUFFIX, escaped, normalized

CHUNK_CHARACTERS = 2**16


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """A CSV file in pieces, as UTF-8 with the byte-order mark that Excel needs.

    Text that a spreadsheet would run as a formula, or turn into a number or a date, gets a leading
    apostrophe. None is an empty cell, and anything else is written as JSON.
    """
    buffer = io.StringIO()
    buffer.write("\ufeff")
    # A spreadsheet that splits at semicolons would otherwise start a cell inside an unquoted text.
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
    for row in chain([header], rows):
        writer.writerow(map(_cell, row))
        if buffer.tell() >= CHUNK_CHARACTERS:
            yield buffer.getvalue().encode(errors="backslashreplace")
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode(errors="backslashreplace")


def _cell(value: object) -> str:
    if isinstance(value, str):
        return escaped(value)
    if isinstance(value, AsJson):
        return json.dumps(value.value, ensure_ascii=False)
    return "" if value is None else json.dumps(value, ensure_ascii=False)


class AsJson:
    """A value that is written as JSON even if it is text."""

    def __init__(self, value: object) -> None:
        self.value = value


class MetadataColumns:
    """The CSV columns for some images' metadata: one a key.

    A key gets a plain column if that reads back the same. Otherwise its header ends in `:json`.
    """

    def __init__(self, all_metadata: Iterable[Mapping[str, Any]], reserved: Iterable[str]) -> None:
        kinds: dict[str, set[str]] = {}
        for metadata in all_metadata:
            for key, value in metadata.items():
                kinds.setdefault(key, set()).add(_kind(key, value))
        taken = {*reserved, ""}
        self._is_plain = {
            key: len(found) == 1
            and "json" not in found
            and key == normalized(key).lower()
            and key.replace(" ", "_").replace("-", "_") not in taken
            and not key.endswith(JSON_SUFFIX)
            and "." not in key  # it could be taken for a file's name
            for key, found in kinds.items()
        }
        self.header = [key if plain else key + JSON_SUFFIX for key, plain in self._is_plain.items()]

    def cells(self, metadata: Mapping[str, Any]) -> list[object]:
        return [
            None if key not in metadata else metadata[key] if plain else AsJson(metadata[key])
            for key, plain in self._is_plain.items()
        ]


def _kind(key: str, value: Any) -> str:
    if isinstance(value, str):
        return "text"
    if CODE_NAME.search(key):
        return "json"
    if isinstance(value, bool):
        return "boolean"
    return "number" if isinstance(value, int | float) and abs(value) < 1e11 else "json"
