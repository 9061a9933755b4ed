"""Where requests wait their turn, and are counted."""

import asyncio
import json
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

from fastapi import HTTPException, Request, Response
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flawsmith.line.crew import Crew
from flawsmith.server.settings import Serving
from flawsmith.server.shelf import Shelf
from flawsmith.server.uploads import Form, check_headers, read_body, read_form

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
CLERK_PLACES = 8


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("flawsmith_requests", "Requests", ["path", "status"], registry=own)
        self.seconds = Histogram(
            "flawsmith_seconds", "Time to answer", ["path"], buckets=SECONDS, registry=own
        )
        self.frames = Counter("flawsmith_frames", "Frames inspected", ["verdict"], registry=own)
        self.defects = Counter("flawsmith_defects", "Defects found", ["label"], registry=own)
        self.drifted = Counter(
            "flawsmith_drifted_frames", "Frames lit unlike those of training", registry=own
        )
        self.admitted = Gauge("flawsmith_admitted", "Requests waiting or being answered", registry=own)


class Counting:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def send_noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, send_noted)
        finally:  # by route, since paths that clients make up would fill the memory
            path = getattr(scope.get("route"), "path", "other")
            self.metrics.requests.labels(path, status).inc()
            self.metrics.seconds.labels(path).observe(time.perf_counter() - started)


@dataclass
class Queue:
    workers: Executor
    places: int
    taken: int = 0


class Desk:
    def __init__(self, shelf: Shelf, crew: Crew, clerk: Executor, serving: Serving) -> None:
        """The clerk does the page's other work in turn, so that no two writes meet and no frame waits."""
        self.shelf, self.crew, self.serving, self.metrics = shelf, crew, serving, Metrics()
        self.line, self.clerk = Queue(crew.frames, crew.size + serving.queue), Queue(clerk, CLERK_PLACES)
        self.metrics.admitted.set_function(lambda: self.line.taken)

    async def answer(
        self, request: Request, work: Callable[[Form], object], queue: Queue | None = None
    ) -> Response:
        """A request is admitted before its body is read, so that the queue bounds the memory too."""
        queue = queue or self.line
        if queue.taken >= queue.places:
            raise HTTPException(503, "the queue is full; try again", {"Retry-After": "1"})
        queue.taken += 1
        try:
            form = await read_form(request, await read_body(request, self.serving.max_upload_mb))
            content = await asyncio.wrap_future(queue.workers.submit(self._done, work, form))
        finally:
            queue.taken -= 1
        return Response(content, media_type="application/json")

    def _done(self, work: Callable[[Form], object], form: Form) -> str:
        check_headers(form.files, self.serving.max_megapixels)
        return json.dumps(work(form))
