"""Build the collections once, then measure them as often as you like.

python -m benchmarks.scale prepare WORK
python -m benchmarks.scale measure WORK [--only PART...]
"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.scale import indexing, objects, searches, serving
from benchmarks.scale.prepare import Work, prepare

PARTS = {
    "searches": searches.by_size,
    "filters": searches.by_filter,
    "methods": searches.by_method,
    "objects": objects.measure,
    "clusters": searches.exploring,
    "server": serving.measure,
    "rebuild": serving.rebuilding,
    "indexing": indexing.runs,
    "duplicates": indexing.duplicates,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=("prepare", "measure"))
    parser.add_argument("work", type=Path, help="a folder with 25 GB free")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    work = Work(arguments.work)
    if arguments.step == "prepare":
        prepare(work)
    elif not work.data(work.sizes[-1]).exists():
        parser.error(f"run `prepare {arguments.work}` first")
    else:
        threadpool_limits(1)
        for part in arguments.only:
            PARTS[part](work)
            print()


if __name__ == "__main__":
    main()
