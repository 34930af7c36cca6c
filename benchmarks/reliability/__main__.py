"""The long trials: `python -m benchmarks.reliability [TRIAL...]`."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import DATA, pictures
from benchmarks.crops import write_crops
from benchmarks.reliability.churn import churn
from benchmarks.reliability.conformance import conformance
from benchmarks.reliability.crashes import full_disk, interrupt, killed_imports, kills
from benchmarks.reliability.dedupe import dedupe_kills
from benchmarks.reliability.limits import limits


def main(chosen: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        crops = work / "crops"
        if chosen != ["dedupe"]:
            write_crops(crops, 10_000)
        trials: dict[str, Callable[[], str]] = {
            "kill": lambda: kills(crops, work, 50),
            "killed-import": lambda: killed_imports(crops, work, 10),
            "interrupt": lambda: interrupt(crops, work),
            "full-disk": lambda: full_disk(crops, work, 4),
            "dedupe": lambda: dedupe_kills(pictures("wang")[:60], work, 50),
            "churn": lambda: churn(crops, work, 32, 60),
            "limits": lambda: limits(work, 16, 100),
            "conformance": lambda: conformance(DATA / "flowers17", work, 100),
        }
        for name in chosen or trials:
            print(f"| {name} | {trials[name]()} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
