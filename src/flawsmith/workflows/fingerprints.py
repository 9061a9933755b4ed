"""Whether a job that goes on has the inputs that it began with."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.extras import distribution
from flawsmith.core.images import list_files, stamp


def fingerprint(*datasets: Iterable[Sample], files: Iterable[Path | str | None] = ()) -> int:
    """Of the labels, and of each file's size and date, which takes no decoding.

    Among the `files` may be folders, and names that mean nothing on this disk.
    """
    digest = hashlib.blake2b(own_version().encode(), digest_size=6)
    for dataset in datasets:
        digest.update(repr(dataset.classes if isinstance(dataset, Dataset) else ()).encode())
        for sample in dataset:
            pixels = stamp(sample.source) if isinstance(sample.source, Path) else sample.digest
            labels = [(defect.label, defect.box) for defect in sample.defects]
            about = sample.name, pixels, labels, sample.labelled, sample.group, sample.provenance
            digest.update(ascii(about).encode())
            for defect in sample.defects:
                digest.update(b"" if defect.mask is None else defect.mask.tobytes())
    for path in (Path(name).expanduser() for name in files if name):
        digest.update(
            repr([stamp(file) for file in (list_files(path) if path.is_dir() else [path])]).encode()
        )
    return int.from_bytes(digest.digest())


@cache
def own_version() -> str:
    return version(distribution())
