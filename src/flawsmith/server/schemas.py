"""The answers, as OpenAPI describes them."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from flawsmith.classifier.answers import Neighbour
from flawsmith.inspector.answers import Part, Size, Verdict


class Shape(BaseModel, extra="forbid"):
    pass


class Rle(Shape):
    size: tuple[int, int] = Field(description="Height and width")
    counts: str = Field(description="COCO's compressed run lengths")


class Found(Shape):
    label: str
    score: float
    box: tuple[float, float, float, float] = Field(description="x0, y0, x1, y1 in pixels, half-open")
    mask: Rle | None
    number: int | None = Field(default=None, description="Shared by a defect's pieces in several frames")
    size: Size | None = None
    rejected: bool | None = Field(default=None, description="By the station's rules")


class Frame(Shape):
    image: str
    verdict: Verdict
    score: float
    defects: list[Found]
    reason: str | None = Field(default=None, description="Why it cannot be inspected")
    drift: str | None = Field(default=None, description="How its lighting differs from that of training")
    part: Part | None = None
    model: str | None = Field(default=None, description="The version that answered")


class Shots(Shape):
    verdict: Verdict
    frames: list[Frame]
    model: str


class Named(Shape):
    image: str
    label: str | None
    score: float
    scores: dict[str, float]
    nearest: list[Neighbour]
    reason: str | None = None
    model: str


class Model(Shape):
    version: str
    previous: str | None = Field(description="The version that a roll-back would bring back")
    kind: Literal["inspector", "classifier"]
    classes: list[str]
    boxed: list[str] = Field(description="The classes that get boxes and no masks")
    threshold: float | None


class Fault(Shape):
    detail: str


def faults(*statuses: int) -> dict[int | str, dict[str, Any]]:
    meanings = {
        400: "A damaged form",
        401: "The token is missing or wrong",
        403: "Asked under another host name, or by another web page",
        408: "The upload was too slow",
        409: "Not possible with this model, or the new one cannot be loaded; nothing has changed",
        413: "Too many bytes or pixels",
        422: "Not a readable image",
        503: "The queue is full",
    }
    return {status: {"model": Fault, "description": meanings[status]} for status in (401, 403, *statuses)}


def uploading(several: bool = False) -> dict[str, Any]:
    """What a route that takes images adds to its description."""
    image = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": {"type": "array", "items": image} if several else image}}
    content = {"application/octet-stream": {"schema": image}, "multipart/form-data": {"schema": form}}
    name = {"name": "name", "in": "query", "schema": {"type": "string"}}  # FastAPI would be slow to parse it
    return {
        "openapi_extra": {"parameters": [name], "requestBody": {"required": True, "content": content}},
        "responses": faults(400, 408, 409, 413, 422, 503),
    }
