"""The fields that a filter can test, and the SQL for each. To add one, add it to `FIELDS`."""

import operator
import os
import posixpath
import re
import unicodedata
from abc import ABC, abstractmethod
from calendar import monthrange
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Double,
    Text,
    and_,
    cast,
    exists,
    false,
    func,
    or_,
    select,
    true,
    type_coerce,
)

from lookalike_indexer.catalog import files
from lookalike_indexer.catalog.attributes import MAX_VALUE, TEXT_MARK, as_number, canonical
from lookalike_indexer.catalog.database import one_of
from lookalike_indexer.catalog.facts import KEYWORD_BREAK
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.catalog.tables import LABEL, attributes, contents, images
from lookalike_indexer.paths import as_text, fold, relative_to, resolved, spellings, with_slashes

Condition = ColumnElement[bool]
Compare = Callable[[Any, Any], Any]

MAX_CONDITIONS = 100
MAX_PATH = 4096
ORIENTATIONS = ("landscape", "portrait", "square")


class Field(ABC):
    """Something that a filter can test. Its methods build conditions, and raise ValueError for a bad value.

    Each condition is true or false, never NULL, so that it can be negated.
    """

    @abstractmethod
    def is_set(self) -> Condition: ...

    @abstractmethod
    def among(self, values: list[Any]) -> Condition: ...

    def compared(self, compare: Compare, value: Any) -> Condition:
        raise ValueError("it has no order; use eq, ne, in or not_in")

    def containing(self, text: str) -> Condition:
        raise ValueError("contains is for fields that hold text")


@dataclass(frozen=True)
class _Column(Field):
    column: ColumnElement[Any]
    convert: Callable[[Any], Any]

    def is_set(self) -> Condition:
        return self._holds(true())

    def among(self, values: list[Any]) -> Condition:
        return self._holds(self.column.in_([self.convert(value) for value in values]))

    def compared(self, compare: Compare, value: Any) -> Condition:
        return self._holds(compare(self.column, self.convert(value)))

    def containing(self, text: str) -> Condition:
        if self.convert is not _text:
            return super().containing(text)
        return self._holds(self.column.regexp_match(_in_any_case(text)))

    def _holds(self, condition: Condition) -> Condition:
        return and_(self.column.is_not(None), condition)


class _FoldedColumn(_Column):
    """Text that is stored folded, and so matches in any letter case."""

    def containing(self, text: str) -> Condition:
        return self._holds(self.column.contains(fold(text), autoescape=True))


class _Keywords(_FoldedColumn):
    """All of an image's keywords in one text. A condition holds if it does for any of them."""

    compared = Field.compared

    def among(self, values: list[Any]) -> Condition:
        whole = (KEYWORD_BREAK + short_text(value).strip() + KEYWORD_BREAK for value in values)
        return or_(false(), *map(self.containing, whole))


class _ContentColumn(_Column):
    def _holds(self, condition: Condition) -> Condition:
        return (
            exists().where(contents.c.id == images.c.content_id, super()._holds(condition)).correlate(images)
        )


class _DateColumn(_Column):
    """A date and time. A year, a month or a day stands for all of its moments."""

    def among(self, values: list[Any]) -> Condition:
        return self._holds(
            or_(false(), *(self.column.between(*self.convert(value)) for value in _few(values)))
        )

    def compared(self, compare: Compare, value: Any) -> Condition:
        first, last = self.convert(value)
        return self._holds(compare(self.column, last if compare in (operator.gt, operator.le) else first))


@dataclass(frozen=True)
class FolderField(Field):
    """Images anywhere beneath a folder, named in full or by the end of its path."""

    known: Sequence[Folder]

    def is_set(self) -> Condition:
        return images.c.folder_id.is_not(None)

    def among(self, values: list[Any]) -> Condition:
        conditions: list[Condition] = []
        for place in map(short_text, values):
            if os.path.isabs(place) or with_slashes(place).startswith("~/"):
                conditions += map(self._beneath, sorted(spellings(place)))
            else:
                conditions.append(self._at_any_depth(fold(with_slashes(place))))
        return and_(self.is_set(), or_(false(), *conditions))

    def containing(self, text: str) -> Condition:
        raise ValueError("use contains on `path`")

    def _at_any_depth(self, place: str) -> Condition:
        """Match a relative folder at any depth, or after `./` only directly in an indexed folder.

        Its first name may be that of an indexed folder itself.
        """
        path, names = images.c.folded_path, posixpath.normpath(place) + "/"
        if place.startswith("./"):
            return path.startswith("/" + names, autoescape=True)
        first, _, rest = names.partition("/")
        roots = [folder.id for folder in self.known if fold(as_text(os.path.basename(folder.path))) == first]
        from_root = images.c.folder_id.in_(roots) & path.startswith("/" + rest, autoescape=True)
        return path.contains("/" + names, autoescape=True) | from_root

    def _beneath(self, place: bytes) -> Condition:
        place = resolved(place)
        whole = [folder.id for folder in self.known if relative_to(place, folder.path) is not None]
        parts = [
            and_(images.c.folder_id == folder.id, files.beneath(within + b"/"))
            for folder in self.known
            if (within := relative_to(folder.path, place))
        ]
        return or_(images.c.folder_id.in_(whole), *parts)


@dataclass(frozen=True)
class ClusterField(Field):
    members: Callable[[str], Sequence[int]]

    def is_set(self) -> Condition:
        raise ValueError("it takes a cluster's id; use eq, ne, in or not_in")

    def among(self, values: list[Any]) -> Condition:
        names = {_text(value) for value in _few(values)}
        return one_of(images.c.id, list({image for name in names for image in self.members(name)}))


@dataclass(frozen=True)
class MetadataField(Field):
    key: str
    negated: bool  # PostgreSQL copes badly with NOT IN, and SQLite with a plain EXISTS

    def is_set(self) -> Condition:
        return self._holds(true())

    def among(self, values: list[Any]) -> Condition:
        if any(isinstance(value, dict | list) for value in values):
            raise ValueError("it takes text, numbers, true or false; reach nested keys with dots")
        return self._holds(attributes.c.value.in_([canonical(value) for value in values]))

    def compared(self, compare: Compare, value: Any) -> Condition:
        if isinstance(value, str):
            return self._holds(
                attributes.c.value.startswith(TEXT_MARK) & compare(attributes.c.value, canonical(value))
            )
        return self._holds(compare(attributes.c.number, _number(value)))

    def containing(self, text: str) -> Condition:
        stored = func.coalesce(attributes.c.long_text, func.substr(attributes.c.value, len(TEXT_MARK) + 1))
        return self._holds(attributes.c.value.startswith(TEXT_MARK) & stored.regexp_match(_in_any_case(text)))

    def _holds(self, condition: Condition) -> Condition:
        if self.negated:
            mine = attributes.c.image_id == images.c.id, attributes.c.key == self.key
            return exists().where(*mine, condition).correlate(images)
        return images.c.id.in_(select(attributes.c.image_id).where(attributes.c.key == self.key, condition))


def _few(values: list[Any]) -> list[Any]:
    if len(values) > MAX_CONDITIONS:
        raise ValueError(f"it takes at most {MAX_CONDITIONS} values")
    return values


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{value!r} is not text; put it in quotes")
    return value


def short_text(value: Any) -> str:
    if len(_text(value)) > MAX_PATH:
        raise ValueError(f"its text can be {MAX_PATH} characters long")
    return _text(value)


def _folded(value: Any) -> str:
    return fold(_text(value))


def _in_any_case(text: str) -> str:
    """A regular expression, the same in both databases, for text in any letter case and composition."""
    if len(text) > MAX_VALUE:
        raise ValueError(f"contains takes at most {MAX_VALUE} characters here")
    parts = []
    for letter in unicodedata.normalize("NFC", text):
        cases = {letter, letter.lower(), letter.upper(), letter.upper().lower(), letter.casefold()}
        forms = {unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")}
        parts.append(f"(?:{'|'.join(map(re.escape, sorted(forms)))})")
    return "".join(parts)


def _number(value: Any) -> float:
    if (number := as_number(value)) is None:
        raise ValueError(f"{value!r} is not a number")
    return number


def _orientation(value: Any) -> str:
    if value not in ORIENTATIONS:
        raise ValueError(f"{value!r} is not one of {', '.join(ORIENTATIONS)}")
    return str(value)


def _span(value: Any) -> tuple[datetime, datetime]:
    """The first and last moment of a date. A zone is dropped, since cameras record local time."""
    value = str(value) if type(value) is int else _text(value)
    if period := re.fullmatch(r"(\d{4})(?:-(\d\d))?", value):
        year, last = int(period[1]), int(period[2] or 12)
        first = datetime(year, int(period[2] or 1), 1)
        return first, datetime.combine(date(year, last, monthrange(year, last)[1]), time.max)
    if len(value) <= len("2024-12-31"):
        day = date.fromisoformat(value)
        return datetime.combine(day, time.min), datetime.combine(day, time.max)
    moment = datetime.fromisoformat(value).replace(tzinfo=None)
    return moment, moment


FIELDS: dict[str, Field] = {
    "id": _Column(cast(images.c.id, Double), _number),
    "label": _Column(LABEL, _text),
    "external_id": _Column(images.c.external_id, _text),
    "width": _Column(type_coerce(images.c.width, Double), _number),
    "height": _Column(type_coerce(images.c.height, Double), _number),
    "megapixels": _Column(images.c.megapixels, _number),
    "size": _ContentColumn(type_coerce(contents.c.size, Double), _number),
    "orientation": _Column(images.c.orientation, _orientation),
    "media_type": _ContentColumn(contents.c.media_type, _text),
    "taken_at": _DateColumn(images.c.taken_at, _span),
    "name": _FoldedColumn(images.c.folded_name, _folded),
    "path": _FoldedColumn(func.substr(images.c.folded_path, 2, type_=Text), _folded),
    "keywords": _Keywords(images.c.folded_keywords, _folded),
    "rating": _Column(type_coerce(images.c.rating, Double), _number),  # a cast would hide its index
    "camera": _FoldedColumn(images.c.folded_camera, _folded),
}
