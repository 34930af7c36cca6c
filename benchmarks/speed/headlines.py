"""Whole processes and whole round trips, over a bare Pillow decode of the same files."""

import json
import os
import shutil
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import loky

from benchmarks.common import DATA, bare_decode, pictures, seconds_each
from benchmarks.processes import run, run_json, server
from benchmarks.speed.inputs import write_copies, write_phone_photos
from benchmarks.speed.timing import Connection, Request, median, ms, request, timed

HEADER = ("What", "Time", "Floor", "Ratio", "Result")
INDEXED = {"wang": ("of WANG's own files", (1000, 10_000)), "camera": ("camera JPEGs", (200, 2000))}
PRECISION_STEP = 4  # every fourth picture is asked
CLIENTS = 8
ROUNDS = 5

Row = tuple[str, str, str, str, str]


def indexing(name: str, folder: Path, data: Path, draft: bool = False) -> Row:
    """Core-seconds, so that a core left idle counts."""
    files = sorted(folder.iterdir(), key=lambda path: int(path.stem))
    os.sync()
    floor = seconds_each(partial(bare_decode, draft=draft), files[: 40 if draft else 1000])
    shutil.rmtree(data, ignore_errors=True)
    seconds = timed(lambda: run(data, "index", folder))
    each = seconds * loky.cpu_count() / len(files)
    indexed = f"{run_json(data, 'status')['images']:,} indexed"
    return (
        f"`index`, {len(files):,} {name}",
        f"{seconds:.1f} s",
        f"{ms(floor)} ms a file",
        f"{each / floor:.2f}",
        indexed,
    )


def rows(work: Path) -> Iterator[Row]:
    wang, data = pictures("wang"), work / "wang"
    run(data, "index", DATA / "wang", "--labels", "wang")  # this also compiles the kernels
    for source, (name, counts) in INDEXED.items():
        for count in counts:
            folder = write_copies(work / "copies", source, count)
            yield indexing(name, folder, work / "scratch", draft=source == "camera")
            shutil.rmtree(folder)
    yield from _uploads(data, wang)
    python = median(lambda _: os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-c", ""), range(9))
    for arguments in (["--help"], ["search", str(wang[0])], ["status"]):
        seconds = median(lambda given: run(data, *given), [arguments] * 9, budget=4)
        yield f"`lookalike {arguments[0]}`", f"{seconds:.2f} s", f"{python:.2f} s to start Python", "", ""


def _uploads(data: Path, wang: list[Path]) -> Iterator[Row]:
    with server(data) as api:
        connection = Connection(api.base_url.host, api.base_url.port)
        for method in ("auto", "fusion", "two-phase"):
            asked = [
                request("POST", "/search/upload", {"method": method}, image=path.read_bytes())
                for path in wang
            ]
            first = timed(partial(connection.ask, asked[0]))
            seconds, floor = _middle_round(connection, asked[::PRECISION_STEP], wang[::PRECISION_STEP])
            result = f"P@20 {_precision(connection, wang[::PRECISION_STEP], method):.3f}"
            yield (
                f"WANG upload, `{method}`",
                f"{ms(seconds)} ms",
                f"{ms(floor)} ms",
                f"{seconds / floor:.1f}",
                result,
            )
            yield "… the first after a start", f"{ms(first)} ms", "", "", ""
        yield _phone_photos(connection, data.parent / "phone")


def _phone_photos(connection: Connection, folder: Path) -> Row:
    paths = write_phone_photos(folder)
    asked = [request("POST", "/search/upload", image=path.read_bytes()) for path in paths]
    seconds, floor = _middle_round(connection, asked * 5, paths, draft=True)
    return "12-megapixel upload, `auto`", f"{ms(seconds)} ms", f"{ms(floor)} ms", f"{seconds / floor:.1f}", ""


def _middle_round(
    connection: Connection, asked: list[Request], files: list[Path], draft: bool = False
) -> tuple[float, float]:
    """The seconds of an upload and of its floor. They take turns, since the machine's speed drifts."""
    rounds = [
        (median(connection.ask, asked, budget=60), seconds_each(partial(bare_decode, draft=draft), files))
        for _ in range(ROUNDS)
    ]
    return sorted(rounds, key=lambda pair: pair[0] / pair[1])[ROUNDS // 2]


def _clients(data: Path, wang: list[Path], processes: int) -> Row:
    """Uploads a second by the default method, from several clients at once and from one."""
    asked = [request("POST", "/search/upload", image=path.read_bytes()) for path in wang[::PRECISION_STEP]]
    with server(data, "--processes", processes) as api, ThreadPoolExecutor(CLIENTS) as pool:

        def ask_all(queue: Iterator[Request]) -> None:
            own = Connection(api.base_url.host, api.base_url.port)
            for sent in queue:
                own.ask(sent)

        def rate(clients: int) -> float:
            return len(asked) / timed(lambda: list(pool.map(ask_all, [iter(asked)] * clients)))

        rate(CLIENTS)  # until every process has started and is warm
        rounds = [(rate(1), rate(CLIENTS)) for _ in range(ROUNDS)]
    one, many = map(statistics.median, zip(*rounds, strict=True))
    name = f"{CLIENTS} clients, `--processes {processes}`"
    return name, f"{many:.0f} a second", f"{one:.0f} with one", f"{many / one:.2f}", ""


def clients(work: Path) -> Iterator[Row]:
    run(work / "wang", "index", DATA / "wang", "--labels", "wang")
    for processes in sorted({1, loky.cpu_count()}):
        yield _clients(work / "wang", pictures("wang"), processes)


def _precision(connection: Connection, wang: list[Path], method: str) -> float:
    """The upload finds itself first; the next twenty count."""
    hits = 0
    for path in wang:
        sent = request("POST", "/search/upload", {"method": method, "limit": 21}, image=path.read_bytes())
        own, *others = json.loads(connection.ask(sent))["results"]
        assert own["path"] == path.name
        hits += sum(other["label"] == own["label"] for other in others)
    return hits / (20 * len(wang))
