"""Request logs and Prometheus metrics."""

import logging
import time
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookalike.stages import Stages

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
KNOWN_METHODS = ("GET", "HEAD", "POST", "PATCH", "DELETE", "OPTIONS")

log = logging.getLogger("lookalike.requests")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "lookalike_request_seconds",
            "Time to answer.",
            ("method", "route", "status"),
            buckets=BUCKETS,
            registry=registry,
        )
        self.in_progress = Gauge(
            "lookalike_requests_in_progress", "Requests being answered.", registry=registry
        )
        self.stages = Histogram(
            "lookalike_search_stage_seconds",
            "Time in each stage of a search.",
            ("method", "stage"),
            buckets=BUCKETS,
            registry=registry,
        )
        self.images = Gauge(
            "lookalike_images", "Images, by state.", ("collection", "state"), registry=registry
        )

    def record_search(self, method: str, stages: Stages) -> None:
        for stage, seconds in stages.seconds.items():
            self.stages.labels(method, stage).observe(seconds)


class ObservingMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), 500

        async def noted(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        try:
            with self._metrics.in_progress.track_inprogress():
                await self._app(scope, receive, noted)
        finally:
            seconds = time.perf_counter() - began
            # Labels come from a fixed set, so that no caller can make the metrics grow.
            method = scope["method"] if scope["method"] in KNOWN_METHODS else "other"
            self._metrics.requests.labels(
                method, getattr(scope.get("route"), "path", "other"), status
            ).observe(seconds)
            client = (scope.get("client") or ["-"])[0]
            log.info(
                "%s %s %s %d %.1f ms",
                quote(client, ":"),
                method,
                quote(scope["path"]),
                status,
                1000 * seconds,
            )
