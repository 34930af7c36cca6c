"""A real server at a million images, beside one at a thousand."""

import time
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.common import print_table
from benchmarks.processes import Server, server
from benchmarks.scale.prepare import MEGABYTE, MILLION, REAL_SIZES, Work
from benchmarks.scale.searches import milliseconds, query_sets

ADDS = 20
PATIENCE_SECONDS = 600


def measure(work: Work) -> None:
    known, unseen = query_sets()
    sizes = REAL_SIZES[0], MILLION
    began = time.perf_counter()
    with server(work.data(sizes[0])) as small:
        _search(small, known[0])
        restarts = [time.perf_counter() - began]
        began = time.perf_counter()
        with server(work.data(sizes[1])) as large:
            _search(large, known[0])
            restarts.append(time.perf_counter() - began)
            both = small, large
            for client in both:
                _search(client, known[0], exact="true")  # touches every vector
            turns = [_in_turn(both, query) for query in known + unseen]
            rows = {
                "From the start of the process to its first answer, s": restarts,
                "Uploaded `fusion` query, ms": [median(each) for each in zip(*turns, strict=True)],
                "The same right after an add, ms": [_after_adds(client, unseen[:ADDS]) for client in both],
                "Memory with `fusion` in use, MB": [_megabytes(client) for client in both],
            }
            for client in both:
                for method in ("auto", "two-phase", "colors", "copy"):
                    for query in known[:20] + unseen[:20]:
                        _search(client, query, method=method)
            rows["Memory with all default methods in use, MB"] = [_megabytes(client) for client in both]
            rows["Of that, not mapped from files, MB"] = [_megabytes(client, mapped=False) for client in both]
    print_table(
        ("Server", *(f"{size:,}" for size in sizes), "Ratio"),
        ((name, _shown(few), _shown(many), f"{many / few:.2f}") for name, (few, many) in rows.items()),
    )


def rebuilding(work: Work) -> None:
    """Searches go on, with short pauses, while the server replaces `fusion`'s deleted cells."""
    queries = cycle(query_sets()[0])
    with server(work.data(MILLION)) as client:
        _search(client, next(queries), exact="true")
        [deleted] = work.data(MILLION).glob("cache/cells/*/fusion/*")
        deleted.unlink()
        began = time.perf_counter()
        taken, memory = [], []
        while deleted.name in Path(f"/proc/{client.process.pid}/maps").read_text():
            if time.perf_counter() - began > PATIENCE_SECONDS:
                raise SystemExit("The server never took up new cells.")
            taken += _in_turn([client], next(queries))
            memory.append(_megabytes(client))
            time.sleep(0.05)
        figures = time.perf_counter() - began, median(taken), max(taken), max(memory)
    header = "Background rebuild at 1,000,000, s", "Median query, ms", "Slowest, ms", "Peak memory, MB"
    print_table(header, [list(map(_shown, figures))])


def _search(client: Server, picture: bytes, **options: str) -> Any:
    reply = client.post(
        "/api/v1/search/upload", files={"image": picture}, data={"method": "fusion", **options}
    )
    return reply.raise_for_status().json()["results"]


def _in_turn(clients: Sequence[Server], picture: bytes) -> list[float]:
    """So that whatever else the machine does slows both alike."""
    return milliseconds(lambda client: _search(client, picture), clients, time.perf_counter)


def _after_adds(client: Server, pictures: list[bytes]) -> float:
    taken = []
    for picture in pictures:
        added = client.post("/api/v1/images", files={"image": picture}).raise_for_status().json()["id"]
        try:
            began = time.perf_counter()
            first = _search(client, picture)[0]["id"]
            taken.append(1000 * (time.perf_counter() - began))
        finally:
            client.delete(f"/api/v1/images/{added}").raise_for_status()
        if first != added:
            raise SystemExit(f"Image {added} was not found right after it was added.")
    return median(taken)


def _megabytes(client: Server, *, mapped: bool = True) -> float:
    memory = psutil.Process(client.process.pid).memory_info()
    return float((memory.rss - (0 if mapped else memory.shared)) / MEGABYTE)


def _shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
