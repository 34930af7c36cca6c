"""`group_by`: the best image of each group, leaving out the query's own."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from lookalike_indexer.catalog import filters
from lookalike_indexer.catalog.attributes import canonical, flatten
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.catalog.images import Image
from lookalike_types.errors import InvalidRequest


class Grouping:
    """An image with no value is a group of its own; one with a list belongs to each item's group."""

    def __init__(self, field: str) -> None:
        self._field = field
        self._values = _reader(field)

    def outside(self, examples: Sequence[Image]) -> Filter | None:
        own = [value for image in examples for value in self._values(image)]
        return filters.parse({self._field: {"not_in": own}}) if own else None

    def firsts(self, ranked: Iterable[tuple[int, Image]]) -> Iterator[tuple[int, Image]]:
        seen: set[Hashable] = set()
        for position, image in ranked:
            groups = {canonical(value) for value in self._values(image)}
            if not groups or groups - seen:
                seen |= groups
                yield position, image


def _reader(field: str) -> Callable[[Image], list[Any]]:
    if field == "label":
        return lambda image: [] if image.label is None else [image.label]
    if field.startswith("metadata.") and field != "metadata.":
        return lambda image: [value for key, value in flatten("metadata", image.metadata) if key == field]
    raise InvalidRequest(f"Results cannot be grouped by {field!r}. Use `label` or `metadata.KEY`.")
