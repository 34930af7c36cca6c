"""`fusion`'s descriptor: 256 values of unit length that join colour, texture and layout.

A fitted projection reduces the picture's `blocks`. scripts/fit_fusion.py remakes the constants that ship.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.features.descriptor import DecodedImage, Descriptor
from lookalike_indexer.features.fusion.blocks import PATCHES, describe_blocks
from lookalike_indexer.features.fusion.fisher import Basis, Vocabulary
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.normalise import unit

SIZE = 256
SHIPPED = Path(__file__).with_name("constants.npz")
ASPECTS = ("color", "texture", "layout")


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


@dataclass(frozen=True)
class Constants:
    vocabularies: Mapping[str, Vocabulary]
    projection: Projection
    readouts: Matrix  # (aspects, values, size): each of `ASPECTS`, as estimated from a stored vector

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"readouts": self.readouts.astype(np.float16), **self.projection._asdict()}
        for name, words in self.vocabularies.items():
            fields = {"shares": words.shares, "means": words.means, "variances": words.variances}
            arrays |= {f"{name}.{field}": value for field, value in (fields | vars(words.basis)).items()}
        np.savez_compressed(path, **arrays)

    @staticmethod
    def load(path: Path) -> "Constants":
        with np.load(path) as arrays:
            return Constants(
                {name: _vocabulary(arrays, name) for name in PATCHES},
                Projection(*(arrays[field] for field in Projection._fields)),
                arrays["readouts"].astype(np.float32),
            )


@cache
def shipped() -> Constants:
    return Constants.load(SHIPPED)


def _vocabulary(arrays: Mapping[str, NDArray[Any]], name: str) -> Vocabulary:
    basis = Basis(arrays[f"{name}.axes"], arrays[f"{name}.origin"], int(arrays[f"{name}.odd"]))
    return Vocabulary(basis, arrays[f"{name}.shares"], arrays[f"{name}.means"], arrays[f"{name}.variances"])


def _describe(image: DecodedImage) -> Vector:
    constants = shipped()
    blocks = describe_blocks(image, constants.vocabularies)
    return constants.projection.apply(np.concatenate(list(blocks.values())))


FUSION = Descriptor("fusion", 1, SIZE, _describe)
