"""Read a list of pictures, as a program or a spreadsheet saved it, into rows of typed values."""

import csv
import io
import json
import os
import re
import warnings
import zipfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from lookalike.lists.cells import Cell, Column, as_text, is_marked
from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES
from lookalike_indexer.sync.compare import Spool
from lookalike_types.errors import InvalidRequest, LimitExceeded
from lookalike_types.options import ImportOptions

# The columns that `export` writes beside the metadata. They need not be named.
IMAGE, EXTERNAL_ID, LABEL, OWN_ID = "image", "external_id", "label", "lookalike_id"
# Other usual names of the pictures' column, the likeliest first.
IMAGE_NAMES = (IMAGE, "image_url", "image_path", "image_src", "image_link", "image_file", "picture", "photo")
IMAGE_NAMES += ("images", "bild", "foto", "imagen", "filename", "file_name", "file", "path", "url")

SEPARATORS = ",;\t|"
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
SAMPLE_BYTES = 2**17
HEADER_WITHIN = 50  # rows
MAX_COLUMNS = 2000
MAX_LINE = 2**20
# Unpacked bytes of a workbook: a sheet is streamed, and the other parts are held in memory.
MAX_SHEET_BYTES, MAX_PART_BYTES = 2**31, 2**28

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


class _Cells(NamedTuple):
    line: int
    cells: list[Cell]
    error: str | None = None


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
        if start.startswith(b"PK\x03\x04"):
            self._open_workbook(file)
            return
        lines = self._lines(file)
        head = list(islice(lines, 4 * HEADER_WITHIN))
        first = next((line.strip() for line in head if line.strip()), "")
        if re.match(r"\[\s*(\{|$)", first) or first == "{":
            raise InvalidRequest("This is one JSON document. Write JSON Lines: one object on each line.")
        if first.startswith("{") or any(isinstance(_parsed(line), dict) for line in head[:5]):
            self._json_lines = chain(head, lines)
            self._find_json_keys(head)
        else:
            samples = {mark: list(islice(_csv_rows(iter(head), mark), HEADER_WITHIN)) for mark in SEPARATORS}
            separator = max(samples, key=lambda mark: max(map(self._as_header, samples[mark]), default=()))
            self._point_is_decimal = separator != ";"
            self._open_table(samples[separator], _csv_rows(chain(head, lines), separator))

    def rows(self, scratch: Path, on_read: Callable[[int], None]) -> Iterator[Row | BadRow]:
        """The rows, once. A table is first read through, into `scratch`, to find its columns' types."""
        if self._json_lines is not None:
            return self._json_rows(self._json_lines)
        spool = Spool(_Cells, scratch)
        for row in self._table:
            if "".join(map(str, row.cells)).strip():
                spool.append(row)
                if row.error is None and self._is_entry(row.cells):
                    for place, column in self._placed:
                        column.see(row.line, row.cells[place])
                if len(spool) % 1000 == 0:
                    on_read(len(spool))
        proven = {mark for column in self.columns.values() if column.is_numeric for mark in column.decimals}
        for column in self.columns.values():
            if note := column.settle(self._options.get("decimal"), proven, self._point_is_decimal):
                self.notes.append(note)
        return map(self._table_row, spool)

    def _lines(self, file: IO[bytes]) -> Iterator[str]:
        encoding = self._options.get("encoding") or self._detect_encoding(file)
        try:
            text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise LimitExceeded(f"Line {number} has over {MAX_LINE:,} characters. Is this a list?")
                yield line.removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InvalidRequest(
                f"The list cannot be read as {encoding} ({error}). See --encoding."
            ) from None

    def _detect_encoding(self, file: IO[bytes]) -> str:
        import chardet

        sample = file.read(4096) + file.readline(4096)
        while len(sample) < SAMPLE_BYTES and (block := file.read(2**16) + file.readline(4096)):
            sample += b"" if block.isascii() else block
        file.seek(0)
        # Detectors take a short Western list for other alphabets, so those have to be named.
        found = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
        if found is None or found.lower() != "windows-1252" or sample.isascii():
            return found if found and not found.endswith("1252") else "utf-8"
        if re.search(rb"[\x80-\xff]{5}", sample):
            raise InvalidRequest(
                "This is not a list in UTF-8, UTF-16 or Western European Windows text. Save it as UTF-8, "
                "or name its encoding, such as --encoding cp1251."
            )
        self.notes.append("The list was read as Western European Windows text. If it is not, use --encoding.")
        return found

    def _open_workbook(self, file: IO[bytes]) -> None:
        """Open the sheet that was named, or else the first visible one that has a column of pictures."""
        sheets, wanted = _sheets(file), self._options.get("sheet")
        titles = [sheet.title for sheet in sheets]
        if wanted and wanted.lower() not in map(str.lower, titles):
            raise InvalidRequest(f"There is no sheet {wanted!r}. The sheets are: {_listed(titles)}.")
        sheets = [
            sheet
            for sheet in sheets
            if (sheet.title.lower() == wanted.lower() if wanted else sheet.sheet_state == "visible")
        ]
        samples = [list(islice(_excel_rows(sheet), HEADER_WITHIN)) for sheet in sheets] or [[]]
        has_pictures = [any(self._as_header(row)[0] for row in sample) for sample in samples]
        chosen = has_pictures.index(max(has_pictures))
        self._open_table(
            samples[chosen], (row for sheet in sheets[chosen:][:1] for row in _excel_rows(sheet))
        )
        if len(sheets) > 1:
            self.notes.append(f"Only the sheet {sheets[chosen].title!r} was read. --sheet chooses another.")

    def _as_header(self, row: _Cells) -> tuple[bool, int]:
        """How good a header this is. The best is the widest that names the pictures' column."""
        named = self._options.get("image_column")
        texts = [] if row.error else [_comparable(cell) for cell in row.cells if str(cell).strip()]
        names_pictures = not set(texts).isdisjoint([_comparable(named)] if named else IMAGE_NAMES)
        return names_pictures and not any(map(_is_picture, texts)), len(texts)

    def _open_table(self, sample: Sequence[_Cells], rows: Iterator[_Cells]) -> None:
        """Find the header in the first rows, and the use of each column."""
        header = max(sample, key=self._as_header, default=None)
        if header is None or not self._as_header(header)[1]:
            raise InvalidRequest("The list is empty. It needs a header, and a row for each picture.")
        self._table = (self._padded(row) for row in rows if row.line > header.line)
        names = [as_text(cell) or "" for cell in header.cells]
        while names and not names[-1]:
            names.pop()
        if len(names) > MAX_COLUMNS:
            raise LimitExceeded(f"The list has over {MAX_COLUMNS:,} columns. Leave some out.")
        if any(map(_is_picture, names)):
            raise InvalidRequest("The list has no header. Add a first row of column names, such as `image`.")
        self._width = len(names)
        self._find_roles(names, [row.cells for row in sample if row.line > header.line])
        kinds = {
            _find(names, name, f"{kind}_columns"): kind
            for kind in ("text", "number")
            for name in self._options[f"{kind}_columns"]  # type: ignore[literal-required]
        }
        self._placed = [
            (place, Column(name or f"column {place + 1}", kinds.get(place)))  # type: ignore[arg-type]
            for place, name in enumerate(names)
            if place not in self._roles.values()
        ]
        self.columns = {column.key: column for _, column in self._placed}
        counts = Counter([column.key for _, column in self._placed] + [(name.lower(),) for name in names])
        if twice := [key for key, count in counts.items() if count > 1 and key != ("",)]:
            raise InvalidRequest(
                f"Line {header.line}: two columns are named {''.join(twice[0])!r}. Rename one."
            )

    def _find_roles(self, names: Sequence[str], sample: Sequence[Sequence[Any]]) -> None:
        """Find the places of the columns that are not metadata."""
        comparable = list(map(_comparable, names))
        self._roles = {
            role: comparable.index(role) for role in (EXTERNAL_ID, LABEL, OWN_ID) if role in comparable
        }
        for role, option in (IMAGE, "image_column"), (EXTERNAL_ID, "id_column"), (LABEL, "label_column"):
            if name := self._options.get(option):
                self._roles[role] = _find(names, str(name), option)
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

    def _padded(self, row: _Cells) -> _Cells:
        cells = row.cells
        if len(cells) > self._width and any(str(cell).strip() for cell in cells[self._width :]):
            error = "It has more cells than the header. Quote any text that holds the separator."
            return row._replace(cells=cells[:MAX_COLUMNS], error=row.error or error)
        if len(cells) == self._width or row.error:
            return row
        return row._replace(cells=(cells + [""] * self._width)[: self._width])

    def _is_entry(self, cells: Sequence[Cell]) -> bool:
        """Whether the row names a picture. Rows of units or totals do not, and say nothing of types."""
        return cells[self._roles[IMAGE]] != ""

    def _table_row(self, row: _Cells) -> Row | BadRow:
        line, cells, error = row
        if error:
            return BadRow(line, error, [text for cell in cells if (text := as_text(cell))])
        metadata = {}
        if self._is_entry(cells):
            for place, column in self._placed:
                cell = cells[place]
                value = None if cell == "" else column.value(cell)
                if value is not None or (cell == "null" and column.kind == "json"):
                    metadata[column.key] = value
        return _row(line, {role: cells[place] for role, place in self._roles.items()}, metadata)

    def _find_json_keys(self, head: Sequence[str]) -> None:
        objects = [found for line in head if isinstance(found := _parsed(line), dict)]
        if not objects:
            raise InvalidRequest("No line of the list is a JSON object. Write one object on each line.")
        names = list({_comparable(key): key for found in objects for key in found}.values())[:MAX_COLUMNS]
        self._find_roles(names, [[found.get(name, "") for name in names] for found in objects])
        roles = {role: role for role in (EXTERNAL_ID, LABEL, OWN_ID)}
        self._json_keys = roles | {role: _comparable(names[place]) for role, place in self._roles.items()}

    def _json_rows(self, lines: Iterable[str]) -> Iterator[Row | BadRow]:
        special = set(self._json_keys.values())
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            if not isinstance(found := _parsed(line), dict):
                yield BadRow(number, "It is not a JSON object.", _QUOTED.findall(line))
                continue
            given = {_comparable(key): found.pop(key) for key in list(found) if _comparable(key) in special}
            if any(isinstance(value, dict | list) for value in given.values()):
                yield BadRow(
                    number, "Its picture, id and label must each be one text.", _QUOTED.findall(line)
                )
                continue
            nested = found.pop("metadata") if isinstance(found.get("metadata"), dict) else {}
            values = {role: given.get(key) for role, key in self._json_keys.items()}
            yield _row(number, values, found | nested, exact=True)


def _row(line: int, roles: dict[str, Any], metadata: dict[str, Any], exact: bool = False) -> Row:
    def text(role: str) -> str | None:
        cell = roles.get(role)
        if cell is None or (exact and isinstance(cell, str)):
            return cell or None
        # A file's name keeps its accents as they are stored.
        is_path = role == IMAGE and isinstance(cell, str) and not is_marked(cell)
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


def _find(names: Sequence[str], wanted: str, option: str) -> int:
    for place, name in enumerate(names):
        if _comparable(name) == _comparable(wanted):
            return place
    raise InvalidRequest(f"{option}: there is no column {wanted!r}. The columns are: {_listed(names)}.")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:50])


def _csv_rows(lines: Iterator[str], separator: str) -> Iterator[_Cells]:
    """A quote that is never closed fails its own row, and reading resumes on the next line."""
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                yield _Cells(number, list(cells))
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            pieces: list[Cell] = [piece.strip('"\r\n ') for piece in taken[0].split(separator)]
            yield _Cells(number, pieces, f"It is not valid CSV ({error}). Check its quotes.")
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _sheets(file: IO[bytes]) -> list[Any]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions, which are not read
    with _workbook_errors():
        for part in zipfile.ZipFile(file).infolist():
            if part.file_size > (MAX_SHEET_BYTES if "worksheets/" in part.filename else MAX_PART_BYTES):
                raise LimitExceeded("The workbook is too large when unpacked. Save the list as CSV.")
        return list(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets)


def _excel_rows(sheet: Any) -> Iterator[_Cells]:
    with _workbook_errors():
        sheet.reset_dimensions()  # programs often record a wrong size
        for number, row in enumerate(sheet.iter_rows(), 1):
            yield _Cells(number, [_excel_value(cell) for cell in row])


@contextmanager
def _workbook_errors() -> Iterator[None]:
    try:
        yield
    except LimitExceeded:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InvalidRequest(
            f"This is not an Excel workbook, or it is damaged ({error}). Save it as .xlsx or CSV."
        ) from error


def _excel_value(cell: Any) -> Cell:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if type(value) is int:
        if len(form := cell.number_format) > 1 and not form.strip("0"):  # shown with leading zeros
            return str(value).zfill(len(form))
        return value if value < 10**11 else str(value)
    return value if isinstance(value, str | float | bool) else str(value)
