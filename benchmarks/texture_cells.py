"""Why some co-occurrence cells fall below the paper's: the two choices that the paper leaves open.

python -m benchmarks.texture_cells
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.common import pictures, print_table
from lookalike.evaluation.textures import classify, cut_tiles, hold_out
from lookalike.evaluation.textures_cells import FAMILIES
from lookalike_indexer.arrays import Pixels
from lookalike_indexer.features.texture.haralick import (
    CGM,
    NO_EDGE,
    SGLDM,
    Form,
    cooccurrence_features,
    edge_classes,
)
from lookalike_indexer.features.texture.treatments import TREATMENTS, Plane, as_bytes, ratio_as_fixed_bytes
from lookalike_indexer.imaging import decode

ToBytes = Callable[[Plane], Plane]

RATIOS = ["R/G", "R/B", "R/G & R/B", "R/G, R/B & G/B"]
SHOWN = ["Grey", "PCA", *RATIOS]


def over_the_photo(tiles: Plane) -> Plane:
    return as_bytes(tiles.reshape(-1, tiles.shape[-1])).reshape(tiles.shape)


def within_a_factor_of_e(ratio: Plane) -> Plane:
    return np.asarray(np.rint((ratio.clip(-1, 1) + 1) * 127.5), np.uint8)


# How a float plane becomes bytes, and the treatments that this can apply to.
STRETCHES: dict[str, tuple[ToBytes, list[str]]] = {
    "the tile's range": (as_bytes, SHOWN),
    "the whole photo's range": (over_the_photo, SHOWN),
    "-1 to 1": (within_a_factor_of_e, RATIOS),
    "the full range": (ratio_as_fixed_bytes, RATIOS),
}


def row(photos: list[Pixels], form: Form, to_bytes: ToBytes, treatments: list[str]) -> list[str]:
    classes = np.repeat(np.arange(len(photos)), len(photos[0]))
    tests = [hold_out(classes, np.arange(len(classes)), np.random.default_rng([0, n])) for n in range(10)]
    features = {
        make: np.concatenate([cooccurrence_features(to_bytes(make(tiles)), form) for tiles in photos])
        for make in {make for treatment in treatments for make in TREATMENTS[treatment]}
    }
    trials = {
        name: classify(np.hstack([features[make] for make in TREATMENTS[name]]), classes, tests)
        for name in treatments
    }
    return [f"{trials[name].rate.mean:.1f}" if name in trials else "" for name in SHOWN]


def main() -> None:
    photos = [cut_tiles(decode(path.read_bytes()).pixels, 64) for path in pictures("vistex")]
    rows = []
    for family, form in (("CGM", CGM), ("SGLDM", SGLDM)):
        published = dict(zip(FAMILIES[family].treatments, FAMILIES[family].published, strict=True))
        rows.append([family, "the paper", *(f"{published[name]:.1f}" for name in SHOWN)])
        rows += [[family, f"bytes span {name}", *row(photos, form, *how)] for name, how in STRETCHES.items()]
        for no_edge in (NO_EDGE / 4, NO_EDGE / 2, NO_EDGE * 2) if form is CGM else ():
            other = Form(partial(edge_classes, no_edge=no_edge), CGM.levels)
            rows.append(
                [family, f"the tile's range, no edge below {no_edge:g}", *row(photos, other, as_bytes, SHOWN)]
            )
    print_table(["Form", "Variant", *SHOWN], rows)


if __name__ == "__main__":
    main()
