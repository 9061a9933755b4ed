"""What is said of an image, by a classifier or by its exported file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from pydantic import BaseModel

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels, read_image
from flawsmith.core.intensity import used_bits

UNKNOWN = "unknown"
REASONS = 3

Image = Path | str | Pixels


@dataclass(frozen=True)
class Neighbour:
    image: str
    label: str
    similarity: float


@dataclass(frozen=True)
class Classification:
    image: str
    label: str | None
    """A class or `unknown`; None if the image cannot be classified."""
    score: float
    """The chance that the likeliest class is right, if the image is of a known class."""
    scores: dict[str, float] = field(default_factory=dict)
    nearest: list[Neighbour] = field(default_factory=list)
    """The taught images that it is most like."""
    reason: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "reason" or value}


class Namer(Protocol):
    """A classifier, or its exported file."""

    @property
    def legend(self) -> Legend: ...

    @property
    def classes(self) -> list[str]: ...

    def classify(
        self, images: Iterable[Image], together: bool = False, unknown: bool = True
    ) -> Iterator[Classification]: ...


Answer = tuple[str, float, dict[str, float], list[Neighbour]]
"""The fields of a `Classification`, from `label` to `nearest`."""


class Legend(BaseModel, frozen=True):
    """What turns a classifier's figures into words."""

    classes: list[str]
    support: list[tuple[str, str]]
    """The name and the class of each taught image."""
    least_familiarity: float
    bits: int

    def answer(self, odds: Floats, familiarity: float, similarity: Floats, unknown: bool) -> Answer:
        likest: list[int] = np.argsort(-similarity)[:REASONS].tolist()
        nearest = [Neighbour(*self.support[n], float(similarity[n])) for n in likest]
        label = UNKNOWN if unknown and familiarity < self.least_familiarity else self.classes[odds.argmax()]
        return label, float(odds.max()), dict(zip(self.classes, odds.tolist(), strict=True)), nearest


def opened(image: Image, prepare: Callable[[Pixels], Floats]) -> tuple[str, Floats | str]:
    """The image's name, and its prepared pixels or why it has none."""
    name = str(image) if isinstance(image, Path | str) else ""
    try:
        return name, prepare(read_image(Path(image).expanduser()) if isinstance(image, Path | str) else image)
    except FlawsmithError as error:
        return name, error.cause


def check_pixels(pixels: Pixels, bits: int) -> None:
    if pixels.dtype not in (np.uint8, np.uint16) or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        raise FlawsmithError("its pixels are not 8-bit or 16-bit, grey or RGB")
    if not pixels.size or pixels.min() == pixels.max():
        raise FlawsmithError("it is blank")
    if pixels.dtype == np.uint16 and max(used_bits(pixels), 9) > bits:
        raise FlawsmithError(f"it is deeper than the {bits}-bit images that the classifier was taught")
