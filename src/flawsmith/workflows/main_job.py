"""`run`: from a few labelled defects to a proven inspector."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import write_file
from flawsmith.core.outputs import PROGRESS, output_folder
from flawsmith.core.progress import console
from flawsmith.data import Split, split_dataset
from flawsmith.generators.fitting import Fitting, Workshop
from flawsmith.generators.generator import Generator
from flawsmith.generators.request import Controls
from flawsmith.inspector.settings import Training
from flawsmith.inspector.training import Trainer
from flawsmith.workflows.fitting import check_fitting, load_generator, save_fitted
from flawsmith.workflows.generation import check_count, write_synthetic
from flawsmith.workflows.inputs import Data, Location, as_path, described, open_data, optional_path, warn
from flawsmith.workflows.report.page import render_page
from flawsmith.workflows.report.summary import Report, Side, conclude
from flawsmith.workflows.steps import judge, resampled

SYNTHETIC_IMAGES = 600
FEWEST_PER_CLASS = 100


def run(
    data: Data,
    out: Location,
    *,
    test: Data | None = None,
    split: Location | None = None,
    groups: Location | None = None,
    method: str = "transplant",
    base: Location | None = None,
    fit_steps: int | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    per_class: int | None = None,
    training: Training | None = None,
    seed: int = 0,
    unlabelled_is_good: bool = False,
) -> Report:
    """Splits, generates, trains an inspector and its control, and tests both on the held-out real images."""
    training, fitting = training or Training(), Fitting(base, fit_steps, preset, settings or {})
    check_fitting(method, fitting)
    check_count(1 if per_class is None else per_class)
    with output_folder(
        as_path(out), command="run", data=described(data), test=described(test), split=optional_path(split),
        groups=optional_path(groups), method=method, per_class=per_class, training=training, seed=seed,
        **fitting.chosen,
    ) as folder:  # fmt: skip
        started = time.monotonic()
        console.print("Reading and splitting the data")
        dataset = open_data(data, unlabelled_is_good)
        held_out = None if test is None else open_data(test, unlabelled_is_good)
        loading = [*dataset.problems, *(held_out.problems if held_out else ())]
        warn(loading)
        sides = split_dataset(
            dataset, split=optional_path(split), test=held_out, groups=optional_path(groups), seed=seed
        )
        warn(sides.problems)
        sides = replace(sides, problems=(*loading, *sides.problems))
        return prove(sides, folder, method, fitting, per_class, training, seed, started)


def images_per_class(classes: int) -> int:
    return max(SYNTHETIC_IMAGES // classes, FEWEST_PER_CLASS)


def prove(
    sides: Split,
    folder: Path,
    method: str,
    fitting: Fitting,
    per_class: int | None,
    training: Training,
    seed: int,
    started: float,
) -> Report:
    # Only the training side is in reach until both inspectors are saved.
    trainer = Trainer(sides.train, training, seed)
    if not sides.test.samples:
        fix = "Label images of further parts, name the parts with --groups, or use generate and train instead"
        raise FlawsmithError("no labelled image is left to test on", fix=fix)
    generator = Generator(trainer.dataset, method)
    if generator.painter is None:
        console.print(f"Fitting {method}")
        images, barred = [*trainer.dataset, *sides.unlabelled], {sample.digest for sample in sides.test}
        workshop = Workshop(folder.parent / PROGRESS)
        save_fitted(generator, folder / "generator", fitting, seed, workshop, images, barred)
        generator = load_generator(folder / "generator")
    console.print(f"Generating defects with {method}")
    per_class = per_class or images_per_class(len(generator.classes))
    synthetic, generation = write_synthetic(
        generator, folder / "synthetic", generator.classes, per_class, Controls(mix_classes=True), seed
    )
    console.print("Training the inspector and its control")
    inspector, control = trainer.train([*synthetic, *(s for s in sides.train if s.provenance)], [])
    inspector.save(folder / "model")
    control.save(folder / "control")

    console.print("Testing both")
    (judged, refused), (judged_control, _) = (
        judge(model, sides.test.samples) for model in (inspector, control)
    )
    ours, theirs = resampled(inspector, judged), resampled(control, judged_control)
    difference = (ours - theirs).scorecard()
    found = [*generation.problems, *refused, *filter(None, [trainer.caveat])]
    warn(found)
    report = Report(
        verdict=conclude(difference, sides.test),
        with_synthetic=ours.scorecard(),
        control=theirs.scorecard(),
        difference=difference,
        split=sides.method,
        train=Side.of(trainer.dataset.samples),
        calibration=Side.of(trainer.held_out),
        test=Side.of(sides.test.samples),
        generation=generation,
        thresholds={"with_synthetic": inspector.threshold, "control": control.threshold},
        training=training,
        seed=seed,
        seconds=round(time.monotonic() - started, 1),
        problems=[*sides.problems, *found],
    )
    write_file(folder / "report.json", report.model_dump_json(indent=1).encode())
    good, _ = judge(inspector, trainer.held_out)
    page = render_page(report, trainer.dataset.samples, synthetic, judged, good, inspector.manifest)
    write_file(folder / "report.html", page.encode())
    return report
