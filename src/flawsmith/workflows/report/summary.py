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

Outcome = Literal["gain", "no gain", "worse", "too little evidence"]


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
    outcome: Outcome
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


def conclude(difference: Scorecard, test: Dataset) -> Verdict:
    """mAP@50 always decides, so that no lucky figure can be picked afterwards."""
    change, parts = difference.overall.map50, len({sample.group_key for sample in test if sample.defects})
    if change is None or parts < FEWEST_GROUPS:
        explanation = (
            f"Defective parts in the test set: {parts}. A comparison needs at least {FEWEST_GROUPS}."
        )
        return Verdict(outcome="too little evidence", explanation=explanation)

    outcome: Outcome
    if change.low > 0:
        outcome, remark = "gain", ""
    elif change.high < 0:
        outcome, remark = "worse", " The model in control/ did better."
    elif change.high < WORTHWHILE:
        outcome, remark = "no gain", " Any gain is too small to matter."
    else:
        outcome, remark = "too little evidence", " There may be a gain or none; more test parts would tell."
    value, low, high = (
        MEASURES["map50"].show(end, signed=True) for end in (change.value, change.low, change.high)
    )
    explanation = f"Synthetic data changed mAP@50 by {value} (95% interval {low} to {high}).{remark}"
    for trend in ("better", "worse"):
        figures = ((measure, getattr(difference.overall, key)) for key, measure in MEASURES.items())
        if titles := [measure.title for measure, found in figures if found and measure.trend(found) == trend]:
            explanation += f" Clearly {trend}: {', '.join(titles)}."
    return Verdict(outcome=outcome, explanation=explanation)
