"""Infer a column's type from its cells, and escape the text that a spreadsheet would change."""

import json
import math
import re
import unicodedata
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

from lookalike_types.errors import InvalidRequest

Cell = str | int | float | bool  # "" is empty; only Excel gives anything but text
DecimalMark = Literal[".", ","]
Kind = Literal["text", "number", "boolean", "date", "json"]

TEXT_MARK = "'"
JSON_SUFFIX = ":json"

# A column with one of these words last in its name holds codes, even while all of them look like numbers.
CODE_NAME = re.compile(r"(^|[\W_])(sku|id|code|ean|upc|gtin|isbn|mpn|barcode|zip|postcode|phone)\d*$", re.I)
# A leading zero or plus, or as many digits as a barcode.
CODE = re.compile(r"0\d+|\+\d+|\d{12,}")
PART_NUMBER = re.compile(r"[\w./,-]*\d[\w./,-]*")
# Spreadsheets write these in their own language.
BOOLEANS = dict.fromkeys(["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], True) | (
    dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], False)
)
NO_VALUE = re.compile(r"-+|[\u2013\u2014]|n/?a|nan|null|none|#[\w/]+[!?]?", re.I)
DATE_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d-%m-%Y", "%d %b %Y", "%d-%b-%Y")

_CURRENCY = r"[$€£¥₹]|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|zł|kr\.?"
_PRICE = re.compile(rf"(-?)(?:({_CURRENCY})\s?(.+)|(.+?)\s?({_CURRENCY}))")
_FULL_WIDTH = {0xFEE0 + ord(character): character for character in "0123456789.,-"}
_NUMBER_START = re.compile(rf"[-\d.,]|{_CURRENCY}")
_PLAIN = re.compile(r"-?(0|[1-9]\d{0,10})(\.(\d{1,2}|\d{4,}))?")
_NUMBER = {
    decimal: re.compile(
        rf"-?(?:(?:0|[1-9]\d*|(?=[{decimal}]\d))|[1-9]\d{{0,2}}(?:[{thousands}\s'\u2019]\d{{3}})+)"
        rf"(?:[{decimal}]\d+(?:[eE][-+]?\d+)?|[eE][-+]\d+)?"
    )
    for decimal, thousands in (".,", ",.")
}
# What a spreadsheet would run, or turn into a number, a date or a truth value.
_NOT_LEFT_AS_TEXT = re.compile(
    r"[=+\-@\uff1d\uff0b\uff0d\uff20]|[\W\d]*\d[\W\d]*(e[-+]?\d+|[ap]m|t[\d:.]+z?)?\Z"
    r"|[\d\s.,/-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\d\s.,/-]*(?<=\d)\Z",
    re.I,
)


def escaped(text: str) -> str:
    """Text as a CSV cell: with a leading apostrophe if a spreadsheet, or `normalized`, would change it."""
    return TEXT_MARK + text if _needs_escape(text) else text


def is_escaped(cell: str) -> bool:
    return cell.startswith(TEXT_MARK) and _needs_escape(cell[1:])


def _needs_escape(text: str) -> bool:
    """Whether a spreadsheet or an import would read this text as anything but itself."""
    text = text.lstrip(TEXT_MARK)
    changed = not text or text != normalized(text) or text.lower() in BOOLEANS
    return changed or bool(_NOT_LEFT_AS_TEXT.match(text) or _as_numbers(text))


def normalized(text: str) -> str:
    """Undo what depends on the system that saved the text: padding, line ends, and how accents are stored."""
    text = text.strip().strip("\0")
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def as_text(cell: Cell) -> str | None:
    """A cell's text, or None if it is empty."""
    if not isinstance(cell, str):
        return json.dumps(_int_if_whole(cell))
    return cell[1:] if is_escaped(cell) else normalized(cell) or None


def _int_if_whole(number: float) -> float:
    return (
        int(number) if isinstance(number, float) and number.is_integer() and abs(number) < 2**53 else number
    )


def _as_numbers(text: str) -> tuple[dict[str, float], str] | None:
    """The text's value by each decimal mark that it could have, and its currency. None if it is no number."""
    currency = ""
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    if len(text) > 40 or not _NUMBER_START.match(text):
        return None
    if price := _PRICE.fullmatch(text):
        currency, text = price[2] or price[5], price[1] + (price[3] or price[4])
    values = {
        decimal: float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))
        for decimal, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }
    return (values, currency) if values and all(map(math.isfinite, values.values())) else None


@lru_cache(maxsize=4096)
def _as_dates(text: str) -> dict[str, str]:
    """The text as an ISO date, by each format that it could be in."""
    found = {}
    for form in DATE_FORMATS if 8 <= len(text) <= 11 and text[0].isdigit() else ():
        try:
            found[form] = datetime.strptime(text, form).date().isoformat()
        except ValueError:
            continue
    return found


class Column:
    """Infers a type from all its cells (`observe`, then `decide_type`), then converts each (`value`)."""

    def __init__(self, header: str, kind: Kind | None = None) -> None:
        exact = header.endswith(JSON_SUFFIX)
        self.key = header.removesuffix(JSON_SUFFIX) if exact else header.lower()
        self.kind: Kind = "json" if exact else kind or "text"
        self.decimals: set[str] = set()  # the marks that some cell proves
        self._is_decided = exact or kind == "text" or (kind is None and bool(CODE_NAME.search(header)))
        self._decimal = "."
        self._numbers = self._booleans = self._others = 0
        self._has_part_numbers = False
        self._currencies: set[str] = set()
        self._date_formats = list(DATE_FORMATS)
        self._first_other: tuple[int, str] | None = None
        self._ambiguous: dict[str, tuple[int, str]] = {}  # the first cell such as 1,234, by its mark

    def observe(self, line: int, cell: Cell) -> None:
        if self._is_decided or cell == "":
            return
        if isinstance(cell, bool):
            self._booleans += 1
        elif not isinstance(cell, str):
            self._numbers += 1
        elif _PLAIN.fullmatch(cell):
            self._numbers += 1
            if "." in cell:
                self.decimals.add(".")
        else:
            self._observe_text(line, cell.strip())

    def _observe_text(self, line: int, text: str) -> None:
        if text.lower() in BOOLEANS:
            self._booleans += 1
        elif not text or NO_VALUE.fullmatch(text):
            return
        elif CODE.fullmatch(text) and self.kind != "number":
            self._is_decided = True
        elif readings := _as_numbers(text):
            values, currency = readings
            self._numbers += 1
            self._currencies.add(currency)
            if len(values) == 1:
                self.decimals.update(values)
            elif values["."] != values[","]:
                self._ambiguous.setdefault("," if "," in text else ".", (line, text))
        else:
            self._others += 1
            self._first_other = self._first_other or (line, text)
            self._has_part_numbers = self._has_part_numbers or bool(PART_NUMBER.fullmatch(text))
            if self._date_formats:
                self._date_formats = [form for form in self._date_formats if form in _as_dates(text)]

    @property
    def is_numeric(self) -> bool:
        """Whether it holds numbers, perhaps with a few words such as "on request" among them."""
        if self._is_decided or self.kind == "number":
            return self.kind == "number"
        if len(self._currencies - {""}) > 1:
            return False
        return self._numbers > (self._others + self._booleans) * (9 if self._has_part_numbers else 1)

    def decide_type(
        self, chosen: DecimalMark | None, in_file: set[str], point_is_decimal: bool
    ) -> str | None:
        """Fix the type. Returns a note for the user, if some cells will not be what they may expect.

        The decimal mark is `chosen`, or else the one that this column or the others (`in_file`) prove.
        """
        if self._is_decided:
            return None
        line, other = self._first_other or (0, "")
        if self.is_numeric:
            self.kind = "number"
            self._decimal = chosen or self._proven_decimal(self.decimals or in_file, point_is_decimal)
            if self._others:
                return (
                    f"The column {self.key!r} holds numbers, but {self._others:,} of its cells stay text, "
                    f"such as {other!r} on line {line}. Comparisons leave those rows out."
                )
        elif self._booleans and not (self._numbers or self._others):
            self.kind = "boolean"
        elif self._others and self._date_formats and not (self._numbers or self._booleans):
            if len(self._date_formats) == 1:
                self.kind = "date"
            else:
                return (
                    f"The column {self.key!r} stays text: {other!r} on line {line} could have the day or the "
                    "month first. Save its dates as 2024-12-31 to filter by them."
                )
        elif self._numbers > self._others:
            cause = f"{other!r} on line {line}" if other else "its several currencies"
            return f"The column {self.key!r} stays text because of {cause}. --number-column overrides that."
        return None

    def _proven_decimal(self, proven: set[str], point_is_decimal: bool) -> str:
        if len(proven) == 1:
            return next(iter(proven))
        doubtful = [cell for mark, cell in self._ambiguous.items() if mark == "," or not point_is_decimal]
        if doubtful:
            line, text = min(doubtful)
            raise InvalidRequest(
                f"Line {line}: {text!r} in the column {self.key!r} could have a decimal mark or a thousands "
                "separator. Say which mark is the decimal one, with --decimal . or --decimal ,"
            )
        return "."

    def value(self, cell: Cell) -> Any:
        """The cell as a JSON value, or None if it is empty."""
        if self.kind == "text":
            return as_text(cell)
        if not isinstance(cell, str):
            return _int_if_whole(cell)
        if self.kind == "number" and _PLAIN.fullmatch(cell):
            return _int_if_whole(float(cell)) if "." in cell else int(cell)
        if self.kind == "boolean" and (truth := BOOLEANS.get(cell.lower())) is not None:
            return truth
        if is_escaped(cell):
            return cell[1:]
        text = normalized(cell)
        if self.kind == "json":
            try:
                return json.loads(cell)
            except (ValueError, RecursionError):
                return BOOLEANS.get(text.lower(), text or None)
        if not text or NO_VALUE.fullmatch(text):
            return None
        if self.kind == "boolean":
            return BOOLEANS[text.lower()]
        if self.kind == "date":
            return _as_dates(cell.strip()).get(self._date_formats[0], text)
        if readings := _as_numbers(text):
            values = readings[0]
            return _int_if_whole(values.get(self._decimal, next(iter(values.values()))))
        return int(text) if CODE.fullmatch(text) and len(text) <= 40 else text
