"""Request logs and Prometheus metrics."""

import logging
import os
import time
from collections.abc import Iterator
from urllib.parse import quote

from prometheus_client import Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookalike.library import Library
from lookalike.stages import Stages

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
KNOWN_METHODS = ("GET", "HEAD", "POST", "PATCH", "DELETE", "OPTIONS")

log = logging.getLogger("lookalike.requests")


class Metrics:
    """The server's Prometheus metrics.

    With several processes, each writes its numbers to a shared folder, and a scrape adds them up.
    """

    def __init__(self, library: Library) -> None:
        self._library = library
        self.requests = Histogram(
            "lookalike_request_seconds",
            "Time to answer.",
            ("method", "route", "status"),
            buckets=BUCKETS,
            registry=None,
        )
        self.in_progress = Gauge(
            "lookalike_requests_in_progress",
            "Requests being answered.",
            multiprocess_mode="livesum",
            registry=None,
        )
        self.stages = Histogram(
            "lookalike_search_stage_seconds",
            "Time in each stage of a search.",
            ("method", "stage"),
            buckets=BUCKETS,
            registry=None,
        )

    def collect(self) -> Iterator[Metric]:
        if SHARED_FOLDER in os.environ:
            yield from MultiProcessCollector(None).collect()  # type: ignore[no-untyped-call]
        else:
            for collector in (ProcessCollector(registry=None), self.requests, self.in_progress, self.stages):
                yield from collector.collect()
        images = GaugeMetricFamily("lookalike_images", "Images, by state.", labels=("collection", "state"))
        for info in self._library.collections.list():
            images.add_metric((info.name, "present"), info.images)
            for state in ("missing", "forgotten", "failed"):
                images.add_metric((info.name, state), getattr(info, state))
        yield images

    def record_search(self, method: str, stages: Stages) -> None:
        for stage, seconds in stages.seconds.items():
            self.stages.labels(method, stage).observe(seconds)


class MonitoringMiddleware:
    """Logs and times every request, and sets the headers that every reply needs."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"] = "nosniff"
                headers.setdefault("Cache-Control", "no-store")  # or Back would show it after sign-out
            await send(message)

        try:
            with self._metrics.in_progress.track_inprogress():
                await self._app(scope, receive, send_with_headers)
        finally:
            seconds = time.perf_counter() - began
            # Labels come from a fixed set, so that no caller can make the metrics grow.
            method = scope["method"] if scope["method"] in KNOWN_METHODS else "other"
            self._metrics.requests.labels(
                method, getattr(scope.get("route"), "path", "other"), status
            ).observe(seconds)
            client = (scope.get("client") or ["-"])[0]
            is_poll = status == 200 and scope["path"].endswith("/changes")  # an open page would fill the log
            log.log(
                logging.DEBUG if is_poll else logging.INFO,
                "%s %s %s %d %.1f ms",
                quote(client, ":"),
                method,
                quote(scope["path"]),
                status,
                1000 * seconds,
            )
