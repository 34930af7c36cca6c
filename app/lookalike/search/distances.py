"""Compare one query vector with stored vectors, and turn the distances into similarities."""

from collections.abc import Callable
from functools import cache

import numpy as np

from lookalike.search.method import DEPTH, Neighbours, Scope
from lookalike_indexer.arrays import Ids, Vector
from lookalike_indexer.features.descriptor import Descriptor

BLOCK = 64


def nearest_to(target: Vector, scope: Scope, descriptor: Descriptor) -> Neighbours:
    """Find the `DEPTH` images nearest to `target`."""
    return scope.nearest(descriptor, target[None], DEPTH)[0]


def distances_to(target: Vector, scope: Scope, descriptor: Descriptor, ids: Ids) -> Vector:
    """Measure the distance from `target` to each of these images."""
    distances: Vector = np.linalg.norm(scope.vectors(descriptor, ids) - target, axis=1)
    return distances


def similarities_up_to(highest: float, distances: Vector) -> Vector:
    """Map distances between unit vectors linearly: `highest` for equal vectors, and 0 for opposite ones."""
    similarities: Vector = highest * (1 - distances / 2).clip(0, 1)
    return similarities


def cosines_at(target: Vector, distances: Vector) -> Vector:
    """The cosines between `target`, of any length, and the unit vectors at these distances from it."""
    squared_length = target @ target
    cosines: Vector = (1 + squared_length - np.square(distances)) / (2 * np.sqrt(squared_length) + 1e-9)
    return cosines


def vectors_by_position(scope: Scope, descriptor: Descriptor, ids: Ids) -> Callable[[int], Vector]:
    """A function from a position in `ids` to that image's vector, which fetches them in blocks."""
    block = cache(lambda number: scope.vectors(descriptor, ids[number * BLOCK : (number + 1) * BLOCK]))
    return lambda position: block(position // BLOCK)[position % BLOCK]
