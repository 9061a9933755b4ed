"""`run`: from a few labelled defects to a proven inspector."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import write_file
from flawsmith.core.manifests import write_manifest
from flawsmith.core.outputs import PROGRESS, reserved
from flawsmith.core.progress import console
from flawsmith.data import Split, split_dataset
from flawsmith.generators.fitting import Fitting, Workshop
from flawsmith.generators.methods import classes_without_examples, mixture_named
from flawsmith.generators.options import share_of, shared_out
from flawsmith.generators.procedural.recipes import described_classes
from flawsmith.generators.request import Controls
from flawsmith.generators.stored import is_generator
from flawsmith.inspector.settings import AUTO_MINUTES, Training
from flawsmith.inspector.training import Trainer
from flawsmith.workflows.choosing import AUTO, CANDIDATES, choose
from flawsmith.workflows.fingerprints import fingerprint
from flawsmith.workflows.fitting import files_of, load_generator, maker, save_fitted, unfitted
from flawsmith.workflows.generation import check_count, images_per_class
from flawsmith.workflows.inputs import Data, Location, as_path, described, open_data, optional_path, warn
from flawsmith.workflows.report.page import render_page
from flawsmith.workflows.report.summary import Choice, Report, Side, conclude
from flawsmith.workflows.steps import judge, resampled
from flawsmith.workflows.synthesis import Generation, Makers, shared, write_synthetic

MOST_MINUTES = 10_000
CHOICE = ".choice.json"
NOTHING_FOUND = (
    "Neither inspector found anything in the test set, so the verdict says little of the synthetic data. "
    "Give more --steps, or more labelled images."
)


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
    describe: Sequence[str] | str = (),
    recipe: Location | None = None,
    budget: float | None = None,
    per_class: int | None = None,
    training: Training | None = None,
    seed: int = 0,
    unlabelled_is_good: bool = False,
) -> Report:
    """Splits, generates, trains an inspector and its control, and tests both on the held-out real images."""
    styles = described_classes(describe, optional_path(recipe))
    training, fitting = training or Training(), Fitting(base, fit_steps, preset, settings or {}, styles)
    auto = method.strip().lower() == AUTO
    shared_out(fitting, mixture_named("+".join(CANDIDATES) if auto else method))
    check_count(1 if per_class is None else per_class)
    if budget is not None and not (auto and 0 < budget <= MOST_MINUTES):
        fix = f"Give up to {MOST_MINUTES:,} minutes, with --method {AUTO}"
        raise FlawsmithError(f"the budget is {budget:g} and the method is {method}", fix=fix)
    with reserved(
        as_path(out), command="run", data=described(data), test=described(test), split=optional_path(split),
        groups=optional_path(groups), method=method, per_class=per_class, training=training, seed=seed,
        **fitting.chosen, **({"budget": budget} if budget else {}),
    ) as output:  # fmt: skip
        started = time.monotonic()
        sides = read_and_split(data, test, split, groups, unlabelled_is_good, seed)
        files = [training.backbone, *files_of(fitting)]
        with output.staged(fingerprint(sides.train, sides.test, sides.unlabelled, files=files)) as folder:
            if not auto:
                return prove(sides, folder, method, fitting, per_class, training, seed, started)
            if not (kept := folder / CHOICE).exists():  # it depends on the clock, so it is made only once
                real = sides.train.with_samples(sample for sample in sides.train if not sample.provenance)
                write_manifest(kept, choose(real, fitting, training, budget or AUTO_MINUTES, seed))
            choice = Choice.model_validate_json(kept.read_bytes())
            console.print(choice.sentence)
            if not any(method.draw for method in mixture_named(choice.method)):
                fitting = Fitting()
            return prove(sides, folder, choice.method, fitting, per_class, training, seed, started, choice)


def read_and_split(
    data: Data,
    test: Data | None,
    split: Location | None,
    groups: Location | None,
    unlabelled_is_good: bool,
    seed: int,
) -> Split:
    console.print("Reading and splitting the data")
    dataset = open_data(data, unlabelled_is_good)
    held_out = None if test is None else open_data(test, unlabelled_is_good)
    loading = [*dataset.problems, *(held_out.problems if held_out else ())]
    warn(loading)
    sides = split_dataset(
        dataset, split=optional_path(split), test=held_out, groups=optional_path(groups), seed=seed
    )
    warn(sides.problems)
    if not sides.test.samples and any(sample.labelled for sample in sides.train):
        fix = "Label images of further parts, name the parts with --groups, or use generate and train instead"
        raise FlawsmithError("no labelled image is left to test on", fix=fix)
    return replace(sides, problems=(*loading, *sides.problems))


def photographed(dataset: Dataset) -> set[str]:
    return {defect.label for sample in dataset if not sample.provenance for defect in sample.defects}


def fitted_makers(
    dataset: Dataset, sides: Split, method: str, fitting: Fitting, folder: Path, seed: int
) -> Makers:
    """What has to be trained is saved in `folder`, unless it is there from before the job was cut short."""
    weights, makers = mixture_named(method), []
    for each in weights:
        share = share_of(each, fitting, weights)
        home = folder / ("generator" if len(weights) == 1 else f"generators/{each.name}")
        if each.learner and not is_generator(home):
            console.print(f"Fitting {each.name}")
            images, barred = [*dataset, *sides.unlabelled], {sample.digest for sample in sides.test}
            workshop = Workshop(folder.parent / PROGRESS)
            save_fitted(unfitted(dataset, each, share), home, share, seed, workshop, images, barred)
        make = partial(load_generator, home) if each.learner else maker(dataset, each, share)
        makers.append((make, weights[each]))
    return makers


def synthesise(
    makers: Makers, folder: Path, per_class: int | None, seed: int
) -> tuple[list[Sample], Generation]:
    """Apart, so that the generator's memory is free before the training."""
    generator, sharing = shared(makers)
    console.print(f"Generating defects with {generator.name}")
    count, controls = per_class or images_per_class(len(generator.classes)), Controls(mix_classes=True)
    samples, generation = write_synthetic(
        generator, folder, generator.classes, count, controls, seed, sharing=sharing, resume=True
    )
    return list(samples), generation


def prove(
    sides: Split,
    folder: Path,
    method: str,
    fitting: Fitting,
    per_class: int | None,
    training: Training,
    seed: int,
    started: float,
    choice: Choice | None = None,
) -> Report:
    # Only the training side is in reach until both inspectors are saved.
    unseen = classes_without_examples(mixture_named(method), fitting.described, photographed(sides.train))
    trainer = Trainer(sides.train, training, seed, unseen)
    warn([trainer.caveat])
    makers = fitted_makers(trainer.dataset, sides, method, fitting, folder, seed)
    synthetic, generation = synthesise(makers, folder / "synthetic", per_class, seed)
    console.print("Training the inspector and its control")
    inspector, control = trainer.train(
        [*synthetic, *(s for s in sides.train if s.provenance)], [], keep=folder
    )
    inspector.save(folder / "model")
    control.save(folder / "control")

    console.print("Testing both")
    (judged, refused), (judged_control, _) = (
        judge(model, sides.test.samples) for model in (inspector, control)
    )
    ours, theirs = resampled(inspector, judged), resampled(control, judged_control)
    difference = (ours - theirs).scorecard()
    blind = [] if any(item.findings for item in (*judged, *judged_control)) else [NOTHING_FOUND]
    warn(found := [*generation.problems, *refused, *blind])
    report = Report(
        verdict=conclude(difference, sides.test, inspector.classes),
        with_synthetic=ours.scorecard(),
        control=theirs.scorecard(),
        difference=difference,
        split=sides.method,
        train=Side.of(trainer.dataset.samples),
        calibration=Side.of(trainer.held_out),
        test=Side.of(sides.test.samples),
        generation=generation,
        choice=choice,
        thresholds={"with_synthetic": inspector.threshold, "control": control.threshold},
        training=training,
        seed=seed,
        seconds=round(time.monotonic() - started, 1),
        problems=[*sides.problems, *found, *filter(None, [trainer.caveat])],
    )
    write_file(folder / "report.json", report.model_dump_json(indent=1).encode())
    good, _ = judge(inspector, trainer.held_out)
    page = render_page(report, trainer.dataset.samples, synthetic, judged, good, inspector.manifest)
    write_file(folder / "report.html", page.encode())
    return report
