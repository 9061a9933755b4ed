"""What `report.json` holds, and the verdict on the synthetic data."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal, Self

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.inspector.settings import Training
from flawsmith.metrics.scorecard import Figures, Scorecard
from flawsmith.workflows.report.measures import MEASURES
from flawsmith.workflows.synthesis import Generation

FORMAT_VERSION = 1
FEWEST_GROUPS = 5
"""With fewer defective parts than this, a bootstrap interval means little."""
WORTHWHILE = 0.02

Outcome = Literal["gain", "mixed", "no gain", "worse", "too little evidence"]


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


class Choice(BaseModel):
    method: str
    trials: dict[str, list[float]]
    """Each mixture's mAP@50 on the validation folds that the budget allowed."""

    @property
    def sentence(self) -> str:
        tried = (f"{name} {' '.join(f'{v:.3f}' for v in values)}" for name, values in self.trials.items())
        basis = f"from the mAP@50 on folds of the training images: {'; '.join(tried)}"
        return f"Chose {self.method}, {basis if self.trials else 'with no trial'}."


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
    choice: Choice | None = None
    """With `--method auto`."""
    thresholds: dict[str, float]
    training: Training
    seed: int
    seconds: float
    problems: list[str]


def deciding_figure(learned: Collection[str], test: Dataset) -> str:
    """Settled by the classes alone, so that no lucky figure can be picked afterwards.

    An inspector that knows none of the test's classes by name can only tell defective frames from good.
    """
    return "map50" if any(d.label in learned for sample in test for d in sample.defects) else "auroc"


def conclude(difference: Scorecard, test: Dataset, learned: Collection[str]) -> Verdict:
    figure, parts = deciding_figure(learned, test), len({s.group_key for s in test if s.defects})
    change, deciding = getattr(difference.overall, figure), MEASURES[figure]
    if change is None or parts < FEWEST_GROUPS:
        explanation = (
            f"Defective parts in the test set: {parts}. A comparison needs at least {FEWEST_GROUPS}"
            + ("." if figure == "map50" else ", and good images too.")
        )
        return Verdict(outcome="too little evidence", explanation=explanation)

    outcome: Outcome
    clear = clear_changes(difference.overall)
    if len(clear) == 2 and deciding.trend(change) != "unclear":
        outcome, remark = "mixed", " The model in control/ did better in some ways and worse in others."
    elif change.low > 0:
        outcome, remark = "gain", ""
    elif change.high < 0:
        outcome, remark = "worse", " The model in control/ did better."
    elif change.high < WORTHWHILE:
        outcome, remark = "no gain", " Any gain is too small to matter."
    else:
        outcome, remark = "too little evidence", " There may be a gain or none; more test parts would tell."
    value, low, high = (deciding.show(end, signed=True) for end in (change.value, change.low, change.high))
    explanation = (
        f"Synthetic data changed {deciding.title} by {value} (95% interval {low} to {high}).{remark}"
    )
    explanation += "".join(f" Clearly {trend}: {', '.join(titles)}." for trend, titles in clear.items())
    return Verdict(outcome=outcome, explanation=explanation)


def clear_changes(changes: Figures) -> dict[str, list[str]]:
    """The titles of the figures that are clearly "better", and of those that are clearly "worse"."""
    trends = {m.title: m.trend(change) for key, m in MEASURES.items() if (change := getattr(changes, key))}
    return {
        wanted: titles
        for wanted in ("better", "worse")
        if (titles := [title for title, trend in trends.items() if trend == wanted])
    }
