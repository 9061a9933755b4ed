"""The routes behind the page."""

import base64
import math
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, ValidationError

from flawsmith.classifier.answers import UNKNOWN, check_pixels
from flawsmith.core.dataset import Dataset, Defect, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import can_train
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import used_bits
from flawsmith.data import load_dataset
from flawsmith.data.canvas import Canvas
from flawsmith.data.rle import decode_rle
from flawsmith.data.text import counted, folded, tidy
from flawsmith.line.station import Station
from flawsmith.server.api import classified, described, inspected, post_of
from flawsmith.server.desk import Desk
from flawsmith.server.uploads import Form, Upload
from flawsmith.server.workspace import Workspace
from flawsmith.workflows.records import as_jpeg, as_shown, shrunk
from flawsmith.workflows.report.pictures import close_up, outlines

PAGE, LONGEST_SIDE = 24, 4096

Label = Annotated[str, Field(pattern=r"^\P{C}*[^\s\p{C}]\P{C}*$", max_length=100), AfterValidator(tidy)]


class Drawn(BaseModel, extra="forbid"):
    """A finding that was kept, by its mask or box, or one that a person drew."""

    label: Label
    box: tuple[float, float, float, float] | None = None
    polygon: Annotated[list[tuple[float, float]], Field(min_length=3, max_length=5000)] | None = None
    counts: Annotated[str, Field(pattern=r"^(?:[P-o]{0,7}[0-O])+$")] | None = None

    def draw(self, canvas: Canvas) -> None:
        if self.counts:
            canvas.add_mask(self.label, decode_rle(self.counts, canvas.width, canvas.height))
        elif self.polygon:
            canvas.add_polygons(self.label, [self.polygon])
        else:
            canvas.add_box(self.label, self.box or ())


DRAWINGS: TypeAdapter[list[Drawn]] = TypeAdapter(Annotated[list[Drawn], Field(max_length=300)])
LABEL: TypeAdapter[str] = TypeAdapter(Label)


def routes(desk: Desk, workspace: Workspace, generated: Dataset | None) -> APIRouter:
    router, shelf = APIRouter(prefix="/review", include_in_schema=False), desk.shelf

    def gallery() -> Dataset:
        if generated is None:
            raise HTTPException(404, "Start serve with --synthetic to review generated defects.")
        return generated

    @router.post("/look")
    async def look(request: Request) -> Response:
        def work(form: Form) -> object:
            loaded, upload = shelf.current, form.only_file
            pixels = upload.pixels()
            if loaded.post is None:
                return classified(loaded, upload.name, pixels).as_json() | shown(pixels, used_bits(pixels))
            post = post_of(loaded, desk)
            station = post.station or Station()
            frame = inspected(replace(post, station=station), upload.name, pixels)
            drawing = {
                "outlines": [path_round(defect) for defect in frame.defects],
                "ignored": [region.model_dump() for region in station.ignore],
            }
            return frame.as_json() | drawing | shown(pixels, post.inspector.manifest.view.bits)

        return await desk.answer(request, work)

    @router.post("/corrections")
    async def correct(request: Request) -> Response:
        def work(form: Form) -> object:
            try:
                drawings = DRAWINGS.validate_json(form.fields.get("defects", ""))
                sample = corrected(form.only_file, drawings, described(shelf).classes)
            except ValueError as error:
                cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
                raise HTTPException(422, f"the defects cannot be used: {cause}") from None
            frames = counted(workspace.add(workspace.corrections, sample), "frame")
            return {"message": f"Saved. {workspace.corrections} holds {frames}."}

        return await desk.answer(request, work, desk.clerk)

    @router.get("/generated")
    async def browse(request: Request, label: str = "", page: int = 0) -> Response:
        def work(_: Form) -> object:
            chosen = [
                (number, sample, defect)
                for number, sample in enumerate(gallery())
                for defect in sample.own_defects
                if label in ("", defect.label)
            ]
            rejected, start = workspace.rejected(), max(page, 0) * PAGE
            cards = [card(*numbered, rejected) for numbered in chosen[start : start + PAGE]]
            return {"classes": gallery().classes, "pages": math.ceil(len(chosen) / PAGE), "cards": cards}

        return await desk.answer(request, work, desk.clerk)

    @router.post("/generated/{number}")
    async def decide(request: Request, number: int, keep: bool) -> Response:
        def work(_: Form) -> object:
            if not 0 <= number < len(gallery()):
                raise HTTPException(404, "there is no such image")
            workspace.decide(gallery().samples[number], keep)
            return {"kept": keep}

        return await desk.answer(request, work, desk.clerk)

    @router.post("/kept")
    async def save_kept(request: Request) -> Response:
        def work(_: Form) -> object:
            folder, kept = workspace.save_kept(gallery())
            return {"message": f"Saved {kept} of {len(gallery())} images. Give train --synthetic {folder}"}

        return await desk.answer(request, work, desk.clerk)

    @router.post("/teach")
    async def teach(request: Request) -> Response:
        return await desk.answer(request, lambda form: {"message": taught(form, desk, workspace)}, desk.clerk)

    return router


def shown(pixels: Pixels, bits: int) -> dict[str, Any]:
    """Browsers show neither TIFF nor 12 bits in 16."""
    jpeg = base64.b64encode(as_jpeg(shrunk(as_shown(pixels, bits), LONGEST_SIDE))).decode()
    return {"picture": f"data:image/jpeg;base64,{jpeg}", "width": pixels.shape[1], "height": pixels.shape[0]}


def path_round(defect: Defect) -> str:
    return "".join("M" + " ".join(f"{x:g},{y:g}" for x, y in ring) + "z" for ring in outlines(defect))


def card(number: int, sample: Sample, defect: Defect, rejected: set[str]) -> dict[str, Any]:
    pixels = sample.pixels()
    picture = close_up(pixels, used_bits(pixels), defect.box, [defect], (), defect.label, sample.name)
    return asdict(picture) | {"number": number, "kept": sample.digest not in rejected}


def spelled_as(classes: list[str], label: str) -> str:
    """So that typing `Pit` starts no class beside `pit`."""
    return label if label in classes else next((c for c in classes if folded(c) == folded(label)), label)


def corrected(upload: Upload, drawings: Iterable[Drawn], classes: list[str]) -> Sample:
    pixels = upload.pixels()
    with upload.as_file() as path:
        canvas = Canvas(path)
    if canvas.note:
        raise ValueError("the image is a generated one, and must not pass for real")
    for drawn in drawings:
        drawn.label = spelled_as(classes, drawn.label)
        drawn.draw(canvas)
    if canvas.problems:
        raise ValueError(canvas.problems[0])
    return Sample("", pixels, *canvas.size, canvas.defects())


def taught(form: Form, desk: Desk, workspace: Workspace) -> str:
    loaded = desk.shelf.current
    try:
        label = LABEL.validate_python(form.fields.get("label"))
    except ValidationError:
        raise HTTPException(422, "give the class a name, of up to 100 characters") from None
    if folded(label) == UNKNOWN or not form.files:
        raise HTTPException(422, f"give a few crops, and a name other than '{UNKNOWN}'")
    stored = load_dataset(workspace.examples).classes if any(workspace.examples.glob("*/*.png")) else ()
    known = [*(loaded.classifier.classes if loaded.classifier else ()), *stored]
    label = spelled_as(known, label)
    crops = [(upload.name, upload.pixels()) for upload in form.files]
    for name, pixels in crops:
        try:
            check_pixels(pixels, loaded.classifier.legend.bits if loaded.classifier else 16)
        except FlawsmithError as error:
            raise HTTPException(422, f"{name}: {error.cause}") from None
    for _, pixels in crops:
        height, width = pixels.shape[:2]
        workspace.add(
            workspace.examples, Sample("", pixels, width, height, (Defect(label, (0, 0, width, height)),))
        )

    saved = f"Saved {counted(len(crops), 'crop')} of {label} in {workspace.examples}."
    base = loaded.classifier_path
    if not can_train() or (base and base.is_file()):
        return f"{saved} Teaching needs the full install and a classifier's folder: give teach this folder."
    if len({*known, label}) < 2:
        return f"{saved} A classifier needs two classes: add crops of another."
    folder, problems = workspace.teach(base)
    desk.shelf.swap(lambda current: current.with_classifier(folder))
    return " ".join(
        [f"Taught {label}, and now using {folder}. Give that to serve when you next start it.", *problems]
    )
