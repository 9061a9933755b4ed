"""`compare`: several methods on one split, ranked by what they do for the inspector."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.core.manifests import write_manifest
from flawsmith.core.outputs import claim, reserved
from flawsmith.core.progress import console
from flawsmith.generators.fitting import Fitting
from flawsmith.generators.methods import (
    METHODS,
    Method,
    classes_without_examples,
    method_named,
    mixture_named,
    name_of,
)
from flawsmith.generators.options import shared_out
from flawsmith.generators.procedural.recipes import described_classes
from flawsmith.inspector.frame_classes import Trunk
from flawsmith.inspector.settings import FRAME_NETWORK, USUAL_METHODS, Training
from flawsmith.line.crew import check_workers
from flawsmith.nets.embedding import Embedder
from flawsmith.workflows.distribution import Team
from flawsmith.workflows.generation import check_count
from flawsmith.workflows.inputs import Data, Location, as_path, described, optional_path, warn
from flawsmith.workflows.main_job import photographed, read_and_split
from flawsmith.workflows.report.comparison_page import write_comparison_page
from flawsmith.workflows.report.ranking import PASTE, Comparison, ranked
from flawsmith.workflows.trials import CONTROL, Contest, Trial
from flawsmith.workflows.workers import Work

TRIAL_BYTES, START_SECONDS = 2_500_000_000, 10


def compare(
    data: Data,
    out: Location,
    methods: Sequence[str] | str = USUAL_METHODS,
    *,
    test: Data | None = None,
    split: Location | None = None,
    groups: Location | None = None,
    base: Location | None = None,
    fit_steps: int | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    describe: Sequence[str] | str = (),
    recipe: Location | None = None,
    per_class: int | None = None,
    training: Training | None = None,
    extractor: str = "inception",
    frame_network: str = FRAME_NETWORK,
    seed: int = 0,
    unlabelled_is_good: bool = False,
    workers: int | None = None,
    ray: str | None = None,
) -> Comparison:
    """Tries each method or mixture, and the real-only and `paste` controls, at equal steps.

    In a folder that holds a comparison of the same data, only what is missing or has changed is done.
    Each method is one worker's, on this machine or on a `ray` cluster.
    """
    require("score")
    check_workers(workers)
    check_count(1 if per_class is None else per_class)
    names, folder = contenders(methods), as_path(out)
    fitting = Fitting(
        base, fit_steps, preset, settings or {}, described_classes(describe, optional_path(recipe))
    )
    fittings = shared_out(fitting, {m: None for name in [*names, PASTE] for m in mixture_named(name)})
    job = {
        "command": "compare", "data": described(data), "test": described(test), "split": optional_path(split),
        "groups": optional_path(groups), "seed": seed,
    }  # fmt: skip
    with reserved(folder, **job) as output:
        sides = read_and_split(data, test, split, groups, unlabelled_is_good, seed)
        known = photographed(sides.train)
        unseen = classes_without_examples(fittings, fitting.described, known)
        contest = Contest(
            sides, folder, unseen, per_class, training or Training(), extractor, frame_network, seed
        )
        # Weights that cannot be had should show now, and not after the first fit.
        warn([contest.trainer.caveat])
        Embedder(extractor), Trunk(frame_network)

        def publish(trials: Mapping[str, Trial]) -> Comparison:
            comparison = ranked(contest, trials)
            with output.staged() as staging:
                write_manifest(staging / "comparison.json", comparison)
                write_comparison_page(staging, comparison, contest)
            return comparison

        trials: dict[str, Trial] = {}
        if not claim(folder, **job).files:
            publish(trials)
        names = list(dict.fromkeys([CONTROL, *[PASTE] * bool(known), *names]))
        needs = [place for place in (folder, job["data"], job["test"]) if isinstance(place, Path)]
        for name, trial in tried(contest, names, fittings, needs, workers, ray):
            trials[name] = trial
            console.print(f"Done: {name} ({len(trials)} of {len(names)})")
            warn([trial.failure and f"{name} failed: {trial.failure}."])
            comparison = publish(trials)
        return comparison


def tried(
    contest: Contest,
    names: Sequence[str],
    fittings: Mapping[Method, Fitting],
    needs: Sequence[Path],
    workers: int | None,
    ray: str | None,
) -> Iterator[tuple[str, Trial]]:
    """A trial's share of the cores does not depend on the number of workers, so nor does its result."""
    shares = {method.name: contest.with_base(share) for method, share in fittings.items()}
    work = Work(
        partial(trier, replace(contest), shares), needs, max(torch.get_num_threads() // len(names), 1),
        gpu=True, start_seconds=START_SECONDS, memory=TRIAL_BYTES,
    )  # fmt: skip
    with Team(work, trier(contest, shares), len(names), workers, ray) as team:
        yield from zip(names, team.map(names, ahead=len(names)), strict=True)


def trier(contest: Contest, shares: Mapping[str, Fitting]) -> Callable[[str], Trial]:
    return partial(contest.trial, fittings={method_named(name): share for name, share in shares.items()})


def contenders(methods: Sequence[str] | str) -> list[str]:
    """`all` stands for every method, and `+` joins those of a mixture."""
    listed = [methods] if isinstance(methods, str) else methods
    given = [name.strip().lower() for text in listed for name in text.split(",") if name.strip()]
    if not given:
        raise FlawsmithError("no method was named", fix="Give some, such as --methods transplant,perlin")
    names = [name for text in given for name in ([m.name for m in METHODS] if text == "all" else [text])]
    return [name_of(mixture_named(name)) for name in names if name != CONTROL]
