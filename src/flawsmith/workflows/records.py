"""Inspections on disk: two tables, and a picture of each frame that has findings."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import astuple, fields
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import Pixels, read_image, write_file
from flawsmith.core.intensity import as_colour, white_level
from flawsmith.inspector.answers import Finding, Inspection, Size
from flawsmith.workflows.report.pictures import outlines

REJECTED, ACCEPTED = (255, 70, 50), (255, 200, 0)
FRAMES = ["image", "verdict", "score", "defects", "part", "part_verdict", "reason", "drift", "overlay"]
DEFECTS = ["image", "part", "number", "class", "score", "rejected", *(field.name for field in fields(Size))]


def recorded(inspections: Iterable[Inspection], folder: Path, bits: int) -> Iterator[Inspection]:
    """Passes them on as they are written. A defect in several frames is listed with its first."""
    with new_table(folder / "frames.csv") as frames_file, new_table(folder / "defects.csv") as defects_file:
        frames, defects = csv.writer(frames_file), csv.writer(defects_file)
        frames.writerow(FRAMES)
        defects.writerow(DEFECTS)
        listed: set[tuple[str, int]] = set()
        for place, frame in enumerate(inspections, 1):
            part, verdict = astuple(frame.part) if frame.part else ("", "")
            findings = [found for found in frame.defects if isinstance(found, Finding)]
            for found in findings:
                if (part, found.number) not in listed:
                    listed.add((part, found.number))
                    row = frame.image, part, found.number, found.label, found.score, found.rejected
                    defects.writerow(map(cell, (*row, *astuple(found.size))))
            picture = write_overlay(frame.image, findings, bits, folder, place) if findings else ""
            said = frame.image, frame.verdict, frame.score, len(findings), part, verdict
            frames.writerow(map(cell, (*said, frame.reason, frame.drift, picture)))
            yield frame


def new_table(path: Path) -> TextIO:
    """Excel knows UTF-8 only by its mark."""
    return path.open("w", encoding="utf-8-sig", newline="", errors="replace")


def cell(value: object) -> object:
    """A spreadsheet would take some texts for formulas."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    if isinstance(value, float):  # under a microscope, an area is a few millionths of a mm²
        return (
            round(value, 4)
            if value >= 1
            else np.format_float_positional(value, 4, fractional=False, trim="0")
        )
    return value


def write_overlay(image: str, findings: list[Finding], bits: int, folder: Path, place: int) -> str:
    try:
        pixels = read_image(Path(image))
    except FlawsmithError:  # the camera's folder has moved on
        return ""
    name = f"overlays/{place:06d}-{re.sub(r'[^-_.a-zA-Z0-9]+', '_', Path(image).stem)[:80]}.jpg"
    write_file(folder / name, as_jpeg(overlay(pixels, findings, bits)))
    return name


def overlay(pixels: Pixels, findings: list[Finding], bits: int) -> Pixels:
    picture, (height, width) = as_shown(pixels, bits), pixels.shape[:2]
    weight = max(min(height, width) // 700, 1)
    font = cv2.FONT_HERSHEY_SIMPLEX, 0.4 * weight
    for found in findings:
        colour = REJECTED if found.rejected else ACCEPTED
        cv2.polylines(picture, [ring.astype(np.int32) for ring in outlines(found)], True, colour, weight)
        text = f"{found.number} {found.label} {found.size}".replace("×", " x ")
        (across, up), down = cv2.getTextSize(text, *font, weight)
        x = int(max(min(found.box[0], width - across), 0))
        y = int(
            found.box[1] - down - 3
            if found.box[1] > up + down + 3
            else min(found.box[3] + up + 3, height - down)
        )
        picture[max(y - up, 0) : y + down, x : x + across] //= 3
        cv2.putText(picture, text, (x, y), *font, (255, 255, 255), weight, cv2.LINE_AA)
    return picture


def as_shown(pixels: Pixels, bits: int) -> Pixels:
    """A copy, in 8-bit colour."""
    return as_colour(cv2.convertScaleAbs(pixels, alpha=255 / white_level(pixels.dtype, bits)))


def as_jpeg(picture: Pixels) -> bytes:
    """A JPEG's sides end at 65,500 pixels, which a line-scan frame may pass."""
    _, jpeg = cv2.imencode(".jpg", shrunk(picture, 65_000)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])
    return jpeg.tobytes()


def shrunk(picture: Pixels, longest: int) -> Pixels:
    zoom = min(longest / max(picture.shape[:2]), 1)
    size = [max(round(length * zoom), 1) for length in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
