"""The fitted constants that ship with `fusion`, and their file. scripts/fit_fusion.py remakes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.fusion.blocks import PATCHES
from lookalike_indexer.features.fusion.fisher import Basis, Vocabulary
from lookalike_indexer.features.fusion.projection import Projection

SHIPPED = Path(__file__).with_name("constants.npz")
ASPECTS = ("color", "texture", "layout")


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
