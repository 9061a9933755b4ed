"""All that looks at a frame: the inspector, and any classifier and station."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from flawsmith.classifier.answers import UNKNOWN, Namer
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import window_of
from flawsmith.core.images import Pixels, read_image
from flawsmith.data.shots import crop_around
from flawsmith.inspector.answers import Inspection
from flawsmith.inspector.model import Inspector
from flawsmith.line.crew import Crew
from flawsmith.line.judging import Judge
from flawsmith.line.station import Station


@dataclass(frozen=True)
class Post:
    inspector: Inspector
    classifier: Namer | None = None
    station: Station | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        if self.station:
            self.station.check(self.classes)

    @property
    def classes(self) -> list[str]:
        return list(
            dict.fromkeys(self.inspector.classes + (self.classifier.classes if self.classifier else []))
        )

    @property
    def judge(self) -> Judge:
        return Judge(self.station or Station(), self.inspector.manifest.calibration, self.min_score)

    def with_crew(self, crew: Crew) -> Self:
        return replace(self, inspector=crew.hire(self.inspector))

    def look(self, image: Path | Pixels) -> Inspection:
        """With a station, the answer is still to be put before its `judge`."""
        least = self.judge.least if self.station else self.min_score
        ignored = self.station.ignored if self.station and self.station.ignore else None
        inspection = self.inspector.inspect(image, least, ignored)
        if not (self.classifier and inspection.defects):
            return inspection
        try:
            pixels = read_image(image) if isinstance(image, Path) else image
        except FlawsmithError as error:
            return Inspection(inspection.image, "cannot_inspect", 1.0, reason=error.cause)
        crops = (
            pixels[window_of(crop_around(defect.box, *inspection.size))] for defect in inspection.defects
        )
        defects = [
            defect if answer.label in (None, UNKNOWN) else replace(defect, label=str(answer.label))
            for defect, answer in zip(inspection.defects, self.classifier.classify(crops), strict=True)
        ]
        return replace(inspection, defects=defects)
