"""What `comparison.json` holds."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from flawsmith.inspector.settings import Training
from flawsmith.metrics.bootstrap import Estimate, estimate
from flawsmith.workflows.report.measures import FRAME_ACCURACY, MEASURES
from flawsmith.workflows.report.summary import Side, deciding_figure
from flawsmith.workflows.synthesis import Generation
from flawsmith.workflows.trials import CONTROL, Contest, Trial

PASTE = "paste"


class Cost(BaseModel):
    fit_seconds: float
    seconds_per_image: float


class Row(BaseModel):
    method: str
    failure: str | None
    figures: dict[str, Estimate]
    gain_over_real: dict[str, Estimate]
    gain_over_paste: dict[str, Estimate]
    quality: dict[str, float]
    """Of the defects' crops; means over the classes."""
    cost: Cost | None
    processor_cost: Cost | None
    """In the time of one core, which other work on the machine does not stretch."""
    generation: Generation | None
    synthetic: str | None
    model: str | None
    """Folders, from the comparison's own."""


class Comparison(BaseModel):
    format_version: int = 1
    ranked_by: str
    methods: list[Row]
    """The best first."""
    split: str
    train: Side
    test: Side
    training: Training
    extractor: str
    frame_network: str
    seed: int
    problems: list[str]

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header and rows, for people."""
        measures = {**MEASURES, "frame_accuracy": FRAME_ACCURACY}
        first = measures[self.ranked_by]
        others = [
            name for name in ("iou", "auroc", "frame_accuracy")
            if name != self.ranked_by and any(name in row.figures for row in self.methods)
        ]  # fmt: skip

        def gain(change: Estimate | None) -> str:
            marks = {"better": " ✓", "worse": " ✗", "unclear": ""}
            return first.show(change.value, signed=True) + marks[first.trend(change)] if change else ""

        def cells(row: Row) -> list[str]:
            value, *more = (
                measures[name].show(row.figures[name].value) if name in row.figures else ""
                for name in (self.ranked_by, *others)
            )
            gains = (gain(over.get(self.ranked_by)) for over in (row.gain_over_real, row.gain_over_paste))
            quality = (
                format(row.quality[name], style) if name in row.quality else ""
                for name, style in (("fid", ".0f"), ("kid", ".3f"), ("copying_rate", ".0%"))
            )
            cost = (
                [f"{row.cost.fit_seconds:.0f}", f"{row.cost.seconds_per_image:.3f}"] if row.cost else ["", ""]
            )
            return [row.method, "failed" if row.failure else value, *gains, *more, *quality, *cost]

        header = [
            "Method",
            first.title,
            "Over real",
            "Over paste",
            *(measures[name].title for name in others),
        ]
        return [*header, "FID", "KID", "Copies", "Fit, s", "s an image"], [cells(row) for row in self.methods]


def ranked(contest: Contest, trials: Mapping[str, Trial]) -> Comparison:
    train, test = Side.of(contest.sides.train.samples), Side.of(contest.sides.test.samples)
    figure = deciding_figure([*train.defects, *contest.unseen], contest.sides.test)
    rows = [row_of(name, trials) for name in trials]
    return Comparison(
        ranked_by=figure,
        methods=sorted(rows, key=lambda row: -row.figures[figure].value if figure in row.figures else 1),
        split=contest.sides.method, train=train, test=test, training=contest.training,
        extractor=contest.extractor, frame_network=contest.frame_network, seed=contest.seed,
        problems=list(contest.sides.problems),
    )  # fmt: skip


def row_of(name: str, trials: Mapping[str, Trial]) -> Row:
    trial = trials[name]

    def estimates(less: str | None) -> dict[str, Estimate]:
        if less and (name in (less, CONTROL) or less not in trials or trials[less].failure):
            return {}
        found = {
            figure: estimate(np.subtract(rows, trials[less].figures[figure] if less else 0))
            for figure, rows in trial.figures.items()
        }
        return {figure: value for figure, value in found.items() if value}

    def cost(clock: str) -> Cost | None:
        if not (trial.generating and trial.generating.generation):
            return None
        each = getattr(trial.generating, clock) / sum(trial.generating.generation.images.values())
        return Cost(fit_seconds=sum(getattr(fit, clock) for fit in trial.fits), seconds_per_image=each)

    return Row(
        method=name, failure=trial.failure, figures=estimates(None), gain_over_real=estimates(CONTROL),
        gain_over_paste=estimates(PASTE), quality=trial.quality, cost=cost("seconds"),
        processor_cost=cost("processor_seconds"), model=trial.model,
        generation=trial.generating.generation if trial.generating else None,
        synthetic=trial.generating.folder if trial.generating else None,
    )  # fmt: skip
