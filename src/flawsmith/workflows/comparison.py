"""`compare`: several methods on one split, ranked by what they do for the inspector."""

from collections.abc import Mapping, Sequence

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.core.manifests import write_manifest
from flawsmith.core.outputs import claim, output_folder
from flawsmith.generators.fitting import Fitting
from flawsmith.generators.methods import METHODS, classes_without_examples, mixture_named, name_of
from flawsmith.generators.options import shared_out
from flawsmith.generators.procedural.recipes import described_classes
from flawsmith.inspector.frame_classes import Trunk
from flawsmith.inspector.settings import FRAME_NETWORK, USUAL_METHODS, Training
from flawsmith.nets.embedding import Embedder
from flawsmith.workflows.generation import check_count
from flawsmith.workflows.inputs import Data, Location, as_path, described, optional_path, warn
from flawsmith.workflows.main_job import photographed, read_and_split
from flawsmith.workflows.report.comparison_page import write_comparison_page
from flawsmith.workflows.report.ranking import PASTE, Comparison, ranked
from flawsmith.workflows.trials import CONTROL, Contest, Trial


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
) -> Comparison:
    """Tries each method or mixture, and the real-only and `paste` controls, at equal steps.

    In a folder that holds a comparison of the same data, only what is missing or has changed is done.
    """
    require("score")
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
    is_new = not claim(folder, **job).files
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
        with output_folder(folder, **job) as staging:
            write_manifest(staging / "comparison.json", comparison)
            write_comparison_page(staging, comparison, contest)
        return comparison

    trials: dict[str, Trial] = {}
    if is_new:
        publish(trials)
    fittings = {method: contest.with_base(share) for method, share in fittings.items()}
    for name in dict.fromkeys([CONTROL, *[PASTE] * bool(known), *names]):
        trials[name] = contest.trial(name, fittings)
        warn([trials[name].failure and f"{name} failed: {trials[name].failure}."])
        comparison = publish(trials)
    return comparison


def contenders(methods: Sequence[str] | str) -> list[str]:
    """`all` stands for every method, and `+` joins those of a mixture."""
    listed = [methods] if isinstance(methods, str) else methods
    given = [name.strip().lower() for text in listed for name in text.split(",") if name.strip()]
    if not given:
        raise FlawsmithError("no method was named", fix="Give some, such as --methods transplant,perlin")
    names = [name for text in given for name in ([m.name for m in METHODS] if text == "all" else [text])]
    return [name_of(mixture_named(name)) for name in names if name != CONTROL]
