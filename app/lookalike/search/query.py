"""A query with its pictures resolved: examples for and against."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookalike.stages import Stages
from lookalike_indexer.arrays import Matrix, Pixels, Vector
from lookalike_indexer.features.descriptor import DecodedImage, Descriptor, LocalDescriptor
from lookalike_types.options import SearchOptions

# How far the target moves on from the wanted examples, away from the unwanted ones.
REPULSION = 0.5


class QueryImage:
    """An uploaded picture or an indexed image. It is decoded only if a method needs its pixels."""

    def __init__(
        self,
        load: Callable[[], Pixels],
        stored: Callable[[Descriptor], Vector | None] = lambda _: None,
        stages: Stages | None = None,
    ) -> None:
        self._load = load
        self._stored = stored
        self._stages = stages or Stages()
        self._vectors: dict[str, Vector] = {}
        self._records: dict[str, bytes] = {}

    @cached_property
    def sample(self) -> DecodedImage:
        """The picture's pixels. Raises `FileUnavailable` for an indexed image whose file has gone."""
        return DecodedImage(self._load())

    def vector(self, descriptor: Descriptor) -> Vector:
        if descriptor.name not in self._vectors:
            vector = self._stored(descriptor)
            if vector is None:
                with self._stages.timing("describe"):
                    vector = descriptor.as_stored(descriptor.describe_all([self.sample]))[0]
            self._vectors[descriptor.name] = vector
        return self._vectors[descriptor.name]

    def record(self, descriptor: LocalDescriptor) -> bytes:
        """Its local features, as the catalog would store them."""
        if descriptor.name not in self._records:
            with self._stages.timing("describe"):
                self._records[descriptor.name] = descriptor.describe(self.sample)
        return self._records[descriptor.name]


@dataclass(frozen=True)
class Query:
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
        centre: Vector = np.mean(wanted if extra is None else [*wanted, extra], axis=0)
        if not self.unlike:
            return centre
        away: Vector = centre - vectors_of(self.unlike, descriptor).mean(axis=0)
        return centre + np.float32(REPULSION) * away


def vectors_of(examples: list[QueryImage], descriptor: Descriptor) -> Matrix:
    rows = [example.vector(descriptor) for example in examples]
    return np.array(rows, np.float32).reshape(len(rows), descriptor.size)
