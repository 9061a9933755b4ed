"""What is said of a frame."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from flawsmith.core.dataset import Defect
from flawsmith.data import encode_rle

Verdict = Literal["ok", "defect", "cannot_inspect"]


@dataclass(frozen=True)
class Size:
    unit: Literal["mm", "px"]
    length: float
    width: float
    """The narrowest gap that the defect would pass through; its length is taken square to that."""
    area: float
    x: float
    y: float
    """Its centre, from the top left corner of its frame, or of its strip."""

    def __str__(self) -> str:
        length, width = (f"{side:.1f}" if side >= 1 else f"{side:.2g}" for side in (self.length, self.width))
        return f"{length}×{width} {self.unit}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding(Defect):
    """A defect as a station sees it. Its pieces in consecutive frames share all but box and mask."""

    number: int
    size: Size
    rejected: bool


@dataclass(frozen=True)
class Part:
    name: str
    verdict: Verdict


@dataclass(frozen=True)
class Inspection:
    image: str
    verdict: Verdict
    score: float
    """That of the strongest finding; 1 if it cannot be inspected, so that no threshold passes it."""
    defects: list[Defect] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    """Width and height."""
    reason: str | None = None
    """Why the frame cannot be inspected."""
    drift: str | None = None
    """How its lighting differs from that of every training image."""
    part: Part | None = None

    def as_json(self) -> dict[str, Any]:
        defects = [self._defect_json(defect) for defect in self.defects]
        answer = {"image": self.image, "verdict": self.verdict, "score": self.score, "defects": defects}
        extras = {"reason": self.reason, "drift": self.drift, "part": self.part and asdict(self.part)}
        return answer | {key: value for key, value in extras.items() if value}

    def _defect_json(self, defect: Defect) -> dict[str, Any]:
        found = {
            "label": defect.label,
            "score": defect.score,
            "box": list(defect.box),
            "mask": None if defect.mask is None else encode_rle(defect, *self.size),
        }
        if isinstance(defect, Finding):
            found |= {"number": defect.number, "size": asdict(defect.size), "rejected": defect.rejected}
        return found
