"""A user's filter as an SQL condition on images. To add a field, add it to `FIELDS`."""

import operator
import os
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any, Protocol

from sqlalchemy import ColumnElement, Double, and_, case, cast, exists, false, or_, select, true

from lookalike_indexer.catalog import files
from lookalike_indexer.catalog.attributes import MAX_KEY, TEXT_MARK, as_number, canonical
from lookalike_indexer.catalog.database import one_of
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.catalog.tables import LABEL, attributes, contents, images
from lookalike_indexer.paths import relative_to, resolved, spellings
from lookalike_types.errors import InvalidRequest

Condition = ColumnElement[bool]
Compare = Callable[[Any, Any], Any]

COMPARISONS: dict[str, Compare] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}
OPERATORS = ("eq", "ne", "in", "not_in", "exists", *COMPARISONS)
MAX_VALUES = 10_000
MAX_CONDITIONS = 100
MAX_PATH = 4096
ORIENTATIONS = ("landscape", "portrait", "square")


class Field(Protocol):
    """Each condition is true or false, never NULL, so that it can be negated. Bad values raise ValueError."""

    def is_set(self) -> Condition: ...
    def among(self, values: list[Any]) -> Condition: ...
    def compared(self, compare: Compare, value: Any) -> Condition: ...


@dataclass(frozen=True)
class Filter:
    key: str  # equal for equal filters, so that their results can be remembered
    condition: Condition = field(compare=False)


def both(one: Filter | None, other: Filter | None) -> Filter | None:
    if one is None or other is None:
        return one or other
    return Filter(one.key + other.key, and_(one.condition, other.condition))


def parse(
    spec: Mapping[str, Any] | None,
    folders: Callable[[], Sequence[Folder]] = list,
    cluster_members: Callable[[str], Sequence[int]] = lambda _: (),
) -> Filter | None:
    """`folders` gives the collection's, and `cluster_members` a cluster's images, when they are needed."""
    if not spec:
        return None
    conditions: list[Condition] = []
    values = 0
    for name, tests in spec.items():
        if not isinstance(tests, dict):
            tests = {"in" if isinstance(tests, list) else "eq": tests}
        if not tests:
            raise InvalidRequest(f"The filter on {name!r} is empty. Give one of {', '.join(OPERATORS)}.")
        for test, value in tests.items():
            values += len(value) if isinstance(value, list) else 1
            if values > MAX_VALUES or len(conditions) >= MAX_CONDITIONS:
                raise InvalidRequest(
                    f"A filter can hold {MAX_CONDITIONS} conditions and {MAX_VALUES} values."
                )
            try:
                negated = test in ("ne", "not_in", "exists") or value is None
                conditions.append(_condition(_field(name, negated, folders, cluster_members), test, value))
            except (ValueError, OverflowError) as error:
                raise InvalidRequest(f"The filter on {name!r} cannot be used: {error}.") from error
    return Filter(repr(spec), and_(*conditions))


def _condition(target: Field, test: str, value: Any) -> Condition:
    if test in COMPARISONS:
        return target.compared(COMPARISONS[test], value)
    if test == "exists":
        if not isinstance(value, bool):
            raise ValueError("exists takes true or false")
        return target.is_set() if value else ~target.is_set()
    if test not in OPERATORS:
        raise ValueError(f"{test!r} is not one of {', '.join(OPERATORS)}")
    if test in ("eq", "ne"):
        value = [value]
    elif not isinstance(value, list):
        raise ValueError(f"{test} takes a list")
    given = [item for item in value if item is not None]
    matches = or_(target.among(given), ~target.is_set() if None in value else false())
    return matches if test in ("eq", "in") else ~matches


@dataclass(frozen=True)
class _Column:
    column: ColumnElement[Any]
    convert: Callable[[Any], Any]

    def is_set(self) -> Condition:
        return self._holds(true())

    def among(self, values: list[Any]) -> Condition:
        return self._holds(self.column.in_([self.convert(value) for value in values]))

    def compared(self, compare: Compare, value: Any) -> Condition:
        return self._holds(compare(self.column, self.convert(value)))

    def _holds(self, condition: Condition) -> Condition:
        return and_(self.column.is_not(None), condition)


class _ContentColumn(_Column):
    def _holds(self, condition: Condition) -> Condition:
        return (
            exists().where(contents.c.id == images.c.content_id, super()._holds(condition)).correlate(images)
        )


class _DateColumn(_ContentColumn):
    """A date with no time stands for that whole day."""

    def among(self, values: list[Any]) -> Condition:
        return self._holds(
            or_(false(), *(self.column.between(*self.convert(value)) for value in _few(values)))
        )

    def compared(self, compare: Compare, value: Any) -> Condition:
        first, last = self.convert(value)
        return self._holds(compare(self.column, last if compare in (operator.gt, operator.le) else first))


@dataclass(frozen=True)
class _Folder:
    """Images anywhere beneath a folder, named in full or relative to an indexed folder."""

    known: Sequence[Folder]

    def is_set(self) -> Condition:
        return images.c.folder_id.is_not(None)

    def among(self, values: list[Any]) -> Condition:
        if any(len(_text(value)) > MAX_PATH for value in _few(values)):
            raise ValueError(f"a path can be {MAX_PATH} characters long")
        places = {place for value in values for place in spellings(value)}
        return and_(self.is_set(), or_(false(), *map(self._beneath, sorted(places))))

    def compared(self, compare: Compare, value: Any) -> Condition:
        raise ValueError("folders have no order; use eq, ne, in or not_in")

    def _beneath(self, place: bytes) -> Condition:
        if not os.path.isabs(place):
            return files.beneath(posixpath.normpath(place.replace(os.path.sep.encode(), b"/")) + b"/")
        place = resolved(place)
        whole = [folder.id for folder in self.known if relative_to(place, folder.path) is not None]
        parts = [
            and_(images.c.folder_id == folder.id, files.beneath(within + b"/"))
            for folder in self.known
            if (within := relative_to(folder.path, place))
        ]
        return or_(images.c.folder_id.in_(whole), *parts)


@dataclass(frozen=True)
class _Cluster:
    members: Callable[[str], Sequence[int]]

    def is_set(self) -> Condition:
        raise ValueError("it takes a cluster's id; use eq, ne, in or not_in")

    def among(self, values: list[Any]) -> Condition:
        names = {_text(value) for value in _few(values)}
        return one_of(images.c.id, list({image for name in names for image in self.members(name)}))

    def compared(self, compare: Compare, value: Any) -> Condition:
        raise ValueError("clusters have no order; use eq, ne, in or not_in")


@dataclass(frozen=True)
class _Metadata:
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


def _number(value: Any) -> float:
    if (number := as_number(value)) is None:
        raise ValueError(f"{value!r} is not a number")
    return number


def _orientation(value: Any) -> str:
    if value not in ORIENTATIONS:
        raise ValueError(f"{value!r} is not one of {', '.join(ORIENTATIONS)}")
    return str(value)


def _span(value: Any) -> tuple[datetime, datetime]:
    """Cameras record the time on the wall, so a zone is dropped, not converted."""
    if len(_text(value)) <= len("2024-12-31"):
        day = date.fromisoformat(value)
        return datetime.combine(day, time.min), datetime.combine(day, time.max)
    moment = datetime.fromisoformat(value).replace(tzinfo=None)
    return moment, moment


_SHAPE = case(
    (contents.c.width > contents.c.height, "landscape"),
    (contents.c.width < contents.c.height, "portrait"),
    else_="square",
)

FIELDS: dict[str, Field] = {
    "id": _Column(cast(images.c.id, Double), _number),
    "label": _Column(LABEL, _text),
    "external_id": _Column(images.c.external_id, _text),
    "width": _ContentColumn(cast(contents.c.width, Double), _number),
    "height": _ContentColumn(cast(contents.c.height, Double), _number),
    "megapixels": _ContentColumn(cast(contents.c.width, Double) * contents.c.height / 1e6, _number),
    "size": _ContentColumn(cast(contents.c.size, Double), _number),
    "orientation": _ContentColumn(_SHAPE, _orientation),
    "media_type": _ContentColumn(contents.c.media_type, _text),
    "taken_at": _DateColumn(contents.c.taken_at, _span),
}


def _field(
    name: str, negated: bool, known: Callable[[], Sequence[Folder]], members: Callable[[str], Sequence[int]]
) -> Field:
    if name == "cluster":
        return _Cluster(members)
    if name == "folder":
        return _Folder(known())
    prefix, _, key = name.partition(".")
    if prefix == "metadata" and 0 < len(key) <= MAX_KEY:
        return _Metadata(key, negated)
    if name not in FIELDS:
        raise ValueError(f"the fields are {', '.join(FIELDS)}, folder, cluster and metadata.KEY")
    return FIELDS[name]
