"""What a search method is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lookalike.search.query import Query
from lookalike_indexer.arrays import Ids, Matrix, Pixels, Vector
from lookalike_indexer.features.descriptor import BaseDescriptor, Descriptor, InvertedLists, LocalDescriptor
from lookalike_types.replies import Corners
from lookalike_types.validation import fields_of

# Every ranking goes this deep whatever page is asked for, so that pages join up.
DEPTH = 1000

Fitted = Mapping[str, NDArray[Any]]
# How hard an index looks: `close` wants only near-identical vectors, and `exact` looks at every one.
Effort = Literal["close", "usual", "exact"]


class Neighbours(NamedTuple):
    """The ids and distances of a query's nearest images: nearest first, ties by id."""

    ids: Ids
    distances: Vector  # Euclidean, not squared; exactly 0 for an equal vector


class Postings(NamedTuple):
    """One segment of an inverted index of local features."""

    lists: InvertedLists
    allowed: NDArray[np.bool_]  # by image id, for every id in the lists; entries of the others do not count


class Scope(Protocol):
    """The images that one search may return, and the only way that a method reaches them."""

    def nearest(
        self, descriptor: Descriptor, queries: Matrix, count: int, *, close: bool = False
    ) -> list[Neighbours]:
        """For each row of `queries`, the `count` nearest allowed images, or all if there are fewer.

        The query's own examples are among them. `close` says that only near-identical vectors
        matter, so that a large collection looks in very few cells.
        """

    def vectors(self, descriptor: Descriptor, ids: Ids) -> Matrix:
        """The stored vectors of these images, in order; zeros for an image that lacks one."""

    def segments(self, descriptor: LocalDescriptor) -> list[Postings]:
        """The inverted index of the allowed images' local features. Each image counts in one segment."""

    def records(self, descriptor: LocalDescriptor, ids: Ids) -> list[bytes | None]:
        """The stored local features of these images, in order; None for an image that lacks them."""

    def previews(self, ids: Sequence[int]) -> list[Pixels | None]:
        """Each image's cached preview, at most 384 pixels a side; None where it cannot be had."""

    def fitted(self, fit: "Fit") -> Fitted:
        """What this fit made of the collection."""

    def coverage(self, method: "Method") -> float | None:
        """The share of the collection that has this method's vectors; None if it is switched off."""


class Match(NamedTuple):
    """What was verified of one result. The two outlines correspond corner by corner."""

    kind: Literal["copy", "object"]
    region: Corners  # in the result
    query_region: Corners


@dataclass
class Ranking:
    """A method's findings, best first. The engine drops the examples, applies `min_score`, groups and pages.

    A similarity, from 0 to 1, depends on its pair of pictures alone, so it may rise down the list.
    """

    ids: Ids
    similarities: Vector
    explain: Callable[[int], dict[str, Any]] | None = None  # by position; called for one page only
    is_copy: Sequence[bool | None] | None = None  # by position
    overview: dict[str, Any] = field(default_factory=dict)  # explains the search as a whole
    matches: Mapping[int, Match] = field(default_factory=dict)  # by id; the others are only similar
    ranked_by: "Method | None" = None  # the method that did the work, if this one chose another
    warnings: Sequence[str] = ()

    def with_first(self, positions: Ids) -> "Ranking":
        """Move these positions to the front. It is for rankings that have no `is_copy`."""
        order = np.concatenate([positions, np.delete(np.arange(len(self.ids)), positions)])
        explain = self.explain
        return replace(
            self,
            ids=self.ids[order],
            similarities=self.similarities[order],
            explain=explain and (lambda position: explain(order[position])),
        )


@dataclass(frozen=True)
class Fit:
    """How a method learns something from a collection. The result is stored, so every process ranks alike.

    A descriptor has one fit at most, which is remade when the descriptor's version is raised.
    If its arrays include `centroids`, those are the collection's top-level clusters by this method.
    """

    descriptor: Descriptor
    compute: Callable[[Matrix, int], Fitted]  # (a sample of the vectors, k) -> named arrays; seeded
    transform: Callable[[Matrix, Fitted], Matrix]  # into the fitted space, where the collection is clustered
    sample: int = 5000  # the most vectors that it is given
    uses_k: bool = False  # whether it is refitted when the collection's k changes


@dataclass(frozen=True)
class Method:
    """One way to search: what indexing stores for it, and the function that ranks by that."""

    name: str
    summary: str
    descriptors: tuple[BaseDescriptor, ...]  # all that indexing must store for it
    scanned: tuple[Descriptor | LocalDescriptor, ...]  # those of them that it searches, which get an index
    rank: Callable[[Query, Scope], Ranking]
    near: float  # the least similarity of a plausible match, until `classify` has calibrated its own
    optional: bool = False  # `index --with` and `--without` switch it on and off
    on_at_first: bool = False  # an optional method that is on until it is switched off
    options: type | None = None  # the `TypedDict` of the options that only it takes
    fit: Fit | None = None
    verifies: bool = False  # whether its results can be more than `similar`

    @property
    def accepts(self) -> set[str]:
        """The names of its own options."""
        return set(fields_of(self.options)) if self.options else set()


def by_distance(ids: Ids, distances: NDArray[np.floating[Any]]) -> NDArray[np.intp]:
    """The order that puts the nearest first and breaks ties by id."""
    return np.lexsort((ids, distances))
