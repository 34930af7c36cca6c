"""The collections: three of real crops, indexed by the real command, and a million derived ones."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks import processes
from benchmarks.crops import write_crops
from benchmarks.scale.derived import extend
from lookalike import Library

REAL_SIZES = (1000, 10_000, 100_000)
MILLION = 1_000_000
MEGABYTE = 1e6


@dataclass(frozen=True)
class Work:
    folder: Path
    sizes = (*REAL_SIZES, MILLION)

    def crops(self, size: int) -> Path:
        return self.folder / "crops" / str(size)

    def data(self, size: int) -> Path:
        return self.folder / f"data-{size}"

    def first_run(self, size: int) -> Path:
        """What was measured while the collection was made. It is written last."""
        return self.folder / f"first-run-{size}.json"


def prepare(work: Work) -> None:
    """A collection that was finished earlier is kept."""
    for size in work.sizes:
        if work.first_run(size).exists():
            continue
        print(f"Making {size:,} images", file=sys.stderr)
        shutil.rmtree(work.data(size), ignore_errors=True)
        crops = write_crops(work.crops(min(size, REAL_SIZES[-1])), min(size, REAL_SIZES[-1]))
        if size == MILLION:
            _copy(work.data(REAL_SIZES[-1]), work.data(size))
            extend(work.data(size), size)
        work.first_run(size).write_text(json.dumps(_index(work.data(size), crops)))


def _copy(source: Path, target: Path) -> None:
    with Library(source) as original, Library(target) as copy:
        original.back_up(target / "backup")
        copy.restore(target / "backup")
    (target / "backup").unlink()


def _index(data: Path, crops: Path) -> dict[str, Any]:
    """The command's processor time and peak memory, apart from its one worker's."""
    process = processes.start(data, "index", crops, "--workers", 1, "--json", log=subprocess.DEVNULL)
    main = psutil.Process(process.pid)
    seconds: dict[int, float] = {}
    peaks: dict[int, int] = {}
    children = []
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            if time.monotonic() % 1 < 0.2:  # listing them reads every process
                children = main.children()
            for each in (main, *children):
                seconds[each.pid] = sum(each.cpu_times()[:2])
                peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss)
        time.sleep(0.1)
    report = json.loads(process.communicate()[0])
    if process.returncode or report["failed"]:
        raise SystemExit(f"Indexing {crops} failed: {report}")
    return {
        "main_seconds": seconds.pop(main.pid),
        "worker_seconds": sum(seconds.values()),
        "main_bytes": peaks.pop(main.pid),
        "worker_bytes": max(peaks.values(), default=0),
    }
