"""`generate` and `methods`."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import image_size, is_image, pixel_digest
from flawsmith.core.outputs import output_folder
from flawsmith.core.progress import track
from flawsmith.core.seeds import derive_seed
from flawsmith.data import write_coco, write_sample
from flawsmith.data.text import counted, some_of
from flawsmith.generators.fitting import Fitting
from flawsmith.generators.generator import Generator
from flawsmith.generators.methods import METHODS, mixture_named
from flawsmith.generators.mixture import Mixture, mixed
from flawsmith.generators.options import shared_out
from flawsmith.generators.procedural.recipes import described_classes
from flawsmith.generators.request import Controls, Request
from flawsmith.generators.stored import is_generator, read_generator
from flawsmith.workflows.fitting import load_generator, unfitted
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

SYNTHETIC_IMAGES, FEWEST_PER_CLASS = 600, 100
MOST_PER_CLASS = 1_000_000
HOPELESS_AFTER, HOPELESS_AT_FIRST = 20, 5
"""A class is given up when this many requests in a row have failed."""


class Generation(BaseModel):
    method: str
    images: dict[str, int]
    """How many images were made for each class."""
    defects: int
    rejected: dict[str, int]
    """How many tries were thrown away, by reason."""
    problems: list[str]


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
) -> Generation:
    """Writes labelled synthetic images and `annotations.json` into `out`.

    `data` is a dataset, or a generator that `fit` wrote. `background` is an image, a folder or a dataset
    to paint on; an image that has no labels there or in `data` is taken to be clean. With `split`, only
    the training images are used. If classes are described, only those are made.
    """
    check_count(per_class)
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
    with output_folder(
        as_path(out), command="generate", data=described(data), split=optional_path(split), method=method,
        per_class=per_class, seed=seed, classes=list(classes), background=described(background),
        controls=controls, mask=None if controls.mask is None else pixel_digest(controls.mask),
        **Fitting(settings=settings or {}, described=styles).chosen,
        **({"whole_tiles": True} if controls.whole_tiles else {}),
    ) as folder:  # fmt: skip
        if fitted:
            manifest, examples = read_generator(fitted)
            if method not in (None, manifest.method):
                cause = f"the generator is a {manifest.method}, and not a {method}"
                raise FlawsmithError(cause, file=fitted, fix="Leave out --method")
            backgrounds = open_backgrounds(background, examples, by_pixels=True)
            generator: Generator | Mixture = load_generator(
                fitted, backgrounds=backgrounds, base=base, settings=settings
            )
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
            generator = mixed({unfitted(dataset, m, fittings[m], backgrounds): weights[m] for m in weights})
        _, summary = write_synthetic(
            generator, folder, classes or list(styles) or generator.classes, per_class, controls, seed
        )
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


def write_synthetic(
    generator: Generator | Mixture,
    folder: Path,
    classes: Sequence[str],
    per_class: int,
    controls: Controls,
    seed: int,
) -> tuple[list[Sample], Generation]:
    """The samples as written, which read their pixels from `folder`."""
    classes = list(dict.fromkeys(classes))
    generator.check_classes(classes)
    summary = Generation(
        method=generator.name, images={}, defects=0, rejected={}, problems=[*generator.problems]
    )
    made = (
        sample
        for label in classes
        for sample in of_class(generator, label, per_class, controls, seed, summary)
    )
    samples = list(track(written(made, folder), "Generating", per_class * len(classes)))
    if not samples:
        fix = "A defect needs free room on the part: loosen any controls, or add good images"
        if summary.rejected.get("no defect"):
            fix = "The model has not learned to paint them: give fit, and pretrain, more --steps"
        raise FlawsmithError(f"nothing could be generated. {' '.join(summary.problems).rstrip('.')}", fix=fix)
    labels = dict.fromkeys(
        [*generator.classes, *(defect.label for sample in samples for defect in sample.defects)]
    )
    write_coco(folder, samples, list(labels))
    return samples, summary


def of_class(
    generator: Generator | Mixture, label: str, count: int, controls: Controls, seed: int, summary: Generation
) -> Iterator[Sample]:
    """`count` images if they can be had, tallied in the summary."""
    rejected: Counter[str] = Counter()
    made = failures = attempt = 0
    while made < count and failures < (HOPELESS_AFTER if made else HOPELESS_AT_FIRST):
        # Files are named by number, since a class's name may be anything.
        name = f"images/{generator.classes.index(label) + 1:02d}-{made:06d}.png"
        outcome = generator.make(Request(label, derive_seed(seed, label, attempt), name, controls))
        rejected += outcome.rejected
        attempt, failures = attempt + 1, 0 if outcome.sample else failures + 1
        if outcome.sample and outcome.sample.provenance:
            made += 1
            summary.defects += outcome.sample.provenance.generated
            yield outcome.sample
    summary.images[label] = made
    summary.rejected = dict(rejected + Counter(summary.rejected))
    if made < count:
        reasons = ", ".join(f"{reason}: {times}" for reason, times in rejected.most_common())
        summary.problems.append(
            f"Made {made} of the {count} images of '{label}' that were asked for ({reasons})."
        )


def written(samples: Iterable[Sample], folder: Path) -> Iterator[Sample]:
    """Compresses on the other cores while this one paints, holding only a few frames at a time."""
    workers = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[Sample]] = deque()
        for sample in samples:
            waiting.append(pool.submit(write_sample, folder, sample))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
