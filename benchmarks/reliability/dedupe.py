"""`dedupe` and its undo under `kill -9`."""

import hashlib
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.processes import start
from lookalike import Library

MEMORY_DRIVE = Path("/dev/shm")


def everything_in(folder: Path) -> dict[Path, tuple[bytes, int, int]]:
    """Each file's digest, time and permissions."""
    return {
        path: (hashlib.sha256(path.read_bytes()).digest(), path.stat().st_mtime_ns, path.stat().st_mode)
        for path in folder.rglob("*")
        if path.is_file()
    }


def catalog_of(library: Library) -> list[Any]:
    return [(one.id, one.path, one.label, one.metadata) for one in library.images.list(limit=1000).images]


def another_drive(work: Path) -> Path | None:
    return (
        MEMORY_DRIVE if MEMORY_DRIVE.is_dir() and MEMORY_DRIVE.stat().st_dev != work.stat().st_dev else None
    )


def kill_among(
    process: "subprocess.Popen[str]", spares: list[Path], gone: bool, chance: random.Random
) -> bool:
    """Kill it a moment after some of the spares have gone, or come back. False if it ended first."""
    wanted = chance.randrange(1, len(spares) - 2)
    while process.poll() is None and sum(path.exists() != gone for path in spares) < wanted:
        time.sleep(0.001)
    time.sleep(chance.uniform(0, 0.01))
    was_running = process.poll() is None
    process.kill()
    process.communicate()
    return was_running


def dedupe_kills(originals: list[Path], work: Path, times: int) -> str:
    """Every other run holds its files on another drive, if there is one. Every fifth kills the undo."""
    folder, data, chance = work / "dedupe", work / "dedupe-data", random.Random(0)
    spares = []
    for number, original in enumerate(originals):
        for name in (f"kept/{number}.jpg", f"spare/{number} (1).jpg"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(original.read_bytes())
        spares.append(folder / name)
        spares[-1].with_suffix(".xmp").write_bytes(b" " * 200_000)
    with Library(data) as library, tempfile.TemporaryDirectory(dir=another_drive(work) or work) as far:
        library.index(folder, workers=1)
        for image in library.images.list(limit=1000).images[len(spares) :: 2]:
            library.images.update(image.id, label=f"label {image.id}", metadata={"note": image.id})
        files, catalog, kills, runs = everything_in(folder), catalog_of(library), 0, 0
        while kills < times:
            runs += 1
            parent = Path(far) if runs % 2 else work / "near"
            if runs % 5:
                kills += kill_among(
                    start(data, "dedupe", "--yes", "--json", "--to", parent), spares, True, chance
                )
            else:
                library.dedupe(to=os.fspath(parent))
                kills += kill_among(start(data, "dedupe", "--undo", "--yes", "--json"), spares, False, chance)
            assert not library.undo_dedupe().failed
            assert (
                everything_in(folder) == files
                and catalog_of(library) == catalog
                and not everything_in(parent)
            )
    drives = "half of them across drives" if another_drive(work) else "on one drive"
    return f"{times} kills, {drives}: every file back with its bytes, time, permissions, id and label"
