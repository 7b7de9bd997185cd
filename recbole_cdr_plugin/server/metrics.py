"""Prometheus metrics. With several workers, each writes to a folder that any of them can sum up."""

import os
import time

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ROUTES = ("/recommend", "/predict", "/health", "/metrics")
SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
REGISTRY = CollectorRegistry()
REQUESTS = Counter("cdr_requests", "Requests answered.", ["route", "status"], registry=REGISTRY)
DURATIONS = Histogram("cdr_request_seconds", "Time to answer.", ["route"], registry=REGISTRY, buckets=SECONDS)
LOADS = Counter(
    "cdr_model_loads", "New models, by whether they were taken up.", ["outcome"], registry=REGISTRY
)


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    return generate_latest(registry)


class Measured:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        route = scope["path"] if scope["path"] in ROUTES else "other"
        started, status = time.perf_counter(), 500

        async def noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, noted)
        finally:
            REQUESTS.labels(route, status).inc()
            DURATIONS.labels(route).observe(time.perf_counter() - started)
