"""Wall time, and an HTTP client thin enough to leave the server the processor."""

import http.client
import json
import select
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import httpx2

Item = TypeVar("Item")

BUDGET_SECONDS = 0.6


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median(work: Callable[[Item], object], items: Sequence[Item], budget: float = BUDGET_SECONDS) -> float:
    """Over at least three items if there are so many, and then as many as fit the budget."""
    times: list[float] = []
    for item in items:
        began = time.perf_counter()
        work(item)
        times.append(time.perf_counter() - began)
        if len(times) >= 3 and sum(times) > budget:
            break
    return statistics.median(times)


def ms(seconds: float) -> str:
    return f"{1000 * seconds:,.{2 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f}"


class Request(NamedTuple):
    method: str
    url: str
    body: bytes
    headers: dict[str, str]


def request(method: str, path: str, options: Mapping[str, Any] | None = None, **files: bytes) -> Request:
    """Encoded beforehand, so that only the round trip is timed."""
    flat = {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in (options or {}).items()
    }
    sent: dict[str, Any] = (
        {"files": files, "data": flat}
        if files
        else {"params": flat}
        if method == "GET"
        else {"json": options}
    )
    built = httpx2.Request(method, f"http://localhost/api/v1{path}", **sent)
    return Request(method, built.url.raw_path.decode(), built.read(), dict(built.headers))


class Connection(http.client.HTTPConnection):
    def ask(self, sent: Request) -> bytes:
        if self.sock and select.select([self.sock], [], [], 0)[0]:  # the server dropped it while idle
            self.close()
        self.request(*sent)
        reply = self.getresponse()
        body = reply.read()
        assert reply.status < 300, body
        return body
