"""From the joined blocks to the stored vector."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Vector
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.normalise import unit

SIZE = 256


class Projection(NamedTuple):
    centre: Vector  # of each joined value
    scales: Vector  # of each joined value: its block's weight over its spread
    weights: NDArray[np.int8]  # (SIZE, joined values); as bytes they stay in the processor's cache
    steps: Vector  # what one unit of each row of `weights` is worth

    def apply(self, joined: Vector) -> Vector:
        projected = np.empty(len(self.weights), np.float32)
        _multiply(self.weights, (joined - self.centre) * self.scales, projected)
        return unit(projected * self.steps)


@kernel
def _multiply(weights: NDArray[np.int8], values: Vector, products: Vector) -> None:
    for row in range(len(weights)):
        total = np.float32(0)
        for column in range(len(values)):
            total += np.float32(weights[row, column]) * values[column]
        products[row] = total
