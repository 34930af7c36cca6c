"""How well `copy` traces edited pictures, and how often it is wrong.

python -m benchmarks.copies [edits] [strangers] [--queries 100]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
from PIL import Image

from benchmarks import edits
from benchmarks.common import DATA, pictures, print_table
from benchmarks.edits import FURTHER_EDITS, TEN_EDITS, Edit, chain, encoded
from lookalike import Library
from lookalike_types.replies import Result


def some(paths: Sequence[Path], count: int, seed: int = 0) -> list[Path]:
    return [paths[index] for index in np.random.default_rng(seed).permutation(len(paths))[:count]]


def edited(path: Path, edit: Edit) -> bytes:
    with Image.open(path) as image:
        return encoded(edit(image.convert("RGB")))


def timed_search(library: Library, data: bytes | None, **options: Any) -> tuple[Result, float]:
    """The first result, and the processor's milliseconds."""
    start = time.process_time()
    first = library.search(data, method="copy", **options).results[0]
    return first, 1000 * (time.process_time() - start)


def trace_edits(library: Library, _: Path, queries: int) -> None:
    library.index(DATA / "wang", collection="wang", workers=1)
    for table, count in ((TEN_EDITS, queries), (FURTHER_EDITS, queries // 2)):
        rows = {}
        for seed, (name, edit) in enumerate(table.items()):
            outcomes = []
            for path in some(pictures("wang"), count, seed):
                first, took = timed_search(library, edited(path, edit), collection="wang")
                outcomes.append((first.path == path.name, first.path == path.name and first.is_copy, took))
            rows[name] = outcomes
        rows["All"] = [outcome for outcomes in rows.values() for outcome in outcomes]
        columns = {name: list(zip(*outcomes, strict=True)) for name, outcomes in rows.items()}
        print_table(
            [f"Edit ({count} pictures each)", "Original first", "and `is_copy`", "Median ms"],
            [
                [name, f"{fmean(first):.1%}", f"{fmean(map(bool, said)):.1%}", f"{median(took):.0f}"]
                for name, (first, said, took) in columns.items()
            ],
        )
        print()


def ask_strangers(library: Library, scratch: Path, queries: int) -> None:
    """Indexed images are asked for by id, which leaves them out of their own results."""
    dressed = scratch / "dressed"
    dressed.mkdir()
    dress = chain(edits.caption, edits.border(24, "black"))
    for path in some(pictures("wang"), queries):
        (dressed / path.name).write_bytes(edited(path, dress))

    rows, mistakes = [], []
    for name, collection, folder, count in (
        ("WANG, each among the rest", "wang", DATA / "wang", 5 * queries),
        ("UKBench, each among the rest", "ukbench", DATA / "ukbench", 3 * queries),
        ("WANG, all with one caption and frame", "dressed", dressed, queries),
    ):
        library.index(folder, collection=collection, workers=1)
        images = sorted(
            library.images.list(collection=collection, limit=1000).images, key=lambda one: one.path
        )
        asked = [images[index] for index in np.random.default_rng(0).permutation(len(images))[:count]]
        found = [timed_search(library, None, like=[image.id], collection=collection) for image in asked]
        wrong = [
            f"{one.path} = {first.path}"
            for one, (first, _) in zip(asked, found, strict=True)
            if first.is_copy
        ]
        rows.append([name, f"{len(wrong)} of {len(asked)}", f"{median(took for _, took in found):.0f}"])
        mistakes += wrong
    print_table(["No copy in the collection", "`is_copy`", "Median ms"], rows)
    print("Called copies:", ", ".join(mistakes) or "none", end="\n\n")


PARTS: dict[str, Callable[[Library, Path, int], None]] = {
    "edits": trace_edits,
    "strangers": ask_strangers,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--queries", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Library(Path(scratch) / "data") as library:
        for part in arguments.parts or PARTS:
            PARTS[part](library, Path(scratch), arguments.queries)


if __name__ == "__main__":
    main()
