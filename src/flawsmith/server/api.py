"""The routes for machines."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from flawsmith.classifier.answers import Classification
from flawsmith.core.images import Pixels
from flawsmith.inspector.answers import Inspection
from flawsmith.line.post import Post
from flawsmith.server import schemas
from flawsmith.server.desk import Desk
from flawsmith.server.schemas import faults, uploading
from flawsmith.server.shelf import Loaded, Shelf
from flawsmith.server.uploads import Form, name_in


def routes(desk: Desk) -> APIRouter:
    router, shelf = APIRouter(), desk.shelf

    def counted(frames: Sequence[Inspection]) -> list[dict[str, Any]]:
        for frame in frames:
            desk.metrics.frames.labels(frame.verdict).inc()
            desk.metrics.drifted.inc(bool(frame.drift))
            for defect in frame.defects:
                desk.metrics.defects.labels(defect.label).inc()
        return [frame.as_json() for frame in frames]

    @router.post("/inspect", response_model=schemas.Frame, **uploading())
    async def inspect(request: Request) -> Response:
        """The verdict on one frame."""

        def work(form: Form) -> object:
            loaded, upload = shelf.current, form.only_file
            frame = inspected(post_of(loaded, desk), upload.name, upload.pixels())
            return counted([frame])[0] | {"model": loaded.version}

        return await desk.answer(request, work)

    @router.post("/inspect-part", response_model=schemas.Shots, **uploading(several=True))
    async def inspect_part(request: Request) -> Response:
        """One verdict on the shots of a part, or on consecutive frames of a strip, in the order sent."""

        def work(form: Form) -> object:
            if not form.files:
                raise HTTPException(422, "there is no image")
            post = post_of(loaded := shelf.current, desk)
            looks = (replace(post.look(upload.pixels()), image=upload.name) for upload in form.files)
            frames = counted(post.judge.part(looks, name_in(request)))
            return {"verdict": frames[0]["part"]["verdict"], "frames": frames, "model": loaded.version}

        return await desk.answer(request, work)

    @router.post("/classify", response_model=schemas.Named, **uploading())
    async def classify(request: Request) -> Response:
        """The class of the defect in one image."""

        def work(form: Form) -> object:
            loaded, upload = shelf.current, form.only_file
            return classified(loaded, upload.name, upload.pixels()).as_json() | {"model": loaded.version}

        return await desk.answer(request, work)

    @router.get("/model", responses=faults())
    async def model() -> schemas.Model:
        return described(shelf)

    @router.post("/model/reload", responses=faults(409))
    def reload() -> schemas.Model:
        """Reads the model and the station again, from where they lay at the start, and swaps them in."""
        shelf.reload()
        return described(shelf)

    @router.post("/model/rollback", responses=faults(409))
    def roll_back() -> schemas.Model:
        """Goes back to the model before the last swap."""
        shelf.roll_back()
        return described(shelf)

    @router.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response, responses=faults())
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(desk.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router


def post_of(loaded: Loaded, desk: Desk) -> Post:
    if loaded.post is None:
        raise HTTPException(409, "the model is a classifier; use /classify")
    return loaded.post.with_crew(desk.crew)


def inspected(post: Post, name: str, pixels: Pixels) -> Inspection:
    frame = replace(post.look(pixels), image=name)
    return next(post.judge.frames([frame])) if post.station else frame


def classified(loaded: Loaded, name: str, pixels: Pixels) -> Classification:
    if loaded.classifier is None:
        raise HTTPException(409, "the server has no classifier; use /inspect")
    return replace(next(loaded.classifier.classify([pixels])), image=name)


def described(shelf: Shelf) -> schemas.Model:
    current, previous = shelf.current, shelf.previous
    inspector, knower = current.post and current.post.inspector, current.post or current.classifier
    return schemas.Model(
        version=current.version,
        previous=previous.version if previous else None,
        kind="inspector" if inspector else "classifier",
        classes=knower.classes if knower else [],
        boxed=inspector.manifest.boxed if inspector else [],
        threshold=inspector.threshold if inspector else None,
    )
