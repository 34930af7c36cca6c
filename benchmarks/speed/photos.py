"""Finding by name and keyword, and a run that finds no change, in a large folder of small files."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.timing import median, ms
from lookalike import Library
from lookalike_indexer.imaging import encode_jpeg

HEADER = ("What", "ms", "Found")
DISTINCT = 200  # the other files are hard links, which need no describing
IN_A_FOLDER = 100


def rows(work: Path, count: int) -> Iterator[tuple[str, str, str]]:
    photos = work / "named"
    paths = [photos / f"{2000 + n // 5000}/Event {n // IN_A_FOLDER}/IMG_{n:06}.jpg" for n in range(count)]
    with Library(work / "named-index") as library:
        for number, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            if number < DISTINCT:
                path.write_bytes(
                    encode_jpeg(np.random.default_rng(number).integers(0, 256, (8, 8, 3), np.uint8))
                )
            else:
                os.link(paths[number % DISTINCT], path)
            if number in (DISTINCT - 1, count - 1):
                library.index(photos)
        yield "A run that finds no change", ms(median(lambda _: library.index(), range(5), budget=5)), ""

        names = [{"name": {"contains": f"img_00{number}"}} for number in range(100, 110)]
        filters: dict[str, list[dict[str, Any]]] = {
            "Part of a name": names,
            "… or of a keyword": [{"any": [name, {"keywords": name["name"]}]} for name in names],
            "A folder at any depth": [{"folder": f"event {number}"} for number in range(10)],
        }
        for what, asked in filters.items():
            seconds = median(lambda given: library.images.list(filter=given), asked)
            yield what, ms(seconds), str(library.images.list(filter=asked[0]).total)
