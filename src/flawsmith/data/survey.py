"""One pass over a dataset's pixels, for everything that the audit and the grouping need from them."""

from dataclasses import dataclass, replace

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import pixel_digest
from flawsmith.data.near_copies import Fingerprint, fingerprint, near_copies, working_scale
from flawsmith.data.reading import left_out


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    """Without the images that cannot be decoded, which its problems name."""
    depths: list[int]
    channels: list[int]
    near_copies: list[tuple[int, int]]
    """Positions in `dataset.samples`."""


def survey(dataset: Dataset) -> Survey:
    scale = working_scale([(sample.width, sample.height) for sample in dataset])
    samples: list[Sample] = []
    prints: list[Fingerprint] = []
    problems, depths, channels, digests = [], [], [], []
    for sample in dataset:
        try:
            pixels = sample.pixels()
        except FlawsmithError as error:
            problems.append(left_out(sample.name, error))
            continue
        samples.append(sample)
        prints.append(fingerprint(pixels, scale))
        digests.append(pixel_digest(pixels))
        depths.append(8 * pixels.itemsize)
        channels.append(1 if pixels.ndim == 2 else 3)
    # A synthetic image is a near-copy of its background by design, and would chain real groups together.
    real = [index for index, sample in enumerate(samples) if sample.provenance is None]
    matches, one_scene = near_copies([prints[index] for index in real])
    pairs = {(real[first], real[second]) for first, second in matches}
    originals: dict[str, int] = {}
    for index in real:  # an image without any grain matches nothing, not even its own copy
        if (original := originals.setdefault(digests[index], index)) != index:
            pairs.add((original, index))
    if one_scene and any(samples[index].group is None for index in real):
        problems.append(
            "The images share one scene, so those of the same part cannot be told from the rest. "
            "If a part appears more than once, name the parts with --groups."
        )
    readable = replace(dataset, samples=tuple(samples), problems=(*dataset.problems, *problems))
    return Survey(readable, depths, channels, sorted(pairs))
