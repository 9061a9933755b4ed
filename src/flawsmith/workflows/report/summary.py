"""What `report.json` holds, and the verdict on the synthetic data."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.inspector.settings import Training
from flawsmith.metrics.scorecard import Scorecard
from flawsmith.workflows.generation import Generation
from flawsmith.workflows.report.measures import MEASURES

FORMAT_VERSION = 1
FEWEST_GROUPS = 5
"""With fewer defective parts than this, a bootstrap interval means little."""
WORTHWHILE = 0.02


class Side(BaseModel):
    images: list[str]
    good: int
    groups: int
    defects: dict[str, int]

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        return cls(
            images=[sample.name for sample in samples],
            good=sum(sample.good for sample in samples),
            groups=len({sample.group_key for sample in samples}),
            defects=Counter(defect.label for sample in samples for defect in sample.defects),
        )


class Verdict(BaseModel):
    outcome: Literal["gain", "no gain", "worse", "too little evidence"]
    measure: Literal["iou", "map50"]
    explanation: str


class Report(BaseModel):
    format_version: int = FORMAT_VERSION
    verdict: Verdict
    with_synthetic: Scorecard
    control: Scorecard
    difference: Scorecard
    split: str
    train: Side
    calibration: Side
    test: Side
    generation: Generation
    thresholds: dict[str, float]
    training: Training
    seed: int
    seconds: float
    problems: list[str]


def conclude(difference: Scorecard, test: Dataset, by_masks: bool) -> Verdict:
    """One measure decides, and the labels choose it, so that no lucky figure can be picked afterwards."""
    measure: Literal["iou", "map50"] = "iou" if by_masks else "map50"
    change = getattr(difference.overall, measure)
    parts = len({sample.group_key for sample in test if sample.defects})
    if change is None or parts < FEWEST_GROUPS:
        explanation = (
            f"Defective parts in the test set: {parts}. A comparison needs at least {FEWEST_GROUPS}."
        )
        return Verdict(outcome="too little evidence", measure=measure, explanation=explanation)
    stated = (
        f"Synthetic data changed {MEASURES[measure].title} by {change.value:+.3f} "
        f"(95% interval {change.low:+.3f} to {change.high:+.3f})."
    )
    if change.low > 0:
        return Verdict(outcome="gain", measure=measure, explanation=stated)
    if change.high < 0:
        return Verdict(
            outcome="worse", measure=measure, explanation=f"{stated} The model in control/ did better."
        )
    if change.high < WORTHWHILE:
        return Verdict(
            outcome="no gain", measure=measure, explanation=f"{stated} Any gain is too small to matter."
        )
    explanation = f"{stated} That leaves room for a gain and for none; more test parts would tell."
    return Verdict(outcome="too little evidence", measure=measure, explanation=explanation)
