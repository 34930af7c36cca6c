"""Any number of distinct, WANG-sized JPEG crops of the benchmark photos.

    python -m benchmarks.crops FOLDER COUNT

A crop depends only on its number, so a smaller set is the start of a larger one.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from benchmarks.common import pictures
from lookalike_indexer import imaging
from lookalike_indexer.arrays import Pixels

SETS = ("wang", "flowers17", "ukbench", "vistex")
SIZE = (384, 256)
QUALITY = 85
SIDE_SHARES = (0.35, 0.9)  # of the largest crop that fits
A_FOLDER = 1000
UNSEEN_EVERY = 20  # these photos are kept for queries
MEMBERS, QUERIES = 0, 1  # seeds


def photos(*, unseen: bool = False) -> list[Path]:
    """Those that collections are cut from, or the others; shuffled, so that any run of them is varied."""
    every = [path for name in SETS for path in pictures(name)]
    if not every:
        raise SystemExit("Set BENCHMARK_DATA to the folder that holds " + ", ".join(SETS) + ".")
    order = np.random.default_rng(0).permutation(len(every))
    return [every[index] for place, index in enumerate(order) if (place % UNSEEN_EVERY == 0) == unseen]


def crop_path(folder: Path, number: int) -> Path:
    return folder / f"{number // A_FOLDER:04}" / f"{number:07}.jpg"


def write_crops(folder: Path, count: int) -> Path:
    """Crop n is of `photos()[n % len(photos())]`. Files that are already there are kept."""
    lacking = [number for number in range(count) if not crop_path(folder, number).exists()]
    for number, data in _crops(photos(), lacking, MEMBERS):
        path = crop_path(folder, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(".partial")
        partial.write_bytes(data)
        partial.replace(path)
    return folder


def query_crops(count: int, *, unseen: bool = False) -> list[bytes]:
    """Crops in no collection: of the collections' photos or, if `unseen`, of photos that none holds."""
    return [data for _, data in sorted(_crops(photos(unseen=unseen), range(count), QUERIES))]


def _crops(sources: Sequence[Path], numbers: Sequence[int], seed: int) -> Iterator[tuple[int, bytes]]:
    by_photo: dict[Path, list[int]] = {}
    for number in numbers:
        by_photo.setdefault(sources[number % len(sources)], []).append(number)
    for path, its_numbers in by_photo.items():
        photo = cast(Pixels, cv2.cvtColor(imaging.decode(path.read_bytes()).pixels, cv2.COLOR_RGB2BGR))
        for number in its_numbers:
            yield number, _crop(photo, np.random.default_rng([seed, number]))


def _crop(photo: Pixels, chance: np.random.Generator) -> bytes:
    """Placed to a fraction of a pixel, so that no two are the same."""
    room = np.array(photo.shape[1::-1])
    size = np.array(SIZE if room[0] >= room[1] else SIZE[::-1])
    step = (room / size).min() * chance.uniform(*SIDE_SHARES)
    left, top = (room - step * size) * chance.random(2)
    cut = cv2.warpAffine(
        photo,
        np.array([[step, 0, left], [0, step, top]]),
        size.tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.imencode(".jpg", cut, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()


if __name__ == "__main__":
    write_crops(Path(sys.argv[1]), int(sys.argv[2]))
