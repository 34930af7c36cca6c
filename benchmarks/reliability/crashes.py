"""Indexing and importing under `kill -9`, Ctrl-C and a full disk."""

import json
import random
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.imports import write_list
from benchmarks.processes import COMMAND, environment, eventually, run_json, start
from lookalike_indexer.content import content_hash

EVERYTHING = """
    SELECT path, hash, folder_label, descriptor, version, data
    FROM images JOIN contents ON contents.id = images.content_id JOIN vectors USING (content_id)
    WHERE NOT missing AND NOT forgotten ORDER BY path, descriptor
"""


def stored(data: Path, query: str = EVERYTHING) -> list[Any]:
    if not (data / "lookalike.db").exists():
        return []
    with closing(sqlite3.connect(data / "lookalike.db", timeout=60)) as db:
        has_tables = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'images'").fetchone()
        return db.execute(query).fetchall() if has_tables else []


def committed(data: Path) -> int:
    return len(stored(data, "SELECT id FROM images"))


def survivors(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    deadline = time.monotonic() + seconds
    while (alive := [process for process in processes if _is_alive(process)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return alive


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def kills(folder: Path, work: Path, times: int) -> str:
    """Whenever a run gets to its end before its kill, it is checked, and the kills go on in a new index."""
    began = time.monotonic()
    run_json(work / "undisturbed", "index", folder, "--workers", 2)
    seconds, expected = time.monotonic() - began, stored(work / "undisturbed")
    chance, killed, indexes, half_done = random.Random(0), 0, 1, 0
    while killed < times:
        data = work / f"killed-{indexes}"
        indexer = start(data, "index", folder, "--workers", 2, log=subprocess.DEVNULL)
        if not killed:  # the first for certain leaves work half done
            eventually(partial(committed, data))
        try:
            indexer.communicate(timeout=chance.uniform(0.05, min(0.8 * seconds, 4)) if killed else 0)
        except subprocess.TimeoutExpired:
            workers = psutil.Process(indexer.pid).children(recursive=True)
            indexer.kill()
            indexer.communicate()
            assert not survivors(workers, 20), "a worker outlived the indexer"
            killed += 1
            half_done += 0 < committed(data) < committed(work / "undisturbed")
        else:
            assert indexer.returncode == 0 and stored(data) == expected
            indexes += 1
    run_json(data, "index", folder)
    assert half_done and stored(data) == expected and stored(data, "PRAGMA integrity_check") == [("ok",)]
    return (
        f"{times} kills over {indexes} indexes, {half_done} with part committed: the same images and vectors"
    )


def killed_imports(folder: Path, work: Path, times: int) -> str:
    """Kill each run soon after it has committed something, and check what one more run leaves."""
    files = sorted(folder.rglob("*.jpg"))
    command = "import", write_list(work / "list.csv", files), "--sync", "--workers", 2
    data, chance, killed = work / "killed-import", random.Random(0), 0
    while killed < times and (before := committed(data)) < len(files):
        importer = start(data, *command, log=subprocess.DEVNULL)
        eventually(lambda: committed(data) > before, 300)
        time.sleep(chance.uniform(0, 0.3))
        workers = psutil.Process(importer.pid).children(recursive=True)
        importer.kill()
        importer.communicate()
        assert not survivors(workers, 20), "a worker outlived the import"
        killed += committed(data) < len(files)
    kept = committed(data)
    report = run_json(data, *command)
    assert killed and (report["unchanged"], report["added"]) == (kept, len(files) - kept)
    found = stored(
        data,
        """SELECT metadata, hash, data, (SELECT count(*) FROM vectors WHERE content_id = contents.id)
        FROM images JOIN contents ON contents.id = images.content_id JOIN blobs USING (content_id)""",
    )
    rows = sorted((int(json.loads(metadata)["sku"]), *rest) for metadata, *rest in found)
    assert [row[0] for row in rows] == list(range(len(files))) and committed(data) == len(files)
    for path, (_, content, picture, vectors) in zip(files, rows, strict=True):
        assert picture == path.read_bytes() and content == content_hash(picture) and vectors == rows[0][3] > 0
    assert stored(data, "PRAGMA integrity_check") == [("ok",)]
    return f"{killed} kills with part of {len(files):,} rows committed: each row once, and whole"


def interrupt(folder: Path, work: Path) -> str:
    data = work / "interrupted"
    indexer = start(data, "index", folder, "--workers", 1)
    eventually(lambda: committed(data))
    workers = psutil.Process(indexer.pid).children(recursive=True)
    began = time.monotonic()
    for process in (indexer, *workers):  # as a terminal does
        process.send_signal(signal.SIGINT)
    _, errors = indexer.communicate()
    seconds = time.monotonic() - began
    assert indexer.returncode != 0 and "Traceback" not in errors, errors
    assert workers and not survivors(workers, 5)
    kept = committed(data)
    report = run_json(data, "index")
    assert report["unchanged"] == kept and report["described"] == report["added"] > 0
    return f"stopped in {seconds:.2f} s with no worker left; the next run kept all {kept} committed images"


def full_disk(folder: Path, work: Path, megabytes: int) -> str:
    """A limit on the size of files stands in for the disk, since mounting a small one needs privileges."""
    data = work / "full"
    first = run_json(data, "index", next(path for path in sorted(folder.iterdir()) if path.is_dir()))["added"]
    limited = ["sh", "-c", f'ulimit -f {2048 * megabytes} && exec "$@"', "sh", *COMMAND, "index", str(folder)]
    failed = subprocess.run(limited, env=environment(data), capture_output=True, text=True)
    assert failed.returncode == 1 and "is full" in failed.stderr and "Traceback" not in failed.stderr, (
        failed.stderr
    )
    kept = committed(data)
    report = run_json(data, "index")
    assert report["unchanged"] == kept >= first and report["added"] > 0
    return f"a clear error; all {kept} committed images kept, and the next run finished"
