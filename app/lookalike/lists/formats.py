"""Decode a list's bytes to lines of text, and parse CSV or a workbook into rows of cells."""

import csv
import io
import re
import warnings
import zipfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from itertools import islice
from typing import IO, Any, NamedTuple

from lookalike.lists.cells import Cell
from lookalike_types.errors import InvalidRequest, LimitExceeded

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
WINDOWS_TEXT = "Windows-1252"
# Those in which spreadsheets save CSV: on Windows in any region, on old Macs, and for MS-DOS.
CODE_PAGES = (
    *(f"cp{number}" for number in range(1250, 1258)),
    *("cp874", "cp932", "cp949", "gb18030", "big5", "mac_roman", "cp850"),
)
ACCENTED_WORD = re.compile(rb"[\x80-\xff][A-Za-z\x80-\xff]|[A-Za-z][\x80-\xff]")
# A trade mark after a plain word, or a no-break space after a number, says nothing of the language.
SIGNS = re.compile(rb"(?<=[A-Za-z])[\x99\xa9\xae](?![A-Za-z\x80-\xff])|(?<=\d)\xa0")
SAMPLE_BYTES = 2**17
MAX_LINE = 2**20
MAX_LINES_IN_A_ROW = 1000
MAX_SHEET_ROWS = 2**20  # as in Excel
# A sheet is streamed, and a workbook's other parts are held in memory. Real ones unpack to about ten times.
MAX_PART_BYTES, MAX_UNPACKING = 2**28, 100


class RawRow(NamedTuple):
    line: int
    cells: list[Cell]
    error: str | None = None


def text_lines(file: IO[bytes], encoding: str) -> Iterator[str]:
    """Decode a file's lines. An invalid byte becomes a surrogate, which fails only its own row."""
    try:
        text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise LimitExceeded(f"Line {number} has over {MAX_LINE:,} characters. Is this a list?")
            yield line.removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InvalidRequest(f"The list cannot be read as {encoding} ({error}). See --encoding.") from None


def detect_encoding(file: IO[bytes]) -> str:
    import chardet

    sample = file.read(4096) + file.readline(4096)
    while len(sample) < SAMPLE_BYTES and (block := file.read(2**16) + file.readline(4096)):
        sample += b"" if block.isascii() else block
    file.seek(0)
    found = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
    if found != WINDOWS_TEXT or sample.isascii():
        return "utf-8" if found in (None, WINDOWS_TEXT) else str(found)
    _check_is_western(sample)
    return WINDOWS_TEXT


def _check_is_western(sample: bytes) -> None:
    """Refuse text that reads clearly better in another code page. Which one is only a guess, so it asks."""
    import chardet

    # Paths and numbers would drown the few words that tell code pages apart.
    cells = dict.fromkeys(re.split(rb"[,;\t\r\n]", sample))
    words = b" ".join(cell for cell in cells if ACCENTED_WORD.search(SIGNS.sub(b"", cell)))
    if not words:  # only signs, such as £
        return
    guesses = chardet.detect_all(words, ignore_threshold=True, include_encodings=CODE_PAGES)
    readings = {
        words.decode(guess["encoding"] or WINDOWS_TEXT, "replace")
        for guess in guesses
        if guess["confidence"] >= 0.7 * guesses[0]["confidence"]
    }
    if words.decode(WINDOWS_TEXT, "replace") not in readings:
        raise InvalidRequest(
            f"The list is not in UTF-8 or UTF-16, and its code page is in doubt: it may be "
            f"{guesses[0]['encoding']}. Save it as UTF-8, or name the code page with --encoding, such as "
            "cp1252 for Western Europe, cp1250 for Central Europe or cp1251 for Cyrillic."
        )


def csv_rows(lines: Iterator[str], separator: str) -> Iterator[RawRow]:
    """Parse CSV. A quote that is never closed fails its own row, and reading resumes on the next line."""
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            if len(taken) > MAX_LINES_IN_A_ROW:
                raise csv.Error(f"a quote is open for over {MAX_LINES_IN_A_ROW} lines")
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                yield RawRow(number, list(cells))
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            pieces: list[Cell] = [piece.strip('"\r\n ') for piece in taken[0].split(separator)]
            yield RawRow(number, pieces, f"It is not valid CSV ({error}). Check its quotes.")
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def sheets_of(file: IO[bytes]) -> list[Any]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions, which are not read
    with _workbook_errors():
        for part in zipfile.ZipFile(file).infolist():
            is_in_memory = "worksheets/" not in part.filename
            if part.file_size > min(
                MAX_UNPACKING * part.compress_size + 2**24, MAX_PART_BYTES if is_in_memory else 2**32
            ):
                raise LimitExceeded("The workbook is too large when unpacked. Save the list as CSV.")
        return list(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets)


def excel_rows(sheet: Any) -> Iterator[RawRow]:
    with _workbook_errors():
        sheet.reset_dimensions()  # programs often record a wrong size
        for number, row in enumerate(islice(sheet.iter_rows(), MAX_SHEET_ROWS), 1):
            yield RawRow(number, [_excel_value(cell) for cell in row])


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
