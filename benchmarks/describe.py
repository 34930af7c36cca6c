"""What describing a file costs, in bare Pillow decodes of the same files: `python -m benchmarks.describe`."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from benchmarks.common import DATA, bare_decode, pictures, print_table, seconds_each
from lookalike.search.methods import descriptors_of, switched_on
from lookalike_indexer.content import content_hash
from lookalike_indexer.features.descriptor import BaseDescriptor, DecodedImage, to_square
from lookalike_indexer.features.two_phase import HISTOGRAM, REGIONS
from lookalike_indexer.imaging import decode
from lookalike_indexer.imaging.suffixes import RAW_SUFFIXES

ROUNDS = 5
FLOOR, DECODE, SQUARE = "bare decode", "reading and decoding", "the shared square"


def default_descriptors() -> list[BaseDescriptor]:
    """The paper's first, so that it pays for what others share with it."""
    stored = descriptors_of(switched_on([]))
    return list(dict.fromkeys([HISTOGRAM, REGIONS, *stored]))


def seconds_by_step(paths: Sequence[Path], descriptors: Sequence[BaseDescriptor]) -> dict[str, float]:
    """Each file goes through every step in turn, as in indexing, so no step enjoys a warmer cache."""
    seconds: dict[str, float] = defaultdict(float)
    last = time.process_time()

    def finished(step: str) -> None:
        nonlocal last
        now = time.process_time()
        seconds[step] += (now - last) / len(paths)
        last = now

    for path in paths:
        sample = DecodedImage(decode(path.read_bytes()).pixels)
        finished(DECODE)
        sample.derived(to_square)
        finished(SQUARE)
        for descriptor in descriptors:
            descriptor.records([sample])
            finished(f"`{descriptor.name}`")
    return seconds


def costs(paths: Sequence[Path], draft: bool) -> dict[str, str]:
    descriptors = default_descriptors()
    floors, rounds = [], []
    for _ in range(ROUNDS):
        floors.append(seconds_each(lambda path: bare_decode(path, draft), paths, rounds=1))
        rounds.append(seconds_by_step(paths, descriptors))
    times = {step: min(seconds[step] for seconds in rounds) / min(floors) for step in rounds[0]}
    totals = {
        "decoding and the paper's features": times[DECODE] + times["`histogram`"] + times["`regions`"],
        "all that a default index stores": sum(times.values()),
    }
    floor = {FLOOR: f"1 ({min(floors) * 1000:.2f} ms)"}
    return floor | {step: f"{cost:.2f}" for step, cost in (times | totals).items()}


def raw_cost() -> float:
    """What a RAW file with a preview costs, in camera JPEGs. Both are read, hashed and described."""
    raws = [path for path in (DATA / "formats").rglob("*") if path.suffix.lower() in RAW_SUFFIXES]

    def describe(path: Path) -> None:
        data = path.read_bytes()
        content_hash(data)
        image = DecodedImage(decode(data).pixels)
        for descriptor in default_descriptors():
            descriptor.records([image])

    return seconds_each(describe, raws, ROUNDS) / seconds_each(describe, pictures("camera"), ROUNDS)


def main() -> None:
    cv2.setNumThreads(0)
    with threadpool_limits(1):
        wang, camera = costs(pictures("wang"), draft=False), costs(pictures("camera") * 3, draft=True)
        raw = raw_cost()
    print_table(["Step", "WANG", "Camera JPEGs"], [(step, wang[step], camera[step]) for step in wang])
    print(f"\nA RAW file with a preview costs {raw:.2f} of a camera JPEG.")


if __name__ == "__main__":
    main()
