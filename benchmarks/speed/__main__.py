"""`python -m benchmarks.speed [PART...]`, on a machine with nothing else to do."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks.common import DATA, print_table
from benchmarks.crops import write_crops
from benchmarks.processes import run, server
from benchmarks.speed import features, filters, headlines, photos
from benchmarks.speed.inputs import write_queries
from benchmarks.speed.page import page_times
from benchmarks.speed.timing import Connection, timed
from lookalike import Library

PARTS = ("headlines", "clients", "small", "large", "optional", "page", "photos", "filters", "evaluating")
SIZES = {
    "small": 1000,
    "large": 10_000,
    "optional": 200,
    "page": 10_000,
    "photos": 100_000,
    "filters": 1_000_000,
}


@contextmanager
def bench(work: Path, count: int, *flags: str) -> Iterator[features.Bench]:
    data = work / f"index-{count}"
    run(data, "index", write_crops(work / f"crops-{count}", count), *flags)
    with server(data) as api, Library(data) as library:
        yield features.Bench(
            library, Connection(api.base_url.host, api.base_url.port), write_queries(work / "queries")
        )


def measure(part: str, work: Path) -> None:
    print(f"\n{part}" + (f", {SIZES[part]:,} images" if part in SIZES else ""))
    if part == "headlines":
        print_table(headlines.HEADER, headlines.rows(work))
    elif part == "clients":
        print_table(headlines.HEADER, headlines.clients(work))
    elif part == "optional":
        methods = ["texture", "dino", "siglip"] if find_spec("transformers") else ["texture"]
        with bench(work, SIZES[part], *(f"--with={method}" for method in methods)) as optional:
            text = [optional.by_words()] if "siglip" in methods else []
            print_table(features.HEADER, [*optional.searches(methods), *text])
    elif part == "page" and shutil.which("chromium"):
        with bench(work, SIZES[part]) as served:
            print_table(
                ("In the page", "ms"),
                page_times(f"http://{served.http.host}:{served.http.port}", served.kinds),
            )
    elif part == "photos":
        print_table(photos.HEADER, photos.rows(work, SIZES[part]))
    elif part == "filters":
        print_table(filters.HEADER, filters.rows(work, SIZES[part]))
    elif part == "evaluating":
        wang = DATA / "wang"
        commands = {
            "`index` on WANG": ("index", wang),
            "`evaluate` on WANG": ("evaluate", wang, "--labels=wang"),
            "… `two-phase`, with its sweep": ("evaluate", wang, "--labels=wang", "--method=two-phase"),
            "`evaluate-textures` on VisTex": ("evaluate-textures", DATA / "vistex"),
        }
        rows = (
            (name, f"{timed(partial(run, work / 'evaluating', *given)):.1f}")
            for name, given in commands.items()
        )
        print_table(("Command", "Seconds"), rows)
    elif part in ("small", "large"):
        with bench(work, SIZES[part]) as default:
            print_table(features.HEADER, default.everything())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with tempfile.TemporaryDirectory() as work:
        for part in parts:
            measure(part, Path(work))


if __name__ == "__main__":
    main()
