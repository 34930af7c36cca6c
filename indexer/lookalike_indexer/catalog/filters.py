"""Parse a user's filter into an SQL condition on images."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    and_,
    false,
    or_,
)

from lookalike_indexer.catalog.attributes import MAX_KEY
from lookalike_indexer.catalog.database import Unindexed
from lookalike_indexer.catalog.filter_fields import (
    FIELDS,
    MAX_CONDITIONS,
    ClusterField,
    Compare,
    Condition,
    Field,
    FolderField,
    MetadataField,
    short_text,
)
from lookalike_indexer.catalog.folders import Folder
from lookalike_types.errors import InvalidRequest

COMPARISONS: dict[str, Compare] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}
OPERATORS = ("eq", "ne", "in", "not_in", "exists", "contains", *COMPARISONS)
OPPOSITES = {"ne": "eq", "not_in": "in"}
SEARCHED_BY_VALUE = ("folder", "keywords")  # each of their values is a search through every image's text
# These often keep most images, which SQLite cannot know: it would prefer their index to a better one.
UNSELECTIVE = ("width", "height", "megapixels", "orientation")
MAX_VALUES = 10_000


@dataclass(frozen=True)
class Filter:
    key: str  # equal for equal filters, so that their results can be remembered
    condition: Condition = field(compare=False)
    # For a filter that only excludes: what it leaves out, which an index can find without a scan.
    opposite: Condition | None = field(default=None, compare=False)


def both(one: Filter | None, other: Filter | None) -> Filter | None:
    if one is None or other is None:
        return one or other
    opposite = None if one.opposite is None or other.opposite is None else one.opposite | other.opposite
    return Filter(one.key + other.key, and_(one.condition, other.condition), opposite)


def parse(
    spec: Mapping[str, Any] | None,
    folders: Callable[[], Sequence[Folder]] = list,
    cluster_members: Callable[[str], Sequence[int]] = lambda _: (),
) -> Filter | None:
    """Turn a user's filter into SQL, or raise `InvalidRequest`. An empty one gives None.

    `folders` gives the collection's folders and `cluster_members` a cluster's images, only if needed.
    """
    if not spec:
        return None
    condition, opposite = _Parser(folders, cluster_members).all_of(spec), None
    if excluded := _excluded(spec):
        opposite = or_(*map(_Parser(folders, cluster_members).all_of, excluded))
    return Filter(repr(spec), condition, opposite)


def _excluded(spec: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Negate each condition of a filter that only excludes. Any other filter gives an empty list."""
    excluded: list[dict[str, Any]] = []
    for name, tests in spec.items():
        for test, value in tests.items() if isinstance(tests, dict) else [("eq", tests)]:
            if test in OPPOSITES:
                excluded.append({name: {OPPOSITES[test]: value}})
            elif test == "exists" and value:
                excluded.append({name: {"exists": False}})
            else:
                return []
    return excluded


@dataclass
class _Parser:
    """Turns one filter into SQL, counting its parts against the limits."""

    folders: Callable[[], Sequence[Folder]]
    cluster_members: Callable[[str], Sequence[int]]
    conditions: int = 0
    values: int = 0

    def all_of(self, spec: Mapping[str, Any]) -> Condition:
        conditions = [
            self._any_of(tests) if name == "any" else self._on_field(name, tests)
            for name, tests in spec.items()
        ]
        return and_(*conditions)

    def _on_field(self, name: str, tests: Any) -> Condition:
        if not isinstance(tests, dict):
            tests = {"in" if isinstance(tests, list) else "eq": tests}
        if not tests:
            raise InvalidRequest(f"The filter on {name!r} is empty. Give one of {', '.join(OPERATORS)}.")
        conditions = []
        for test, value in tests.items():
            values = len(value) if isinstance(value, list) else 1
            self._count(values if name in SEARCHED_BY_VALUE else 1, values)
            try:
                negated = test in ("ne", "not_in", "exists") or value is None
                conditions.append(_condition(self._field(name, negated), test, value))
            except (ValueError, OverflowError) as error:
                raise InvalidRequest(f"The filter on {name!r} cannot be used: {error}.") from error
        return Unindexed(and_(*conditions)) if name in UNSELECTIVE else and_(*conditions)

    def _any_of(self, specs: Any) -> Condition:
        if not (isinstance(specs, list) and specs and all(isinstance(spec, dict) and spec for spec in specs)):
            raise InvalidRequest('`any` takes a list of filters, as in [{"rating": 5}, {"label": "best"}].')
        return or_(*map(self.all_of, specs))

    def _count(self, conditions: int, values: int) -> None:
        self.conditions += max(1, conditions)
        self.values += values
        if self.conditions > MAX_CONDITIONS or self.values > MAX_VALUES:
            raise InvalidRequest(
                f"A filter can hold {MAX_CONDITIONS} conditions and {MAX_VALUES} values. "
                "Each folder or keyword counts as a condition."
            )

    def _field(self, name: str, negated: bool) -> Field:
        if name == "cluster":
            return ClusterField(self.cluster_members)
        if name == "folder":
            return FolderField(self.folders())
        prefix, _, key = name.partition(".")
        if prefix == "metadata" and 0 < len(key) <= MAX_KEY:
            return MetadataField(key, negated)
        if name not in FIELDS:
            raise ValueError(f"the fields are {', '.join(FIELDS)}, folder, cluster and metadata.KEY")
        return FIELDS[name]


def _condition(target: Field, test: str, value: Any) -> Condition:
    if test in COMPARISONS:
        return target.compared(COMPARISONS[test], value)
    if test == "contains":
        return target.containing(short_text(value))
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
