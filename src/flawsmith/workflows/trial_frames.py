"""The frames on which an exported file is compared with its model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawsmith.classifier.answers import check_pixels
from flawsmith.classifier.model import Classifier
from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import OUTPUT_MARKER
from flawsmith.core.intensity import white_level
from flawsmith.core.outputs import Marker
from flawsmith.core.seeds import derive_seed
from flawsmith.data import split_dataset
from flawsmith.data.shots import Shot
from flawsmith.data.text import read_json
from flawsmith.generators.steel import FLAWS, render_steel
from flawsmith.inspector.model import Inspector
from flawsmith.workflows.class_inputs import labelled_shots, open_classes
from flawsmith.workflows.inputs import Data, Location, as_path, open_data

Model = Inspector | Classifier


class Trial(NamedTuple):
    shots: list[Shot]
    """Labelled with the right answer, where that is known and the model has not seen them."""
    spare: list[Shot]
    source: str
    problems: list[str]


def trial_frames(
    model: Model,
    folder: Path | None,
    frames: Data | None,
    split: Location | None,
    unlabelled_is_good: bool,
    count: int,
    spare: int,
) -> Trial:
    """Without `frames`, those that the model was trained from if they are still there."""
    if frames is not None:
        return trial_on(model, frames, split, unlabelled_is_good, count, spare)
    if spare or split:
        raise FlawsmithError("--int8 and --split need frames", fix="Give --frames, labelled if you can")
    for place in training_data(model, folder):
        with suppress(FlawsmithError):
            return trial_on(model, place, None, False, count, 0)
    note = "No real frame was at hand, so the check used rendered ones. Give --frames to check on yours."
    return Trial(list(rendered(model)), [], "rendered steel", [note])


def training_data(model: Model, folder: Path | None) -> Iterator[Path]:
    if isinstance(model, Classifier):
        yield from [Path(model.manifest.data)] if model.manifest.data else []
        return
    for home in (folder, folder.absolute().parent) if folder else ():
        with suppress(FlawsmithError):
            job = read_json(home / OUTPUT_MARKER, Marker).job
            yield Path(job.get("data") or job.get("good") or home / "data")  # train or run, calibrate, demo


def trial_on(
    model: Model, frames: Data, split: Location | None, unlabelled_is_good: bool, count: int, spare: int
) -> Trial:
    inspects = isinstance(model, Inspector)
    tested = spared = open_data(frames, unlabelled_is_good) if inspects else open_classes(frames)
    if split is not None:
        sides = split_dataset(tested, split=as_path(split))
        tested, spared = sides.test, sides.train
    spares = list(islice(usable(model, spared), min(spare, (len(spared) + 1) // 2)))
    taken = {shot.sample.name for shot in spares}
    shots = list(islice((shot for shot in usable(model, tested) if shot.sample.name not in taken), count))
    if not shots or (spare and not spares):
        cause = "too few of these frames are of the kind that the model takes"
        raise FlawsmithError(cause, file=tested.root, fix="Give frames from the same camera")
    return Trial(shots, spares, str(tested.root or "the frames given"), [])


def usable(model: Model, dataset: Dataset) -> Iterator[Shot]:
    """In an order that favours no folder."""
    shots: Sequence[Shot]
    if isinstance(model, Inspector):
        shots = [Shot.whole(s, "defect" if s.defects else "ok" if s.good else "") for s in dataset]
    else:
        shots = [s if s.label in model.classes else replace(s, label="") for s in labelled_shots(dataset)]
    seen = set(model.manifest.seen)
    for shot in sorted(shots, key=lambda shot: derive_seed(shot.sample.name)):
        try:
            if isinstance(model, Inspector):
                model.manifest.view.check(shot.pixels())
            else:
                check_pixels(shot.pixels(), model.manifest.bits)
        except FlawsmithError:
            continue
        yield shot if seen.isdisjoint(shot.sample.origins) else replace(shot, label="")


def rendered(model: Model) -> Iterator[Shot]:
    """In the model's depth, and tinted if it takes nothing but colour."""
    view = model.manifest.view if isinstance(model, Inspector) else None
    dtype = np.dtype(view.dtypes[0] if view else "uint8")
    for label in FLAWS:
        pixels = render_steel(label, label, 0).pixels() * (white_level(dtype, view.bits if view else 8) / 255)
        if view and not view.grey:
            pixels = pixels[..., None] * (1, 0.9, 0.75)
        yield Shot.whole(Sample(label, pixels.astype(dtype), *pixels.shape[1::-1]))
