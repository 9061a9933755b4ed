"""Results as a person reads them in a terminal."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from pydantic import BaseModel

    from flawsmith.classifier.answers import Classification
    from flawsmith.metrics.bootstrap import Estimate
    from flawsmith.metrics.scorecard import Scorecard
    from flawsmith.workflows.distillation import Distillation
    from flawsmith.workflows.examination import ClassifierEvaluation
    from flawsmith.workflows.fitting import Fitted
    from flawsmith.workflows.gathering import Gathered
    from flawsmith.workflows.report.measures import Measure
    from flawsmith.workflows.report.ranking import Comparison
    from flawsmith.workflows.report.summary import Report
    from flawsmith.workflows.scoring import Figures, Score
    from flawsmith.workflows.steps import Evaluation
    from flawsmith.workflows.synthesis import Generation
    from flawsmith.workflows.teaching import Teaching


console = Console(markup=False, highlight=False, emoji=False)


def show[Result: BaseModel](result: Result, as_json: bool, for_people: Callable[[Result], None]) -> None:
    if as_json:
        print(json.dumps(result.model_dump(mode="json")))
    else:
        for_people(result)


def say(text: str, style: str | None = None) -> None:
    console.print(text, style=style, soft_wrap=True)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    # A figure that is cut in two would be misread, so the table is as wide as its longest words need.
    words = (
        [len(word) for cell in column for word in cell.split()] for column in zip(header, *rows, strict=True)
    )
    for column, lengths in zip(table.columns, words, strict=True):
        column.min_width = max(lengths, default=0)
    console.print(table, crop=False)


def print_generation(generation: Generation, labels: Path) -> None:
    print_table(["Class", "Images"], [[label, str(count)] for label, count in generation.images.items()])
    rejected = ", ".join(f"{count} {reason}" for reason, count in generation.rejected.items()) or "none"
    say(f"{generation.defects} defects made. Tries thrown away: {rejected}.\nLabels: {labels}")


def print_gathered(gathered: Gathered, out: Path) -> None:
    print_table(["Model", "MB"], [[name, f"{size / 1e6:,.0f}"] for name, size in gathered.models.items()])
    say(f"Copy {out} to the other PC. There, set HF_HUB_CACHE to the copy, and HF_HUB_OFFLINE to 1.")


def print_fitted(fitted: Fitted, noun: str, out: Path | None) -> None:
    from flawsmith.core.progress import duration

    learned = f"{', '.join(fitted.classes) or 'the surface'} from {fitted.images} images"
    if out is None:
        say(f"Learning {learned} would take about {duration(fitted.seconds)}. Nothing was saved.")
    else:
        say(f"Learned {learned} in {duration(fitted.seconds)}.\n{noun}: {out}")
    if fitted.preview:
        say(f"Preview: {fitted.preview}")


QUALITY = {
    "fid": ("FID", 1), "kid": ("KID", 3), "mmd_rbf": ("MMD, RBF", 3), "mmd_linear": ("MMD, linear", 1),
    "one_nn": ("1-NN accuracy", 2), "diversity": ("Diversity", 2), "inception_score": ("IS", 2),
    "copying_rate": ("Copying rate", 2), "lpips": ("LPIPS", 3), "psnr": ("PSNR", 1), "ssim": ("SSIM", 3),
    "sharpness_difference": ("Sharpness diff.", 1),
}  # fmt: skip
"""Each figure's title and decimals."""


def print_score(score: Score) -> None:
    def cells(figures: Figures, name: str, decimals: int) -> list[str]:
        value, floor = getattr(figures, name), figures.floor.get(name)
        low, high = figures.intervals.get(name, (value, value))
        reach = f" ±{max(high - value, value - low):.{decimals}f}" if low != high else ""
        return [
            "–" if value is None else f"{value:.{decimals}f}{reach}",
            "" if floor is None else f"{floor:.{decimals}f}",
        ]

    for label, frames in score.classes.items():
        views = frames.crops, frames
        rows = [
            [title, *(c for view in views for c in cells(view, name, decimals))]
            for name, (title, decimals) in QUALITY.items()
        ]
        say(f"{label}: {frames.crops.generated} generated defects against {frames.crops.real} real", "bold")
        print_table(["", "Defect crops", "Floor", "Whole frames", "Floor"], rows)
        source, nearest = (frames.crops.paired_with[partner] for partner in ("source", "nearest"))
        say(f"Crops paired with their source: {source}; with the nearest real one: {nearest}.\n")
    say(f"Features: {score.extractor}. ± is a 95% interval. A floor is real against real.")


def with_interval(measure: Measure, estimate: Estimate | None) -> str:
    if estimate is None:
        return "not measured"
    return f"{measure.show(estimate.value)} ({measure.show(estimate.low)} to {measure.show(estimate.high)})"


def print_any_evaluation(evaluation: Evaluation | ClassifierEvaluation, out: Path | None) -> None:
    from flawsmith.workflows.steps import Evaluation

    if isinstance(evaluation, Evaluation):
        print_evaluation(evaluation)
    else:
        print_classifier_evaluation(evaluation, out)


def print_classifier_evaluation(evaluation: ClassifierEvaluation, out: Path | None) -> None:
    def share(estimate: Estimate) -> str:
        return f"{estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"

    if taught := evaluation.taught:
        say(f"As taught: {share(taught.accuracy)} right, with {taught.called_unknown:.1%} called unknown.")
        rows = [
            [label, str(m.images), f"{m.precision:.1%}", f"{m.recall:.1%}", f"{m.f1:.1%}"]
            for label, m in taught.classes.items()
        ]
        print_table(["Class", "Images", "Precision", "Recall", "F1"], rows)
        if taught.unknown_auroc is not None:
            say(
                f"It tells classes that it was not taught from its own with AUROC {taught.unknown_auroc:.3f}."
            )
    for label, answers in evaluation.confusion.items():
        if not taught or label not in taught.classes:
            given = ", ".join(f"{count} {name}" for name, count in answers.items() if count)
            say(f"{label}, not taught, was called: {given}")
    rows = [
        [
            f"{run.ways}-way {run.shots}-shot",
            *(share(m.accuracy) for m in (run.alone, run.together, run.together_unbalanced)),
        ]
        for run in evaluation.episodes
    ]
    if rows:
        print_table(["Episodes", "Each alone", "Together", "Together, unbalanced"], rows)
    if out:
        say(f"Report: {out / 'report.html'}")


def print_teaching(teaching: Teaching, out: Path) -> None:
    rows = [
        [
            str(c.id),
            label,
            str(c.images),
            str(c.new_images),
            *("–" if a is None else f"{a:.0%}" for a in (c.accuracy, c.accuracy_before)),
        ]
        for label, c in teaching.classes.items()
    ]
    print_table(["Id", "Class", "Images", "New", "Right when held out", "Before"], rows)
    if teaching.label_next:
        say(
            "\n  ".join(
                [f"Of {teaching.unlabelled} unlabelled images, label these next:", *teaching.label_next]
            )
        )
    say(f"Classifier: {out}")


def print_classification(answer: Classification) -> None:
    if answer.label is None:
        say(f"cannot classify  {answer.image}  {answer.reason}", "yellow")
    else:
        like = answer.nearest[0]
        say(f"{answer.label}  {answer.score:.2f}  {answer.image}  (most like {like.image}, {like.label})")


def print_evaluation(evaluation: Evaluation) -> None:
    from flawsmith.workflows.report.measures import MEASURES

    say(f"{evaluation.images} images in {evaluation.groups} groups; threshold {evaluation.threshold:.3f}")
    overall = [[m.title, with_interval(m, getattr(evaluation.overall, key))] for key, m in MEASURES.items()]
    print_table(["All classes", "Figure (95% interval)"], overall)
    keys = ["recall", "false_alarms", "iou", "map50"]
    rows = [
        [
            label,
            *(MEASURES[key].show(found.value) if (found := getattr(figures, key)) else "–" for key in keys),
        ]
        for label, figures in evaluation.classes.items()
    ]
    print_table(["Class", *(MEASURES[key].title for key in keys)], rows)


def print_side_by_side(cards: dict[str, Scorecard]) -> None:
    from flawsmith.workflows.report.measures import MEASURES

    rows = [
        [measure.title, *(with_interval(measure, getattr(card.overall, key)) for card in cards.values())]
        for key, measure in MEASURES.items()
    ]
    print_table(["", *cards], rows)


def print_distillation(distillation: Distillation, out: Path) -> None:
    if distillation.teacher and distillation.student:
        say(f"On {distillation.test_images} images that neither has seen:")
        print_side_by_side({"Teacher": distillation.teacher, "Student": distillation.student})
    else:
        say("The data shows no part that the teacher has not seen, so the student is untested. Use evaluate.")
    used = f"{distillation.synthetic_images} synthetic and {distillation.unlabelled_images} unlabelled"
    say(f"Further images used: {used}. Threshold: {distillation.threshold:.3f}.\nModel: {out}")


def print_report(report: Report, out: Path) -> None:
    print_side_by_side({"Real only": report.control, "With synthetic": report.with_synthetic})
    say(f"{report.verdict.outcome.capitalize()}. {report.verdict.explanation}", "bold")
    say(f"Report: {out / 'report.html'}\nModel:  {out / 'model'}")


def print_comparison(comparison: Comparison, out: Path) -> None:
    print_table(*comparison.table())
    say(f"✓ and ✗ mark the changes that are beyond chance.\nTable and pictures: {out / 'comparison.html'}")
