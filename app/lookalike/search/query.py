"""A query with its pictures resolved: examples for and against."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lookalike.stages import Stages
from lookalike_indexer.arrays import Matrix, Pixels, Vector
from lookalike_indexer.caching import cached_property
from lookalike_indexer.features.descriptor import BaseDescriptor, DecodedImage, Descriptor
from lookalike_types.options import SearchOptions

# How far the target moves on from the wanted examples, away from the unwanted ones.
REPULSION = 0.5


class QueryImage:
    """An uploaded picture or an indexed image. It is decoded only if a method needs its pixels.

    `stored` gives what the catalog holds of it. `load_detail` gives its pixels at a larger size.
    """

    def __init__(
        self,
        load: Callable[[], Pixels],
        stored: Callable[[BaseDescriptor], bytes | None] = lambda _: None,
        stages: Stages | None = None,
        load_detail: Callable[[], Pixels] | None = None,
    ) -> None:
        self._load = load
        self._load_detail = load_detail
        self._stored = stored
        self._stages = stages or Stages()
        self._vectors: dict[str, Vector] = {}
        self._records: dict[str, bytes] = {}
        self.cached_matches: tuple[object, set[int], list[Any]] | None = None  # see `find_matches`

    @cached_property
    def decoded(self) -> DecodedImage:
        """The picture's pixels. Raises `FileUnavailable` for an indexed image whose file has gone."""
        return DecodedImage(self._load())

    @cached_property
    def detail(self) -> DecodedImage:
        """The picture at a size that shows small things in it."""
        return DecodedImage(self._load_detail()) if self._load_detail else self.decoded

    def vector(self, descriptor: Descriptor) -> Vector:
        if descriptor.name not in self._vectors:
            self._vectors[descriptor.name] = descriptor.decode([self.record(descriptor)])[0]
        return self._vectors[descriptor.name]

    def record(self, descriptor: BaseDescriptor) -> bytes:
        """The descriptor's bytes for this picture: from the catalog if it has them, or else computed."""
        if descriptor.name not in self._records:
            if (record := self._stored(descriptor)) is None:
                with self._stages.timing("describe"):
                    [record] = descriptor.records([self.decoded])
            self._records[descriptor.name] = record
        return self._records[descriptor.name]


@dataclass(frozen=True)
class Query:
    """A search's options, with its wanted and unwanted examples."""

    options: SearchOptions
    like: list[QueryImage]  # the uploaded picture first; empty only when `text` or `colors` is given
    unlike: list[QueryImage]

    @property
    def own_ids(self) -> list[int]:
        """The images given by id, which the engine leaves out of the results."""
        return [*self.options.get("like", []), *self.options.get("unlike", [])]

    def target(self, descriptor: Descriptor, extra: Vector | None = None) -> Vector:
        """One vector that stands for all the examples (Rocchio's rule). `extra` counts as a wanted one."""
        wanted = [example.vector(descriptor) for example in self.like]
        if extra is not None:
            wanted.append(extra)
        centre: Vector = wanted[0] if len(wanted) == 1 else np.mean(wanted, axis=0)
        if not self.unlike:
            return centre
        away: Vector = centre - vectors_of(self.unlike, descriptor).mean(axis=0)
        return centre + np.float32(REPULSION) * away


def vectors_of(examples: list[QueryImage], descriptor: Descriptor) -> Matrix:
    rows = [example.vector(descriptor) for example in examples]
    return np.array(rows, np.float32).reshape(len(rows), descriptor.size)
