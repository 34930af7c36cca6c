"""What indexing and `duplicates` cost as the collection grows."""

import json
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.scale.prepare import MEGABYTE, REAL_SIZES, Work
from lookalike import Library
from lookalike.search.store import DATABASE_FILE


def runs(work: Work) -> None:
    columns = [_column(work, size) for size in work.sizes]
    print_table(
        ("Indexing", *(f"{size:,}" for size in work.sizes)),
        ((name, *(column.get(name, "") for column in columns)) for name in columns[0]),
    )


def _column(work: Work, size: int) -> dict[str, str]:
    first, data = json.loads(work.first_run(size).read_text()), work.data(size)
    column = {
        "Database, MB": _megabytes((data / DATABASE_FILE).stat().st_size),
        "Index files, MB": _megabytes(sum(path.stat().st_size for path in data.rglob("*.index"))),
        "First run, main process, processor s": f"{first['main_seconds']:.1f}",
        "Its peak memory, MB": _megabytes(first["main_bytes"]),
    }
    if size not in REAL_SIZES:
        return column
    with Library(data) as library:
        if library.index().unchanged != size:
            raise SystemExit(f"{work.crops(size)} has changed since it was indexed.")
        turns = [(_seconds(library.index), _seconds(lambda: _bare_walk(work.crops(size)))) for _ in range(5)]
    run, walk = map(min, zip(*turns, strict=True))
    return column | {
        "First run, worker, processor s": f"{first['worker_seconds']:.1f}",
        "The worker's peak memory, MB": _megabytes(first["worker_bytes"]),
        "A run that finds no change, ms": f"{1000 * run:.0f}",
        "In bare walks with `stat`": f"{run / walk:.1f}",
    }


def duplicates(work: Work) -> None:
    """With no verdict stored. The first size also loads the kernels, so it is not shown."""
    found = {size: _duplicates(work.data(size)) for size in REAL_SIZES}
    base = found[REAL_SIZES[1]][0]
    print_table(
        ("`duplicates` among", "Processor s", "Ratio", "Groups"),
        (
            (f"{size:,}", f"{seconds:.1f}", f"{seconds / base:.1f}", groups)
            for size, (seconds, groups) in list(found.items())[1:]
        ),
    )


def _duplicates(data: Path) -> tuple[float, int]:
    with Library(data) as library:
        with closing(sqlite3.connect(data / "lookalike.db")) as db, db:
            for table in ("duplicate_searches", "verdicts", "inspections"):
                db.execute(f"DELETE FROM {table}")
        return _seconds(library.duplicates), library.duplicates().total


def _bare_walk(folder: Path | str) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                _bare_walk(entry.path)
            else:
                entry.stat()


def _seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def _megabytes(size: float) -> str:
    return f"{size / MEGABYTE:,.0f}"
