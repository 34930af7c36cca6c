"""The cells of the band-ratioing paper's tables: each treatment with each family of extractors."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.features.texture.gabor import gabor_energies
from lookalike_indexer.features.texture.haralick import (
    CGM,
    SGLDM,
    cooccurrence_features,
    cross_cooccurrence_features,
)
from lookalike_indexer.features.texture.treatments import (
    TREATMENTS,
    Features,
    MakePlane,
    Plane,
    as_bytes,
    hue_saturation,
    ratio_as_fixed_bytes,
)
from lookalike_indexer.features.texture.wavelets import covariance_signatures, wavelet_energies


class Family(NamedTuple):
    extract: Callable[[Plane], Features]
    own_treatment: str
    extract_own: Callable[[Pixels], Features]
    takes_floats: bool
    published: tuple[float, ...]  # correct on VisTex, in %: the order of TREATMENTS, then its own

    @property
    def treatments(self) -> list[str]:
        return [*TREATMENTS, self.own_treatment]


FAMILIES = {
    "Gabor": Family(
        gabor_energies,
        "Complex hue-saturation",
        lambda pixels: gabor_energies(hue_saturation(pixels)),
        takes_floats=True,
        published=(87.86, 89.52, 90.24, 87.38, 93.57, 86.67, 90.24, 85.48, 95.24, 95.24, 90.71, 92.0),
    ),
    "Wavelet": Family(
        wavelet_energies,
        "Covariance signatures",
        covariance_signatures,
        takes_floats=True,
        published=(86.19, 90.48, 85.24, 86.19, 91.19, 83.33, 87.62, 80.95, 93.57, 93.81, 87.14, 95.24),
    ),
    "CGM": Family(
        partial(cooccurrence_features, form=CGM),
        "Cross-co-occurrence",
        partial(cross_cooccurrence_features, form=CGM),
        takes_floats=False,
        published=(78.81, 78.57, 79.29, 79.05, 84.76, 72.38, 70.24, 64.29, 85.24, 85.71, 74.29, 81.19),
    ),
    "SGLDM": Family(
        partial(cooccurrence_features, form=SGLDM),
        "Cross-co-occurrence",
        partial(cross_cooccurrence_features, form=SGLDM),
        takes_floats=False,
        published=(82.14, 83.10, 84.05, 85.24, 93.10, 74.76, 76.43, 70.0, 91.67, 91.67, 77.14, 90.24),
    ),
}

THREE_BANDS, TWO_RATIOS = "R+G+B", "R/G & R/B"

# The paper says that ratios lose much as bytes, but not how it made the bytes. Both ways are tried.
BYTE_FORMS: dict[str, Callable[[Plane], Plane]] = {"own range": as_bytes, "full range": ratio_as_fixed_bytes}


class Key(NamedTuple):
    family: str
    treatment: str
    byte_form: str | None = None


def describe_tiles(tiles: Pixels) -> dict[Key, Matrix]:
    """Every cell's features for a stack of tiles. Treatments share planes, and each is described once."""

    @cache
    def plane(make: MakePlane) -> Plane:
        return make(tiles)

    @cache
    def extracted(family: str, make: MakePlane, byte_form: str | None) -> Features:
        return FAMILIES[family].extract(BYTE_FORMS[byte_form](plane(make)) if byte_form else plane(make))

    features = {}
    for name, family in FAMILIES.items():
        keys = [Key(name, treatment) for treatment in TREATMENTS]
        if family.takes_floats:
            keys += [Key(name, TWO_RATIOS, byte_form) for byte_form in BYTE_FORMS]
        for key in keys:
            features[key] = np.hstack(
                [extracted(name, make, key.byte_form) for make in TREATMENTS[key.treatment]]
            )
        features[Key(name, family.own_treatment)] = family.extract_own(tiles)
    return features
