"""What importing costs beside indexing: `python -m benchmarks.imports [PICTURES [ROWS]]`.

Each figure is of the whole command, in a process of its own. Processor time includes its workers.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import print_table
from benchmarks.crops import write_crops
from benchmarks.processes import start

FILES_OF_A_LONG_LIST = 100


class Cost(NamedTuple):
    wall: float
    processor: float
    megabytes: float
    report: dict[str, Any]


def write_list(path: Path, files: Sequence[Path], rise: float = 0) -> Path:
    """A shop's list of eight columns, with a row for each file."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["sku", "image", "name", "price", "stock", "in_stock", "category", "ean"])
        for n, picture in enumerate(files):
            price, stock = f"{n % 9000 / 10 + rise:.2f}", n % 7
            writer.writerow(
                [
                    f"{n:07}",
                    picture,
                    f"Thing {n}, blue",
                    price,
                    stock,
                    stock > 0,
                    f"shelf {n % 40}",
                    4 * 10**12 + n,
                ]
            )
    return path


def cost(data: Path, *arguments: object) -> Cost:
    began = time.monotonic()
    process = start(data, *arguments, "--json", log=subprocess.DEVNULL)
    assert process.stdout is not None
    report = json.load(process.stdout)
    _, _, usage = os.wait4(process.pid, 0)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, megabytes, report)


def beside_indexing(work: Path, count: int) -> list[tuple[str, Cost]]:
    folder = write_crops(work / "crops", count)
    files = sorted(folder.rglob("*.jpg"))
    cost(work / "warm", "import", write_list(work / "few.csv", files[:20]))  # compiles the kernels
    indexed = cost(work / "indexed", "index", folder)
    listed = write_list(work / "all.csv", files)
    imported = cost(work / "imported", "import", listed, "--id-column", "sku")
    attached = cost(work / "indexed", "import", listed, "--id-column", "sku")
    assert indexed.report["added"] == imported.report["added"] == attached.report["updated"] == count
    return [
        (f"Index {count:,} pictures", indexed),
        (f"Import them: {imported.processor / indexed.processor:.2f} times the processor time", imported),
        ("Attach the list to the indexed folder", attached),
    ]


def long_lists(work: Path, rows: int) -> list[tuple[str, Cost]]:
    """Every row has a file of its own, a hard link to one of a few pictures, so that setting up is quick."""
    pictures = sorted(write_crops(work / "few", FILES_OF_A_LONG_LIST).rglob("*.jpg"))
    files = [work / "links" / str(n // 1000) / f"{n}.jpg" for n in range(rows)]
    for n, path in enumerate(files):
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(pictures[n % len(pictures)], path)

    def imported(count: int, rise: float = 0) -> Cost:
        listed = write_list(work / "long.csv", files[:count], rise)
        return cost(work / "long", "import", listed, "--id-column", "sku", "--sync")

    costs = []
    for count in rows // 10, rows:
        imported(count)
        costs.append((f"An unchanged list of {count:,} rows, with --sync", imported(count)))
        assert costs[-1][1].report["unchanged"] == count
    costs.append(("The same list with every price changed", imported(rows, 1)))
    assert (costs[-1][1].report["updated"], costs[-1][1].report["described"]) == (rows, 0)
    costs.append(("Export it as CSV", cost(work / "long", "export", work / "out.csv")))
    return costs


def main(pictures: int = 10_000, rows: int = 100_000) -> None:
    """A count of 0 leaves that part out."""
    with tempfile.TemporaryDirectory() as scratch:
        costs = beside_indexing(Path(scratch), pictures) if pictures else []
        costs += long_lists(Path(scratch), rows) if rows else []
    print_table(
        ["Command", "Wall, s", "Processor, s", "Peak memory, MB"],
        ([name, f"{one.wall:.1f}", f"{one.processor:.1f}", round(one.megabytes)] for name, one in costs),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
