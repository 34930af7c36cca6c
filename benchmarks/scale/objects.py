"""Real photos of things, whose catalogue pictures lie among ever more crops."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mean, median

import psutil

from benchmarks.common import pictures, print_table
from benchmarks.scale.prepare import MEGABYTE, Work
from lookalike import Library

KINDS = ("covers", "paintings", "buildings", "packages")


def measure(work: Work) -> None:
    """By the default method. The sizes take turns at each photo, so whatever else runs slows all alike."""
    sizes = work.sizes[1:]
    right: defaultdict[tuple[int, str], list[bool]] = defaultdict(list)
    seconds: defaultdict[int, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        libraries = {size: stack.enter_context(_with_references(work.data(size))) for size in sizes}
        for kind in KINDS:
            for photo in pictures(f"objects/{kind}/query"):
                for size, library in libraries.items():
                    began = time.process_time()
                    first = library.search(photo).results[0]
                    seconds[size].append(time.process_time() - began)
                    right[size, kind].append(first.external_id == photo.stem.partition("@")[0])
        rows = [
            (
                f"{size:,}",
                *(f"{mean(right[size, kind]):.3f}" for kind in KINDS),
                f"{mean(hit for kind in KINDS for hit in right[size, kind]):.3f}",
                f"{1000 * median(seconds[size]):.0f}",
                f"{_mapped_megabytes(work.data(size)):,.0f}",
            )
            for size in sizes
        ]
    print_table(("Images", *map(str.title, KINDS), "All", "Query, ms", "Mapped, MB"), rows)


@contextmanager
def _with_references(data: Path) -> Iterator[Library]:
    with Library(data) as library, ExitStack() as added:
        for kind in KINDS:
            for path in pictures(f"objects/{kind}/reference"):
                added.callback(library.images.forget, library.images.add(path, external_id=path.stem).id)
        yield library


def _mapped_megabytes(data: Path) -> float:
    """What the searches have brought into memory of this folder's index files. It needs Linux."""
    maps = psutil.Process().memory_maps()
    return float(sum(each.rss for each in maps if Path(each.path).is_relative_to(data.resolve())) / MEGABYTE)
