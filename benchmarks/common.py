"""The data, the floor and the table that every benchmark shares."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from PIL import Image

DATA = Path(os.environ.get("BENCHMARK_DATA", Path(__file__).parent / "data"))


def pictures(name: str) -> list[Path]:
    return sorted(path for path in (DATA / name).rglob("*") if path.suffix.lower() in (".jpg", ".png"))


def bare_decode(path: Path, draft: bool = False) -> None:
    """The floor: Pillow decodes the file and keeps nothing."""
    with Image.open(path) as image:
        if draft:
            image.draft("RGB", (256, 256))
        image.load()


def seconds_each(work: Callable[[Path], object], paths: Sequence[Path], rounds: int = 3) -> float:
    """Processor seconds a file, in the best of some rounds."""
    work(paths[0])
    best = float("inf")
    for _ in range(rounds):
        start = time.process_time()
        for path in paths:
            work(path)
        best = min(best, time.process_time() - start)
    return best / len(paths)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
