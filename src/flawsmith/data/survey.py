"""One pass over a dataset's pixels, for everything that the audit and the grouping need from them."""

from dataclasses import dataclass, replace
from tempfile import SpooledTemporaryFile

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import pixel_digest
from flawsmith.core.progress import track
from flawsmith.data.near_copies import Fingerprints, fingerprint, near_copies, show_one_view, working_scale
from flawsmith.data.reading import left_out

PRINTS_IN_MEMORY = 2**25


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    """Without the images that cannot be decoded, which its problems name."""
    depths: list[int]
    channels: list[int]
    digests: list[str]
    near_copies: list[tuple[int, int]]
    """Positions in `dataset.samples`."""
    same_views: list[tuple[int, int]]
    """Those of the near-copies that are neither shifted nor turned, and so should be labelled alike."""


def survey(dataset: Dataset) -> Survey:
    scale = working_scale([(sample.width, sample.height) for sample in dataset])
    samples: list[Sample] = []
    problems, depths, channels, digests, real = [], [], [], [], []
    with SpooledTemporaryFile(PRINTS_IN_MEMORY) as file:
        prints = Fingerprints(file)
        for sample in track(dataset, "Reading the images", len(dataset)):
            try:
                pixels = sample.pixels()
            except FlawsmithError as error:
                problems.append(left_out(sample.name, error))
                continue
            # A synthetic image is a near-copy of its background by design, and would chain real groups.
            if sample.provenance is None:
                real.append(len(samples))
                prints.append(fingerprint(pixels, scale))
            samples.append(sample)
            digests.append(pixel_digest(pixels))
            depths.append(8 * pixels.itemsize)
            channels.append(1 if pixels.ndim == 2 else 3)
        matches, one_scene = near_copies(prints)
        pairs = {(real[a], real[b]): show_one_view(prints, (a, b)) for a, b in matches}
    originals: dict[str, int] = {}
    for index in real:  # an image without any grain matches nothing, not even its own copy
        if (original := originals.setdefault(digests[index], index)) != index:
            pairs[original, index] = True
    if one_scene and any(samples[index].group is None for index in real):
        problems.append(
            "The images share one scene, so those of the same part cannot be told from the rest. "
            "If a part appears more than once, name the parts with --groups."
        )
    readable = replace(dataset, samples=tuple(samples), problems=(*dataset.problems, *problems))
    return Survey(readable, depths, channels, digests, sorted(pairs), sorted(filter(pairs.get, pairs)))
