"""Read a list of pictures, as a program or a spreadsheet saved it, into rows of typed values."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from lookalike.lists.cells import Cell, Column, as_text, is_escaped
from lookalike.lists.formats import (
    WINDOWS_TEXT,
    RawRow,
    csv_rows,
    detect_encoding,
    excel_rows,
    sheets_of,
    text_lines,
)
from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES
from lookalike_indexer.spool import Spool
from lookalike_types.errors import InvalidRequest, LimitExceeded
from lookalike_types.options import ImportOptions

# The columns that `export` writes beside the metadata. They need not be named.
IMAGE, EXTERNAL_ID, LABEL, OWN_ID = "image", "external_id", "label", "lookalike_id"
# Other usual names of the pictures' column, the likeliest first.
IMAGE_NAMES = [IMAGE, "image_url", "image_path", "image_src", "image_link", "image_file", "picture", "photo"]
IMAGE_NAMES += ["images", "bild", "foto", "imagen", "filename", "file_name", "file", "path", "url"]

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows
MAX_COLUMNS = 2000

_QUOTED = re.compile(r'"([^"]*)"')


class Row(NamedTuple):
    line: int
    image: str = ""
    external_id: str | None = None
    label: str | None = None
    metadata: dict[str, Any] = {}  # noqa: RUF012
    own_id: int | None = None  # the image's id, in a list that `export` wrote


class BadRow(NamedTuple):
    line: int
    reason: str
    texts: list[str]  # one of them may be its id, and one its picture


class PictureList:
    """An opened list. Raises `InvalidRequest` if it cannot be read or a needed column is not there."""

    def __init__(self, file: IO[bytes], options: ImportOptions) -> None:
        self.notes: list[str] = []
        self.columns: dict[str, Column] = {}  # those that become metadata, by key; none for JSON Lines
        self._options = options
        self._point_is_decimal = True
        self._json_lines: Iterator[str] | None = None
        start = file.read(8)
        file.seek(0)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise InvalidRequest("This is an old or a locked Excel file. Save it as .xlsx or CSV, unlocked.")
        self._is_workbook = start.startswith(b"PK\x03\x04")
        if self._is_workbook:
            self._open_workbook(file)
            return
        encoding = options.get("encoding") or detect_encoding(file)
        if encoding == WINDOWS_TEXT:
            self.notes.append(
                "The list was read as Western European Windows text. If it is not, use --encoding."
            )
        lines = text_lines(file, encoding)
        head = list(islice(lines, 4 * HEADER_WITHIN))
        first = next((line.strip() for line in head if line.strip()), "")
        if re.match(r"\[\s*(\{|$)", first) or first == "{":
            raise InvalidRequest("This is one JSON document. Write JSON Lines: one object on each line.")
        if first.startswith("{") or any(isinstance(_parsed(line), dict) for line in head[:5]):
            self._json_lines = chain(head, lines)
            self._find_json_keys(head)
        else:
            samples = {mark: list(islice(csv_rows(iter(head), mark), HEADER_WITHIN)) for mark in SEPARATORS}
            separator = max(samples, key=lambda mark: max(map(self._header_score, samples[mark]), default=()))
            self._point_is_decimal = separator != ";"
            self._open_table(samples[separator], csv_rows(chain(head, lines), separator))

    def rows(self, scratch: Path, on_read: Callable[[int], None]) -> Iterator[Row | BadRow]:
        """The rows, once. A table is first read through, into `scratch`, to find its columns' types."""
        if self._json_lines is not None:
            return self._json_rows(self._json_lines)
        spool = Spool(RawRow, scratch)
        for count, row in enumerate(self._table):
            if count % 1000 == 0:
                on_read(count)
            if "".join(map(str, row.cells)).strip():
                spool.append(row := self._within_header(row))
                if row.error is None and self._names_picture(row.cells):
                    for column, cell in zip(self._column_at, row.cells, strict=False):
                        if column:
                            column.observe(row.line, cell)
        proven = {mark for column in self.columns.values() if column.is_numeric for mark in column.decimals}
        for column in self.columns.values():
            if note := column.decide_type(self._options.get("decimal"), proven, self._point_is_decimal):
                self.notes.append(note)
        return map(self._table_row, spool)

    def _open_workbook(self, file: IO[bytes]) -> None:
        """Open the sheet that was named, or else the first visible one that has a column of pictures."""
        sheets, wanted = sheets_of(file), self._options.get("sheet")
        titles = [sheet.title for sheet in sheets]
        if wanted and wanted.lower() not in map(str.lower, titles):
            raise InvalidRequest(f"There is no sheet {wanted!r}. The sheets are: {_listed(titles)}.")
        sheets = [
            sheet
            for sheet in sheets
            if (sheet.title.lower() == wanted.lower() if wanted else sheet.sheet_state == "visible")
        ]
        samples = [list(islice(excel_rows(sheet), HEADER_WITHIN)) for sheet in sheets] or [[]]
        has_pictures = [any(self._header_score(row)[0] for row in sample) for sample in samples]
        chosen = has_pictures.index(max(has_pictures))
        self._open_table(samples[chosen], (row for sheet in sheets[chosen:][:1] for row in excel_rows(sheet)))
        if len(sheets) > 1:
            self.notes.append(f"Only the sheet {sheets[chosen].title!r} was read. --sheet chooses another.")

    def _header_score(self, row: RawRow) -> tuple[bool, int]:
        """How good a header this is. The best is the widest that names the pictures' column."""
        named = self._options.get("image_column")
        texts = [] if row.error else [_comparable(cell) for cell in row.cells if str(cell).strip()]
        names_pictures = not set(texts).isdisjoint([_comparable(named)] if named else IMAGE_NAMES)
        if any(map(_is_picture, texts)):  # a row of data, which loses to a header with an unnamed column
            return False, max(len(texts) - 1, 1)
        return names_pictures, len(texts)

    def _open_table(self, sample: Sequence[RawRow], rows: Iterator[RawRow]) -> None:
        """Find the header in the first rows, and the use of each column."""
        header = max(sample, key=self._header_score, default=None)
        if header is None or not self._header_score(header)[1]:
            raise InvalidRequest("The list is empty. It needs a header, and a row for each picture.")
        self._table = (row for row in rows if row.line > header.line)
        names = [as_text(cell) or "" for cell in header.cells]
        self._header_length = len(names)
        while names and not names[-1]:
            names.pop()
        if len(names) > MAX_COLUMNS:
            raise LimitExceeded(f"The list has over {MAX_COLUMNS:,} columns. Leave some out.")
        if any(map(_is_picture, names)):
            raise InvalidRequest("The list has no header. Add a first row of column names, such as `image`.")
        if re.search("[\0\ud800-\udfff]", "".join(names)):
            raise InvalidRequest(f"Line {header.line} is not a header of plain text. See --encoding.")
        self._find_roles(names, [row.cells for row in sample if row.line > header.line])
        text, number, skipped = (
            _places(names, self._options[option], option)
            for option in ("text_columns", "number_columns", "skip_columns")
        )
        self._column_at: list[Column | None] = [None] * len(names)
        for place, name in enumerate(names):
            if name and place not in skipped and place not in self._roles.values():
                column = Column(name, "text" if place in text else "number" if place in number else None)
                if self.columns.setdefault(column.key, column) is not column:
                    raise InvalidRequest(
                        f"Line {header.line}: two columns are named {column.key!r}. Rename one."
                    )
                self._column_at[place] = column

    def _find_roles(self, names: Sequence[str], sample: Sequence[Sequence[Any]]) -> None:
        """Find the places of the columns that are not metadata."""
        comparable = list(map(_comparable, names))
        self._roles = {
            role: comparable.index(role) for role in (EXTERNAL_ID, LABEL, OWN_ID) if role in comparable
        }
        for role, option in (IMAGE, "image_column"), (EXTERNAL_ID, "id_column"), (LABEL, "label_column"):
            if name := self._options.get(option):
                self._roles[role] = min(_places(names, [str(name)], option))
        if IMAGE in self._roles:
            return
        pictured = {at for row in sample for at, cell in enumerate(row[: len(names)]) if _is_picture(cell)}
        usual = [comparable.index(name) for name in IMAGE_NAMES if name in comparable]
        # A column named `url` or `path` may well hold something else, such as the product's page.
        sure = [place for place in usual if place in pictured or "image" in comparable[place]]
        likely = sure or (list(pictured) if len(pictured) == 1 else usual)
        if not likely:
            raise InvalidRequest(
                f"Name the column of pictures with --image-column. The columns are: {_listed(names)}."
            )
        self._roles[IMAGE] = likely[0]

    def _within_header(self, row: RawRow) -> RawRow:
        """Drop the notes beside a table. In CSV, cells past the header's end show a row that has shifted."""
        cells, width = row.cells, len(self._column_at)
        if len(cells) <= width:
            return row
        is_longer = len(cells) > self._header_length and not self._is_workbook
        if is_longer and "".join(map(str, cells[width:])).strip():
            error = "It has more cells than the header. Quote any text that holds the separator."
            return row._replace(cells=cells[:MAX_COLUMNS], error=row.error or error)
        return row._replace(cells=cells[:width])

    def _names_picture(self, cells: Sequence[Cell]) -> bool:
        """Whether the row names a picture. Rows of units or totals do not, and say nothing of types."""
        return len(cells) > self._roles[IMAGE] and cells[self._roles[IMAGE]] != ""

    def _table_row(self, row: RawRow) -> Row | BadRow:
        line, cells, error = row
        if error:
            return BadRow(line, error, [text for cell in cells if (text := as_text(cell))])
        metadata = {}
        if self._names_picture(cells):
            for column, cell in zip(self._column_at, cells, strict=False):
                if column and cell != "":
                    value = column.value(cell)
                    if value is not None or (cell == "null" and column.kind == "json"):
                        metadata[column.key] = value
        return _row(line, {role: cells[at] for role, at in self._roles.items() if at < len(cells)}, metadata)

    def _find_json_keys(self, head: Sequence[str]) -> None:
        objects = [found for line in head if isinstance(found := _parsed(line), dict)]
        if not objects:
            raise InvalidRequest("No line of the list is a JSON object. Write one object on each line.")
        names = list({_comparable(key): key for found in objects for key in found}.values())[:MAX_COLUMNS]
        self._find_roles(names, [[found.get(name, "") for name in names] for found in objects])
        roles = {role: role for role in (EXTERNAL_ID, LABEL, OWN_ID)}
        self._json_keys = roles | {role: _comparable(names[place]) for role, place in self._roles.items()}

    def _json_rows(self, lines: Iterable[str]) -> Iterator[Row | BadRow]:
        skipped = set(map(_comparable, self._options["skip_columns"]))
        special = {*self._json_keys.values(), *skipped}
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            if not isinstance(found := _parsed(line), dict):
                yield BadRow(number, "It is not a JSON object.", _QUOTED.findall(line))
                continue
            given = {_comparable(key): found.pop(key) for key in list(found) if _comparable(key) in special}
            values = {role: given.get(key) for role, key in self._json_keys.items()}
            if any(isinstance(value, dict | list) for value in values.values()):
                yield BadRow(
                    number, "Its picture, id and label must each be one text.", _QUOTED.findall(line)
                )
                continue
            nested = found.pop("metadata") if isinstance(found.get("metadata"), dict) else {}
            nested = {key: value for key, value in nested.items() if _comparable(key) not in skipped}
            yield _row(number, values, found | nested, exact=True)


def _row(line: int, roles: dict[str, Any], metadata: dict[str, Any], exact: bool = False) -> Row:
    def text(role: str) -> str | None:
        cell = roles.get(role)
        if cell is None or (exact and isinstance(cell, str)):
            return cell or None
        # A file's name keeps its accents as they are stored.
        is_path = role == IMAGE and isinstance(cell, str) and not is_escaped(cell)
        return cell.strip() if is_path else as_text(cell) or None

    own_id = text(OWN_ID) or ""
    known_id = int(own_id) if own_id.isdecimal() and len(own_id) < 16 else None
    return Row(line, text(IMAGE) or "", text(EXTERNAL_ID), text(LABEL), metadata, known_id)


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _comparable(name: Cell) -> str:
    return str(name).strip().lower().replace(" ", "_").replace("-", "_")


def _is_picture(cell: object) -> bool:
    return os.path.splitext(str(cell).partition("?")[0].strip().lower())[1] in PICTURE_SUFFIXES


def _places(names: Sequence[str], wanted: Sequence[str], option: str) -> set[int]:
    """The places of the columns that an option names. Each name must be there."""
    comparable = list(map(_comparable, names))
    for name in wanted:
        if _comparable(name) not in comparable:
            raise InvalidRequest(f"{option}: there is no column {name!r}. The columns are: {_listed(names)}.")
    return {place for place, name in enumerate(comparable) if name in map(_comparable, wanted)}


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:50])
