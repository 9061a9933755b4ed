"""What a class looks like, in numbers that a person can type."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from PIL import ImageColor
from pydantic import AfterValidator, BeforeValidator, Field

from flawsmith.core.settings import Settings
from flawsmith.generators.request import MOST_PER_IMAGE, Range

Kind = Literal[
    "scratch", "crack", "pit", "inclusion", "scale", "stain", "dent", "roll mark", "chip", "band", "void"
]
Lamp = Literal["bright field", "dark field", "dome"]
Zone = Literal[
    "anywhere", "interior", "edge", "corner", "left", "top", "right", "bottom",
    "top left", "top right", "bottom left", "bottom right",
]  # fmt: skip

LINES = ("scratch", "crack")
"""Their width is that of the stroke, and not of the box."""
LONGEST = 2048
COLOURS = {"rust": "#b7410e", "rusty": "#b7410e", "brown": "#8b5a2b"}
NUMBER = r"([+-]?(?:\d+[.,]?\d*|[.,]\d+))\s*(?:px|pixels?|°|degrees)?"


def spelled(value: object) -> object:
    return " ".join(re.split(r"[\s_-]+", value.strip().lower())) if isinstance(value, str) else value


def as_range(value: object) -> object:
    if isinstance(value, int | float):
        return value, value
    if not isinstance(value, str):
        return value
    if re.search(r"[1-9]\d*,\d{3}\b", value):
        raise ValueError("a comma before three digits may be a decimal point or not: leave it out")
    if not (found := re.fullmatch(rf"{NUMBER}(?:\s*(?:to|[-–:])\s*{NUMBER})?", value.strip().lower())):
        raise ValueError("write one number, or a range such as 20 to 60")
    return tuple(float(end.replace(",", ".")) for end in (found[1], found[2] or found[1]))


def between(least: float, most: float) -> Any:
    def check(span: Range) -> Range:
        if not least <= span[0] <= span[1] <= most:
            raise ValueError(f"give the low end first, and keep both from {least:g} to {most:g}")
        return span

    return AfterValidator(check)


def known_colour(name: str) -> str:
    ImageColor.getrgb(COLOURS.get(name := name.strip().lower(), name))
    return name


Words, Span = BeforeValidator(spelled), BeforeValidator(as_range)


class Style(Settings, frozen=True):
    """Whatever is None follows the shape. Lengths are in pixels."""

    shape: Annotated[Kind, Words] = "stain"
    length: Annotated[Range, Span, between(2, LONGEST)] | None = None
    width: Annotated[Range, Span, between(0.5, LONGEST)] | None = None
    area: Annotated[Range, Span, between(4, LONGEST**2 // 4)] | None = None
    """If given, length and width set only the proportions."""
    angle: Annotated[Range, Span, between(-360, 360)] = (0, 180)
    tone: Annotated[Literal["dark", "bright", "either"], Words] | None = None
    contrast: Annotated[Range, Span, between(0, 3)] | None = None
    """The root mean square of the change in log brightness: 0.1 is about 10%."""
    colour: Annotated[str, AfterValidator(known_colour)] | None = None
    edge: Annotated[Range, Span, between(0, 100)] | None = None
    """The blur of its outline."""
    raggedness: Annotated[Range, Span, between(0, 1)] | None = None
    squareness: Annotated[Range, Span, between(0, 1)] = (0, 0)
    """From an ellipse to a band that fills its box."""
    texture: Annotated[Range, Span, between(0, 1)] | None = None
    """The strength of its own grain, in log brightness."""
    position: Annotated[Zone, Words] = "anywhere"
    gap: Annotated[Range, Span, between(0, LONGEST)] = (0, 0)
    """From the edges that `position` names."""
    count: Annotated[tuple[int, int], Span, between(1, MOST_PER_IMAGE)] | None = None
    pitch: Annotated[Range, Span, between(8, 100_000)] | None = None
    """The mark is repeated at this distance, across its long axis."""
    depth: Annotated[Range, Span, between(-10, 10)] | None = None
    """For `render`, as a share of the width. Below zero it stands out."""
    light: Annotated[Lamp, Words] | None = None
    attenuation: float | None = Field(default=None, gt=0, le=10)
    """For `xray`: the material's, for each pixel of path. It takes the place of `contrast`."""
    file: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    """A binary map for `stencil`, or a mesh for `render` and `xray`."""

    def filled(self) -> Self:
        usual = {"pitch": PITCH if self.shape == "roll mark" else None, **USUAL[self.shape]._asdict()}
        missing = {name: value for name, value in usual.items() if getattr(self, name) is None}
        if self.width and not self.length:  # what is stated holds, and the usual gives way
            missing["length"] = tuple(map(max, missing["length"], self.width, strict=True))
        if self.length and not self.width:
            missing["width"] = min(missing["width"][0], self.length[0]), missing["width"][1]
        return self.model_copy(update=missing)


class Usual(NamedTuple):
    length: Range
    width: Range
    tone: str
    contrast: Range
    edge: Range
    raggedness: Range
    texture: Range
    depth: Range


PITCH = (50.0, 110.0)
USUAL = {kind: Usual(*values) for kind, values in {
    "scratch": ((25, 160), (1, 4), "either", (0.15, 0.6), (0.4, 0.9), (0, 0.3), (0, 0.05), (0.2, 0.6)),
    "crack": ((20, 140), (1, 4), "dark", (0.2, 0.8), (0.4, 1), (0.2, 0.7), (0, 0.05), (0.5, 1.2)),
    "pit": ((5, 20), (4, 13), "dark", (0.25, 0.9), (0.5, 1.2), (0.1, 0.4), (0, 0.06), (0.3, 0.7)),
    "inclusion": ((20, 90), (5, 16), "dark", (0.15, 0.5), (0.6, 1.6), (0.2, 0.5), (0, 0.04), (-0.1, 0.1)),
    "scale": ((25, 110), (15, 60), "dark", (0.15, 0.6), (0.5, 1.2), (0.4, 0.9), (0.03, 0.12), (-0.06, 0)),
    "stain": ((30, 150), (20, 80), "either", (0.1, 0.35), (2, 6), (0.2, 0.5), (0, 0.01), (0, 0)),
    "dent": ((16, 60), (14, 40), "either", (0.12, 0.35), (1, 2), (0, 0.2), (0, 0), (0.12, 0.3)),
    "roll mark": ((10, 36), (5, 12), "either", (0.15, 0.45), (0.6, 1.2), (0.2, 0.5), (0, 0.04), (0.15, 0.4)),
    "chip": ((14, 170), (10, 90), "dark", (0.15, 0.8), (0.4, 1), (0.2, 0.9), (0, 0.04), (0.05, 0.3)),
    "band": ((300, 900), (20, 120), "either", (0.04, 0.3), (0.2, 1), (0, 0.3), (0, 0.01), (-0.02, 0.02)),
    "void": ((8, 40), (7, 22), "bright", (0.1, 0.35), (0.5, 1), (0, 0.5), (0, 0), (0.3, 0.6)),
}.items()}  # fmt: skip
