"""`generate` and `methods`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import image_size, is_image, pixel_digest
from flawsmith.core.outputs import reserved
from flawsmith.data import check_format
from flawsmith.data.text import counted, some_of
from flawsmith.generators.fitting import Fitting
from flawsmith.generators.methods import METHODS, method_named, mixture_named
from flawsmith.generators.options import shared_out
from flawsmith.generators.procedural.recipes import described_classes
from flawsmith.generators.request import Controls
from flawsmith.generators.stored import is_generator, read_generator
from flawsmith.line.crew import check_workers
from flawsmith.workflows.fingerprints import fingerprint
from flawsmith.workflows.fitting import files_of, load_generator, maker
from flawsmith.workflows.inputs import (
    Data,
    Location,
    as_path,
    described,
    digests_outside,
    open_data,
    open_sides,
    optional_path,
    warn,
)
from flawsmith.workflows.synthesis import Generation, Makers, shared, write_synthetic

SYNTHETIC_IMAGES, FEWEST_PER_CLASS = 600, 100
MOST_PER_CLASS = 1_000_000


def methods() -> list[dict[str, str]]:
    """Every generator, and what it needs."""
    return [{"name": method.name, "needs": method.needs, "summary": method.summary} for method in METHODS]


def generate(
    data: Data,
    out: Location,
    per_class: int = 100,
    *,
    method: str | None = None,
    seed: int = 0,
    classes: Sequence[str] = (),
    controls: Controls | None = None,
    background: Data | None = None,
    base: Location | None = None,
    settings: Mapping[str, object] | None = None,
    describe: Sequence[str] | str = (),
    recipe: Location | None = None,
    split: Location | None = None,
    groups: Location | None = None,
    unlabelled_is_good: bool = False,
    format: str = "coco",
    workers: int | None = None,
    ray: str | None = None,
) -> Generation:
    """Writes synthetic images and their labels into `out`, the same for any `workers` or `ray` cluster.

    `data` is a dataset, or a generator that `fit` wrote. `background` is an image, a folder or a dataset
    to paint on; an image that has no labels there or in `data` is taken to be clean. With `split`, only
    the training images are used. If classes are described, only those are made.
    """
    check_count(per_class)
    check_format(format := format.strip().lower())
    check_workers(workers)
    styles = described_classes(describe, optional_path(recipe))
    fitted = None if isinstance(data, Dataset) or not is_generator(as_path(data)) else as_path(data)
    if fitted is None:
        method = method or "transplant"
        for each in (weights := mixture_named(method)):
            each.check_needs_no_fit()
        fittings = shared_out(Fitting(base, settings=settings or {}, described=styles), weights)
    elif split or groups or styles:
        cause = "a generator's images and classes were chosen when it was fitted"
        raise FlawsmithError(cause, fix="Give fit the split, groups and descriptions")
    controls, classes = controls or Controls(), [classes] if isinstance(classes, str) else classes
    fitting = Fitting(settings=settings or {}, described=styles)
    with reserved(
        as_path(out), command="generate", data=described(data), split=optional_path(split), method=method,
        per_class=per_class, seed=seed, classes=list(classes), background=described(background),
        controls=controls, mask=None if controls.mask is None else pixel_digest(controls.mask),
        **fitting.chosen, **({"whole_tiles": True} if controls.whole_tiles else {}),
        **({} if format == "coco" else {"format": format}),
    ) as output:  # fmt: skip
        if fitted:
            manifest, dataset = read_generator(fitted)
            if method and method_named(method).name != manifest.method:
                cause = f"the generator is a {manifest.method}, and not a {method}"
                raise FlawsmithError(cause, file=fitted, fix="Leave out --method")
            backgrounds = open_backgrounds(background, dataset, by_pixels=True)
            load = partial(load_generator, fitted, backgrounds=backgrounds, base=base, settings=settings)
            makers: Makers = [(load, 1)]
        else:
            whole = open_data(data, unlabelled_is_good)
            dataset, backgrounds = open_sides(whole, split, groups).train, open_backgrounds(background, whole)
            if backgrounds and split is not None:
                barred = digests_outside(dataset, whole)
                if not (backgrounds := [sample for sample in backgrounds if sample.digest not in barred]):
                    cause = "the backgrounds lie outside the split's training side"
                    raise FlawsmithError(
                        cause, file=described(background), fix="Give training images, or new ones"
                    )
            makers = [(maker(dataset, m, fittings[m], backgrounds), weights[m]) for m in weights]
        needs = [place for place in (described(data), described(background)) if isinstance(place, Path)]
        generator, sharing = shared(makers, needs, workers, ray)
        with output.staged(fingerprint(dataset, backgrounds, files=[fitted, *files_of(fitting)])) as folder:
            _, summary = write_synthetic(
                generator, folder, classes or list(styles) or generator.classes, per_class, controls, seed,
                format=format, sharing=sharing, resume=True,
            )  # fmt: skip
    warn(summary.problems)
    return summary


def images_per_class(classes: int) -> int:
    """For training, unless the user says."""
    return max(SYNTHETIC_IMAGES // classes, FEWEST_PER_CLASS)


def check_count(per_class: int) -> None:
    if not 1 <= per_class <= MOST_PER_CLASS:
        raise FlawsmithError(
            f"{per_class} images per class were asked for", fix=f"Give 1 to {MOST_PER_CLASS:,}"
        )


def open_backgrounds(background: Data | None, dataset: Dataset, by_pixels: bool = False) -> list[Sample]:
    """An image of the dataset comes with its labels, however it was named.

    A generator holds copies of its images, which can only be known `by_pixels`.
    """
    if background is None:
        return []
    if not isinstance(background, Dataset) and is_image(path := as_path(background)):
        given = [Sample(path.name, path, *image_size(path), labelled=False)]
    else:
        given = list(open_data(background, class_folders=False))
    known = {sample.source.resolve(): sample for sample in dataset if isinstance(sample.source, Path)}
    samples = [known.get(s.source.resolve(), s) if isinstance(s.source, Path) else s for s in given]
    if by_pixels:
        copies = {sample.digest: sample for sample in dataset}
        samples = [sample if sample.labelled else copies.get(sample.digest, sample) for sample in samples]
    if bare := [sample.name for sample in samples if not sample.labelled]:
        which = f"{counted(len(bare), 'background')} ({some_of(bare, 3)})"
        warn([f"Taken to be clean, for having no labels: {which}."])
    return samples
